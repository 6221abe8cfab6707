"""Loads all that a month's drafts need, in a number of queries that does not grow with the tenants."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from functools import cache
from typing import Any

from django.db.models import Q, QuerySet, Value

from billing.answers import Hold
from billing.arithmetic.charges import EVERYTHING
from billing.arithmetic.coverage import SignedWaiver
from billing.arithmetic.drafting import draw_up
from billing.arithmetic.drafts import StatementDraft
from billing.arithmetic.reductions import OutageSpan
from billing.arithmetic.tenant_books import (
    AdjustmentLine,
    EventCause,
    IssuedMonth,
    LeftOut,
    Payer,
    Share,
    SkuTotal,
    TenantBooks,
    Terms,
)
from billing.books import issued_digests, references
from billing.books.months import Month
from billing.books.open_months import (
    billing_start,
    first_open_month,
    is_closed,
    latest_closed_month,
    never_issued,
    passed_over,
)
from billing.models import Adjustment, IssuedAccountStatement, IssuedShare, IssuedStatement, Outage, Waiver
from gentian_console.base import times
from gentian_console.base.errors import BadInput, Refusal
from gentian_console.base.times import Window
from gentian_console.clusters.context import ClusterContext
from plans.models import Price
from plans.pricing import billing_calendar, money, prices
from plans.pricing.billing_calendar import Calendar
from plans.sources.mirror import stored_catalog
from tenants.history.meter import reserved
from tenants.history.record import reports
from tenants.history.record.intervals import Record
from tenants.models import BillingAccount, Membership, Tenant


def issued_in(cluster: ClusterContext, month: Month) -> QuerySet[IssuedStatement]:
    return IssuedStatement.objects.filter(tenant__cluster=cluster.id, month=str(month))


def unissued_tenants(cluster: ClusterContext, month: Month) -> QuerySet[Tenant]:
    tenants = Tenant.objects.of(cluster).exclude(pk__in=issued_in(cluster, month).values("tenant"))
    return tenants.only("name", "display_name", "released_at", "uid", "confirmed_at")


def unissued_drafts(
    cluster: ClusterContext, month: Month, *, now: datetime | None = None
) -> dict[Tenant, StatementDraft]:
    tenants = sorted(unissued_tenants(cluster, month), key=lambda tenant: tenant.name)
    by_tenant = load_drafts(cluster, month, tenants, now=now)
    return {tenant: draft for tenant, draft in by_tenant.items() if not draft.is_empty}


def require_unissued(cluster: ClusterContext, tenant: Tenant, month: Month) -> None:
    """A write holds the mirror's lock, so that the statement cannot be issued between this look and the write."""
    if month > Month.present():
        raise BadInput("month", f"{month} has not begun")
    if IssuedStatement.objects.filter(tenant=tenant, month=str(month)).exists():
        cause = f"The statement of {tenant.record_name} for {month} is issued, and never changes. Use a later month."
        raise Refusal(cause, code="issued")
    if decision := passed_over(cluster, month):
        raise BadInput("month", never_issued(month, decision))


def load_drafts(
    cluster: ClusterContext, month: Month, tenants: Sequence[Tenant], *, now: datetime | None = None
) -> dict[Tenant, StatementDraft]:
    if not tenants:
        return {}
    terms, books = load_books(cluster, month, tenants, now=now)
    return {tenant: draw_up(books[tenant.pk], terms) for tenant in tenants}


