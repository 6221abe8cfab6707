"""What follows from a new price."""

from collections import Counter
from dataclasses import dataclass, replace
from datetime import date
from difflib import get_close_matches
from typing import NamedTuple

from django.db.models import Q, QuerySet

from billing.arithmetic.drafting import draw_up
from billing.books.ledger import load_books, price_lists, unissued_tenants
from billing.books.months import Month
from billing.books.open_months import first_open_month
from gentian_console.access.actors import Actor
from gentian_console.access.decisions import require
from gentian_console.access.rights import SET_PRICE
from gentian_console.base import metering
from gentian_console.base.documents import dig, fingerprint
from gentian_console.base.messages import ChangeWarning
from gentian_console.base.names import counted, join_names
from gentian_console.base.resources import STORAGE
from gentian_console.clusters.context import ClusterContext
from gentian_console.external.kube.client import ClusterError
from gentian_console.external.kube.kinds import NODE
from plans.models import Price
from plans.pricing import billing_calendar, money, prices, rivals
from plans.sources.mirror import stored_catalog
from tenants import lifetime
from tenants.models import MirrorState, PlanEvent, Tenant


class Correction(NamedTuple):
    tenant: str
    month: str  # that it corrects
    amount: str


@dataclass(frozen=True)
class PricePreview:
    price: Price
    previous: str  # the amount that would otherwise hold on that date, if any
    tenants: list[str]  # that are billed under the SKU now
    corrections: list[Correction]  # that go on the next statements
    warnings: list[ChangeWarning]
    previous_per_hour: bool = False
    ends: date | None = None  # when a later price takes over

    @property
    def amount(self) -> str:
        return prices.figure_of(self.price)

    @property
    def fingerprint(self) -> str:
        price = self.price
        entry = (prices.listed_as(price), prices.tariff_of(price), price.currency, price.valid_from)
        return fingerprint(entry, self.previous, self.tenants, self.corrections, self.ends)


def preview_price(actor: Actor, *, cluster: ClusterContext, **given: str) -> PricePreview:
    """`given` is as for `prices.read_price`."""
    require(actor, SET_PRICE, cluster=cluster)
    return _with_nodes_checked(cluster, _preview(cluster, prices.read_price(cluster, **given)))


def change_price(actor: Actor, *, cluster: ClusterContext, **given: str) -> tuple[PricePreview, bool]:
    """Sets a price. Returns what follows from it, and whether it is new."""
    previews = []

    def check(price: Price) -> None:
        MirrorState.lock(cluster)  # so that no month closes in between
        previews.append(_preview(cluster, price))
        actor.require_previewed(previews[0].fingerprint)

    price, is_new = prices.set_price(actor, **given, cluster=cluster, before_saving=check)
    return _with_nodes_checked(cluster, replace(previews[0], price=price)), is_new


def _with_nodes_checked(cluster: ClusterContext, preview: PricePreview) -> PricePreview:
    """It asks the cluster, so it is never called under a lock."""
    label = preview.price.node_label
    if not label:
        return preview
    key, _, value = label.partition("=")
    try:
        values = {dig(node, "metadata", "labels", key) for node in cluster.client.list(NODE, labels=key)} - {None}
    except ClusterError as error:
        message = f"It is not known whether any node has the label {label}. {error}"
    else:
        if value in values:
            return preview
        message = f"No node has the label {label} now, so this rate prices nothing that runs."
        message += f" Nodes have {key} as: {join_names(sorted(values))}." if values else ""
    return replace(preview, warnings=[ChangeWarning(message, code="unknown_node_label"), *preview.warnings])


def _preview(cluster: ClusterContext, price: Price) -> PricePreview:
    subject = prices.listed_as(price), price.currency
    of_sku = [other for other in prices.in_force(cluster) if (prices.listed_as(other), other.currency) == subject]
    earlier = [other for other in of_sku if other.valid_from <= price.valid_from]
    latest = Tenant.objects.of(cluster).current().values("last_event")
    billed = _events_of_sku(cluster, price.sku).filter(pk__in=latest)
    corrections = _corrections(cluster, price)
    warnings = [*_sku_warnings(cluster, price.sku), *_rival_add_ons(cluster, price)]
    successor = next((other for other in of_sku if other.valid_from > price.valid_from), None)
    if price.valid_from < Month.present().first_day:
        warnings.append(_backdated(price, corrections, successor))
    if successor:
        amount = money.for_people(prices.figure_of(successor), successor.currency)
        message = f"It ends on {successor.valid_from}, when the price of {amount} takes over."
        warnings.append(ChangeWarning(message, code="later_price"))
    return PricePreview(
        price=price,
        previous=prices.figure_of(earlier[-1]) if earlier else "",
        tenants=sorted(billed.values_list("tenant__name", flat=True)),
        corrections=corrections,
        warnings=warnings,
        previous_per_hour=bool(earlier) and earlier[-1].per_hour,
        ends=successor.valid_from if successor else None,
    )


