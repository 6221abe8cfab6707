"""What the tenants' statements of each month come to, without loading a year of them for each view."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, cast

from django.core.cache import cache

from billing.accounts import forecast
from billing.answers import Statement
from billing.books import totals
from billing.books.ledger import issued_in, unissued_tenants
from billing.books.months import Month
from billing.books.open_months import is_closed, passed_over
from billing.books.recent_sums import kept_briefly
from billing.books.remembered_drafts import unissued_statements
from billing.books.serializers import serialize
from billing.models import Adjustment
from gentian_console.base.documents import version_of
from gentian_console.clusters.context import ClusterContext
from plans.pricing import money, prices


@dataclass(frozen=True)
class Billed:
    """After discounts, and before grants, which only say who pays."""

    by_account: Counter[str]  # the empty name has the lines in no account
    by_tenant: Counter[str]
    held: int = 0  # how many of the statements may still lack something

    @property
    def total(self) -> int:
        return sum(self.by_tenant.values())


class BilledMonth(NamedTuple):
    month: Month
    billed: Billed | None  # None for a month that was passed over, and may have been billed by hand
    is_closed: bool


def of_month(cluster: ClusterContext, month: Month, *, fresh: bool = False) -> BilledMonth:
    """A closed month counts its issued statements, and an open one its drafts, as the Billing page does."""
    if is_closed(cluster, month):
        return BilledMonth(month, _issued(cluster, month), is_closed=True)
    if passed_over(cluster, month):
        return BilledMonth(month, None, is_closed=False)

    def add_up_drafts() -> Billed:
        return _add_up(unissued_statements(cluster, month), month.currency)

    billed = add_up_drafts() if fresh else kept_briefly(f"drafts-{month}-{cluster.id}", add_up_drafts)
    return BilledMonth(month, billed, is_closed=False)


def of_months(cluster: ClusterContext, months: Sequence[Month]) -> list[BilledMonth]:
    """The running month is its forecast. A month before the first price is spared its drafts."""
    first_priced = min((price.valid_from for price in prices.in_force(cluster)), default=None)
    adjusted = set(Adjustment.objects.filter(tenant__cluster=cluster.id).values_list("month", flat=True).distinct())

    def has_amounts(month: Month) -> bool:
        return str(month) in adjusted or (first_priced is not None and first_priced < (month + 1).first_day)

    def whole(month: Month) -> BilledMonth:
        if month == Month.present():
            return BilledMonth(month, forecast_of(cluster), is_closed=False)
        if has_amounts(month) or passed_over(cluster, month):
            return of_month(cluster, month)
        return BilledMonth(month, Billed(Counter(), Counter()), is_closed(cluster, month))

    return [whole(month) for month in months]


def forecast_of(cluster: ClusterContext, *, fresh: bool = False) -> Billed:
    """What the running month comes to by the tenants' timelines."""
    month = Month.present()

    def add_up_forecasts() -> Billed:
        drafts = forecast.drafts_at_end(cluster, month, list(unissued_tenants(cluster, month)))
        return _add_up((serialize(draft) for draft, _ in drafts if not draft.is_empty), month.currency)

    return add_up_forecasts() if fresh else kept_briefly(f"forecast-{month}-{cluster.id}", add_up_forecasts)


def _issued(cluster: ClusterContext, month: Month) -> Billed:
    """Issued statements never change, so their sums hold until another is issued."""
    issued = issued_in(cluster, month)
    latest = issued.order_by("pk").values_list("pk", "at").last()
    key = f"issued-{cluster.id}-{month}-{version_of(str(latest))}"

    def add_up_issued() -> Billed:
        return _add_up(issued.values_list("body", flat=True).iterator(), month.currency)

    return cast(Billed, cache.get_or_set(key, add_up_issued, timeout=None))


def _add_up(statements: Iterable[Statement], currency: str) -> Billed:
    by_account: Counter[str] = Counter()
    by_tenant: Counter[str] = Counter()
    held = 0
    for statement in totals.in_currency(statements, currency):
        held += statement["status"] == "held"
        for line in statement["lines"]:
            amount = money.read_stored(line["amount"], currency)
            by_account[line.get("billingAccount", "")] += amount
            by_tenant[statement["tenant"]] += amount
    return Billed(by_account, by_tenant, held)