def load_books(
    cluster: ClusterContext,
    month: Month,
    tenants: Sequence[Tenant],
    *,
    now: datetime | None = None,
    reopened_from: Month | None = None,
) -> tuple[Terms, dict[int, TenantBooks]]:
    """The books are by the tenant's id. They hold what bears on this month's draft.

    `reopened_from` is for trying out a price or an outage, by which even a settled tenant may get a correction.
    The books then hold every tenant's issued months from that one on, and none before it.
    """
    of_tenants = reports.tenant_filter(tenants)
    terms = _with_payers(load_terms(cluster, month, now=now or times.now()), month, of_tenants)
    price_entries, calendar = prices.entries(cluster), billing_calendar.load()
    to_correct = []
    if terms.is_closed or month == first_open_month(cluster):  # corrections go on the next statement that is issued
        unchanged = set() if reopened_from else issued_digests.settled_tenants(cluster, tenants, terms.now)
        to_correct = [tenant for tenant in tenants if tenant.pk not in unchanged]
    books = {tenant.pk: TenantBooks(tenant.record_name, tenant.title, Record()) for tenant in tenants}
    _load_records(books, tenants, now=terms.now, window=terms.window)
    running_on = [tenant for tenant in tenants if _may_begin_earlier(books[tenant.pk].record)]
    _load_records(books, list({*to_correct, *running_on}), now=terms.now, window=None)
    _load_entries(books, of_tenants, terms)
    _load_waivers(books, of_tenants, terms, price_entries, calendar)
    for outage in Outage.objects.of(cluster).filter(start__lt=terms.window.end).order_by("pk"):
        add_outage(books, outage)
    _load_issued(books, reports.tenant_filter(to_correct), calendar, first_month=str(reopened_from or ""))
    load_reserved(cluster, books, terms)
    return terms, books


def load_terms(cluster: ClusterContext, month: Month, *, now: datetime) -> Terms:
    """Without the payers, which depend on the tenants at hand."""
    catalog, calendar = stored_catalog(cluster), billing_calendar.load()
    period = calendar.on(month.first_day)
    return Terms(
        cluster=cluster.name,
        month=str(month),
        window=month.window_in(calendar),
        currency=period.currency,
        time_zone=str(period.zone),
        now=now,
        price_lists=price_lists(prices.entries(cluster), calendar),
        plan_titles={plan.name: plan.display_name for plan in catalog},
        add_on_titles={name: add_on.display_name for name, add_on in catalog.add_ons.items()},
        is_closed=is_closed(cluster, month),
        is_latest_closed=month == latest_closed_month(cluster),
        billing_start=billing_start(),
        discounts=references.discounts(references.ever_discounted()),
    )


def _with_payers(terms: Terms, month: Month, of_tenants: Q) -> Terms:
    accounts = list(BillingAccount.objects.filter(pk__in=Membership.objects.filter(of_tenants).values("account")))
    issued = IssuedAccountStatement.objects.filter(account__in=accounts, month=terms.month)
    payers = {
        account.name: Payer(account.display_name, account.cost_center, account.reference)
        for account in references.as_in(month, accounts)
    }
    return replace(terms, payers=payers, issued_accounts=frozenset(issued.values_list("account", flat=True)))


def load_reserved(
    cluster: ClusterContext, books: dict[int, TenantBooks], terms: Terms, *, since: datetime | None = None
) -> None:
    """Gives each metered tenant its steps: of this month, of those that it may correct, and `since` then."""
    metered = {pk: own for pk, own in books.items() if own.record.is_metered}
    starts = [issued.window.start for own in metered.values() for issued in own.issued.values()]
    window = Window(min([terms.window.start, since or terms.window.start, *starts]), terms.window.end)
    for pk, steps in reserved.of_tenants(cluster, metered, window, terms.now).items():
        books[pk].record = replace(books[pk].record, reserved=steps)


def price_lists(price_entries: list[Price], calendar: Calendar) -> dict[str, prices.PriceList]:
    currencies = {price.currency for price in price_entries}
    return {currency: prices.as_price_list(price_entries, calendar, currency) for currency in currencies}


def _load_records(
    books: dict[int, TenantBooks], tenants: Sequence[Tenant], *, now: datetime, window: Window | None
) -> None:
    for pk, record in reports.records(tenants, now, window).items():
        books[pk].record = record
        books[pk].causes = {event.number: EventCause(event.commit, event.actor) for event in record.events}


def _may_begin_earlier(record: Record) -> bool:
    """Whether an interval may run on across the first event that was loaded. Its line names the one that began it."""
    return any(event.add_ons or event.from_plan == event.to_plan for event in record.events[:1])