def _backdated(price: Price, corrections: list[Correction], successor: Price | None) -> ChangeWarning:
    follows = "No issued statement changes"
    if corrections:
        follows = f"That leads to {counted(len(corrections), 'correction')}"
    drafts = "every draft since then uses it"
    if successor:
        drafts = f"drafts use it only for the time before {successor.valid_from}"
    return ChangeWarning(f"It reaches back to {price.valid_from}. {follows}, and {drafts}.", code="backdated")


def _events_of_sku(cluster: ClusterContext, sku: str) -> QuerySet[PlanEvent]:
    events = PlanEvent.objects.filter(tenant__cluster=cluster.id)
    if sku == lifetime.SKU:
        return events.filter(suspended=True)
    with_add_ons = events.exclude(add_ons=[]).values_list("pk", "add_ons")
    as_add_on = [pk for pk, add_ons in with_add_ons if any(own == sku for _, _, own in add_ons)]
    as_rate = [
        pk
        for pk, metered in events.exclude(metered=[]).values_list("pk", "metered")
        if _is_rate_of(sku, {key: own for key, _, own in metered})
    ]
    return events.filter(Q(product_sku=sku) | Q(pk__in=[*as_add_on, *as_rate]))


def _is_rate_of(sku: str, sku_by_key: dict[str, str]) -> bool:
    """A class's rate also prices its part of the storage, unless the class is metered by itself."""
    is_of_class = metering.is_storage(sku) and sku not in sku_by_key and STORAGE.key in sku_by_key
    return is_of_class or sku in sku_by_key.values()


def _rival_add_ons(cluster: ClusterContext, price: Price) -> list[ChangeWarning]:
    new = prices.MonthlyPrice(amount=prices.figure_of(price), currency=price.currency)
    current = {sku: other for sku, other in prices.current(cluster).items() if other["currency"] == price.currency}
    return rivals.warnings_for(stored_catalog(cluster).add_ons.values(), current | {price.sku: new}, sku=price.sku)


def _sku_warnings(cluster: ClusterContext, sku: str) -> list[ChangeWarning]:
    sku_of = {sold.name: sold.sku for sold in stored_catalog(cluster).on_offer() if sold.sku}
    if sku in (*sku_of.values(), lifetime.SKU) or prices.is_rate(cluster, sku) or _events_of_sku(cluster, sku).exists():
        return []
    message = f"No plan has the SKU {sku}, so this prices nothing."
    if sku in sku_of:
        message += f" That is a plan's name, and its SKU is {sku_of[sku]}."
    elif nearest := get_close_matches(sku, list(sku_of.values()), n=1, cutoff=0.3):
        message += f" The nearest is {nearest[0]}."
    return [ChangeWarning(message, code="unknown_sku")]


def _corrections(cluster: ClusterContext, price: Price) -> list[Correction]:
    month = first_open_month(cluster)
    if month is None or price.valid_from >= month.first_day:
        return []
    ever_billed = _events_of_sku(cluster, price.sku).values("tenant")
    tenants = list(unissued_tenants(cluster, month).filter(pk__in=ever_billed).order_by("name"))
    first_repriced = Month(price.valid_from.year, price.valid_from.month)
    terms, books = load_books(cluster, month, tenants, reopened_from=first_repriced)
    repriced = replace(terms, price_lists=price_lists([*prices.entries(cluster), price], billing_calendar.load()))
    corrections = []
    for tenant in tenants:
        amounts: Counter[str] = Counter()
        for sign, under in ((1, repriced), (-1, terms)):
            for line in draw_up(books[tenant.pk], under).all_corrections:
                amounts[line.difference.month] += sign * line.difference.amount
        corrections += [
            Correction(tenant.record_name, corrected, money.format_amount(amount, price.currency))
            for corrected, amount in sorted(amounts.items())
            if amount
        ]
    return corrections
