"""Spares a read the drafts of a whole cluster, while the books are as they were at the last read.

A write never gets a remembered result, so nothing that is issued rests on one.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import TypeVar, cast

from django.conf import settings
from django.core.cache import cache

from billing import models
from billing.answers import Statement
from billing.books.ledger import load_terms, unissued_drafts
from billing.books.months import Month
from billing.books.open_months import is_closed
from billing.books.serializers import serialize
from gentian_console.base import per_read, times
from gentian_console.base.documents import version_of
from gentian_console.clusters.context import ClusterContext
from plans.models import Price
from tenants.history.meter import reserved
from tenants.history.record import reports
from tenants.models import BillingAccount, FormerReferences, Membership, PlanEvent, Tenant

T = TypeVar("T")

KEEP_SECONDS = 3600
RUNNING_MONTH_SECONDS = 60  # its amounts grow with the clock alone

# Rows are only ever added to these. The first are small, and the others are written under a lock.
COUNTED = (models.Closing, models.PassOver, models.Waiver, models.WaiverEnd, models.Adjustment, models.Outage, Price)
LARGE = (models.IssuedStatement, models.IssuedShare, models.IssuedAccountStatement, PlanEvent)


def unissued_statements(cluster: ClusterContext, month: Month) -> list[Statement]:
    """By the tenant's name."""

    def draw_up() -> list[Statement]:
        drafts = sorted(unissued_drafts(cluster, month).values(), key=lambda draft: draft.tenant)
        return [serialize(draft) for draft in drafts]

    if is_closed(cluster, month):  # few are left
        return draw_up()
    return remembered("statements", draw_up, cluster=cluster, month=month)


def remembered(
    name: str, work_out: Callable[[], T], *, cluster: ClusterContext, month: Month, also_rests_on: object = None
) -> T:
    if not per_read.is_reading():
        return work_out()
    key = f"remembered-{name}-{cluster.id}-{month}"
    version = _version(cluster, month), also_rests_on  # first, so that a change meanwhile is seen by the next read
    kept_for, result = cache.get(key, (None, None))
    if kept_for != version:
        result = work_out()
        cache.set(key, (version, result), KEEP_SECONDS)
    return cast(T, result)


@per_read.once_per_read
def _version(cluster: ClusterContext, month: Month) -> str:
    """It differs whenever anything does that `ledger.load_books` reads."""
    now = times.now()
    terms = load_terms(cluster, month, now=now)
    meter = reserved.coverage(cluster, terms.window, now)
    end = terms.window.epochs[1]
    minutes = [min(int(moment), end) // RUNNING_MONTH_SECONDS for moment in (now.timestamp(), meter.counted_to)]
    shared = [replace(terms, now=terms.window.end), settings.GENTIAN_BILLING_ISSUER, meter.gaps, minutes]
    counts = [model.objects.count() for model in COUNTED]
    newest = [model.objects.order_by("pk").values_list("pk").last() for model in LARGE]
    return version_of(repr([shared, counts, newest, _tenants(cluster), _payers(cluster)]))


def _tenants(cluster: ClusterContext) -> list[object]:
    rows = Tenant.objects.of(cluster).order_by("pk")
    summaries = list(map(reports.TenantSummary._make, rows.values_list("pk", "name", "uid", "confirmed_at")))
    records = reports.records_without_events(summaries, times.now()).values()
    names = list(rows.values_list("pk", "name", "display_name", "released_at", "last_event"))
    return [names, [(record.stays, record.unknown) for record in records]]


def _payers(cluster: ClusterContext) -> list[object]:
    memberships = Membership.objects.filter(tenant__cluster=cluster.id)
    accounts = BillingAccount.objects.filter(pk__in=memberships.values("account"))
    return [
        list(memberships.order_by("pk").values_list()),
        list(accounts.order_by("pk").values_list("name", "display_name", "cost_center", "reference")),
        list(FormerReferences.objects.order_by("pk").values_list()),
    ]
