"""Outages. Each statement works out its own credit, so that a later price or discount changes it too."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from django.db.models import QuerySet

from billing.accounts.accounts import lock_accounts
from billing.arithmetic.drafting import corrections_of, draw_up
from billing.arithmetic.tenant_books import TenantBooks, Terms
from billing.books.ledger import add_outage, load_books
from billing.books.months import Month
from billing.books.open_months import never_issued, passed_over
from billing.models import Outage
from gentian_console.access.actors import Actor
from gentian_console.access.decisions import audited, require
from gentian_console.access.rights import CREDIT_OUTAGE, READ_STATEMENTS
from gentian_console.base import times
from gentian_console.base.documents import fingerprint
from gentian_console.base.errors import BadInput
from gentian_console.base.messages import ChangeWarning, Sentence
from gentian_console.base.names import check_text, counted, join_names
from gentian_console.base.times import Window
from gentian_console.clusters.context import ClusterContext
from plans.pricing import billing_calendar, money
from tenants.models import MirrorState, Tenant

MAX_DAYS = 93  # so that a mistyped year does not give a year away


class Credit(NamedTuple):
    tenant: str
    month: str
    amount: str  # after the tenant's discount


@dataclass(frozen=True)
class OutagePreview:
    outage: Outage
    credits: list[Credit]
    currency: str
    warnings: list[ChangeWarning]

    @property
    def total(self) -> str:
        amounts = [money.read_stored(credit.amount, self.currency) for credit in self.credits]
        return money.format_amount(sum(amounts), self.currency)

    @property
    def sentence(self) -> str:
        tenants = counted(len({credit.tenant for credit in self.credits}), "tenant")
        return f"That credits {money.for_people(self.total, self.currency)} to {tenants}."

    @property
    def fingerprint(self) -> str:
        return fingerprint(self.outage.start, self.outage.end, self.outage.reason, self.outage.tenants, self.credits)


def list_outages(actor: Actor, *, cluster: ClusterContext) -> list[tuple[Outage, list[str]]]:
    """The latest first, each with the names of its tenants."""
    require(actor, READ_STATEMENTS, cluster=cluster)
    outages = list(Outage.objects.of(cluster).order_by("-start", "-pk"))
    tenants = _tenants_of(cluster).in_bulk({pk for outage in outages for pk in outage.tenants})
    return [(outage, sorted(tenants[pk].record_name for pk in outage.tenants)) for outage in outages]


def _tenants_of(cluster: ClusterContext) -> QuerySet[Tenant]:
    return Tenant.objects.of(cluster).only("name", "display_name", "released_at", "uid", "confirmed_at")


def preview_outage(
    actor: Actor, window: Window, reason: str, names: Sequence[str] | None = None, *, cluster: ClusterContext
) -> OutagePreview:
    """With no `names`, it is of every tenant."""
    require(actor, CREDIT_OUTAGE, cluster=cluster)
    months = _months_of(window)
    tenants = _find(cluster, names)
    outage = Outage(cluster_id=cluster.id, start=window.start, end=window.end, by=actor.handle)
    outage.reason = check_text("reason", reason, 200)
    outage.tenants = [] if names is None else sorted(tenant.pk for tenant in tenants)
    credits, unpriced, issued = [], set(), []
    for month in months:
        if decision := passed_over(cluster, month):
            raise BadInput("from", f"{never_issued(month, decision)}, so it takes no credit")
        terms, books = load_books(cluster, month, tenants, reopened_from=month)
        before = {pk: _due(own, terms) for pk, own in books.items()}
        add_outage(books, outage)
        for pk, own in books.items():
            if amount := before[pk] - _due(own, terms):
                credits.append(Credit(own.name, terms.month, money.format_amount(amount, terms.currency)))
                issued += [terms.month] if terms.month in own.issued else []
            if _has_no_price_in(window, own, terms):
                unpriced.add(own.name)
    warnings = list(_warnings(cluster, outage, unpriced=sorted(unpriced), issued=sorted(set(issued))))
    return OutagePreview(outage, sorted(credits), months[0].currency, warnings)


def credit_outage(
    actor: Actor, window: Window, reason: str, names: Sequence[str] | None = None, *, cluster: ClusterContext
) -> OutagePreview:
    with audited(actor, CREDIT_OUTAGE, cluster=cluster, atomic=True) as entry:
        MirrorState.lock(cluster)
        lock_accounts()  # so that no other cluster issues an account meanwhile
        preview = preview_outage(actor, window, reason, names, cluster=cluster)
        actor.require_previewed(preview.fingerprint)
        billing_calendar.store()
        preview.outage.save()
        entry.why = preview.outage.reason
        entry.summary = Sentence("From ", window.start, " to ", window.end, f". {preview.sentence}")
    return preview


def _months_of(window: Window) -> list[Month]:
    window.check_span(MAX_DAYS, f"{MAX_DAYS} days")
    if window.end > times.now():
        raise BadInput("to", Sentence("lies ahead, as it is now ", times.now(), "; enter the outage when it is over"))
    months = Month.of(window.start).through(Month.of(window.end - times.SECOND))
    if len({month.currency for month in months}) > 1:
        raise BadInput("to", "lies in a month of another currency than `from`; enter an outage for each")
    return months


def _find(cluster: ClusterContext, names: Sequence[str] | None) -> list[Tenant]:
    by_name = {tenant.record_name: tenant for tenant in _tenants_of(cluster)}
    if names is None:
        return list(by_name.values())
    if not names:
        raise BadInput("tenants", "is empty; leave it out to credit every tenant")
    if unknown := [name[:80] for name in names if name not in by_name]:
        raise BadInput("tenants", f"no tenant is named {join_names(unknown)}")
    return [by_name[name] for name in set(names)]


def _due(books: TenantBooks, terms: Terms) -> int:
    """What has yet to be billed for the month: by its own statement, or by corrections once that is issued."""
    issued, due = books.issued.get(terms.month), 0
    if issued:
        due += sum(line.amount for line in corrections_of(terms.month, books, terms))
    if not issued or issued.only_to is not None:
        draft = draw_up(books, terms)
        due += sum(line.amount for line in (*draft.reductions, *draft.deferred))
    return due


def _has_no_price_in(window: Window, books: TenantBooks, terms: Terms) -> bool:
    if terms.month in books.issued:
        return False
    held = [period.charge for period in draw_up(books, terms).periods_on_hold if not period.waiver]
    return any(
        charge.price is None and charge.stretch.start < window.end and charge.stretch.end > window.start
        for charge in held
    )


def _warnings(
    cluster: ClusterContext, outage: Outage, *, unpriced: list[str], issued: list[str]
) -> Iterator[ChangeWarning]:
    overlapping = Outage.objects.of(cluster).filter(start__lt=outage.end, end__gt=outage.start).order_by("pk")
    for other in overlapping:
        if not outage.tenants or other.tenants_among(set(outage.tenants)):
            message = f"It overlaps the outage “{other.reason}”. Time that has a credit gets no second one."
            yield ChangeWarning(message, code="overlap")
    if issued:
        message = f"{join_names(issued)} is issued, so its credits are corrections on the next statements."
        yield ChangeWarning(message, code="issued")
    if unpriced:
        message = f"Some of that time has no price for {join_names(unpriced)}. If it is billed, it is credited too."
        yield ChangeWarning(message, code="unpriced")