def _load_entries(books: dict[int, TenantBooks], of_tenants: Q, terms: Terms) -> None:
    memberships = Membership.objects.filter(of_tenants).order_by("start")
    for pk, start, account in memberships.values_list("tenant", "start", "account"):
        books[pk].accounts.append((start, account or ""))
    last_second = terms.window.end - timedelta(seconds=1)
    adjustments = Adjustment.objects.filter(of_tenants, month=terms.month)
    for adjustment in adjustments.order_by("pk"):
        account = books[adjustment.tenant_id].account_at(min(adjustment.at, last_second))
        line = AdjustmentLine(adjustment.by, adjustment.reason, adjustment.amount, adjustment.currency, account)
        books[adjustment.tenant_id].adjustments.append(line)
    for share in IssuedShare.objects.filter(of_tenants, month=terms.month).order_by("pk"):
        total = money.read_stored(share.body["total"], terms.currency)
        books[share.tenant_id].shares.append(Share(share.account_id, share.body, total))


def add_outage(books: dict[int, TenantBooks], outage: Outage) -> None:
    span = OutageSpan(outage.pk or 0, outage.reason, outage.start, outage.end)
    for pk in outage.tenants_among(books):
        books[pk].outages.append(span)


def _load_waivers(
    books: dict[int, TenantBooks], of_tenants: Q, terms: Terms, price_entries: list[Price], calendar: Calendar
) -> None:
    waivers = Waiver.objects.filter(of_tenants, month__in=["", terms.month]).select_related("ending")
    for waiver in waivers.order_by("pk"):
        books[waiver.tenant_id].waivers.append(as_signed(waiver, price_entries, calendar, terms.currency))


def as_signed(waiver: Waiver, price_entries: list[Price], calendar: Calendar, currency: str) -> SignedWaiver:
    def was_known(price: Price) -> bool:
        return price.set_at <= waiver.at if waiver.last_price is None else price.pk <= waiver.last_price

    in_currency = [price for price in price_entries if price.currency == currency and not price.withdraws]
    later = [price for price in in_currency if not was_known(price)]
    ends = [waiver.end, waiver.ending.at if hasattr(waiver, "ending") else None]
    return SignedWaiver(
        by=waiver.by,
        reason=waiver.reason,
        at=waiver.at,
        prices=prices.as_price_list(filter(was_known, price_entries), calendar, currency),
        priced_since={prices.listed_as(price): price.set_at for price in reversed(later)},
        standing=not waiver.month,
        cause=waiver.cause if waiver.month else "custom",
        start=waiver.start,
        end=min(filter(None, ends), default=None),
        unknown_spans=[(times.from_epoch(start), times.from_epoch(end)) for start, end in waiver.unknown_spans],
        foreign_amounts=waiver.foreign_amounts,
    )


def _load_issued(books: dict[int, TenantBooks], of_tenants: Q, calendar: Calendar, *, first_month: str) -> None:
    wanted = of_tenants & Q(month__gte=first_month)
    window_of = cache(lambda month: Month.parse(month).window_in(calendar))
    columns = ("tenant", "month", "body__currency", "charged", "left_out", "body__waived")
    shares = IssuedShare.objects.filter(wanted).values_list(*columns, "account")
    statements = IssuedStatement.objects.filter(wanted).values_list(*columns, Value(""))
    billed = []
    for pk, month, currency, charged, left_out, waived, account in [*shares, *statements]:
        issued = books[pk].issued.setdefault(month, IssuedMonth(window_of(month), currency))
        issued.left_out += _left_out(left_out, waived)
        issued.only_to = {account, *(issued.only_to or ())} if account else None
        billed += [(pk, SkuTotal(*stored)) for stored in charged]
    for pk, total in billed:
        if total.month >= first_month:
            books[pk].issued[total.month].billed.append(total)


def _left_out(stored: list[list[Any]], waived: list[Hold]) -> list[LeftOut]:
    spans = [LeftOut(times.from_epoch(start), times.from_epoch(end), *what) for start, end, *what in stored]
    for gap in waived:
        if gap["reason"] in ("unknown", "custom"):
            start, end = datetime.fromisoformat(gap["from"]), datetime.fromisoformat(gap["to"])
            spans.append(LeftOut(start, end, EVERYTHING))
    return spans
