"""Spares a read the drafts of a month that has ended, while the books are as they were at the last read.

A write never gets a remembered result, so nothing that is issued rests on one.
"""

from typing import cast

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

KEEP_SECONDS = 3600

# Rows are only ever added to these. The first are small, and the others are written under a lock.
COUNTED = (models.Closing, models.PassOver, models.Waiver, models.WaiverEnd, models.Adjustment, models.Outage, Price)
LARGE = (models.IssuedStatement, models.IssuedShare, models.IssuedAccountStatement, PlanEvent)


def unissued_statements(cluster: ClusterContext, month: Month) -> list[Statement]:
    """By the tenant's name. The running month grows with each second, and a closed one has few left."""
    if not per_read.is_reading() or times.now() < month.window.end or is_closed(cluster, month):
        return _draw_up(cluster, month)
    key = f"drafts-of-{cluster.id}-{month}"
    version = _version(cluster, month)  # first, so that a change meanwhile is seen by the next read
    kept_for, statements = cache.get(key, (None, None))
    if kept_for != version:
        statements = _draw_up(cluster, month)
        cache.set(key, (version, statements), KEEP_SECONDS)
    return cast(list[Statement], statements)


def _draw_up(cluster: ClusterContext, month: Month) -> list[Statement]:
    drafts = sorted(unissued_drafts(cluster, month).values(), key=lambda draft: draft.tenant)
    return [serialize(draft) for draft in drafts]


@per_read.once_per_read
def _version(cluster: ClusterContext, month: Month) -> str:
    """It differs whenever anything does that `ledger.load_books` reads."""
    window = month.window
    meter = reserved.coverage(cluster, window, times.now())
    counted_to = min(meter.counted_to, window.epochs[1])
    shared = [load_terms(cluster, month, now=window.end), settings.GENTIAN_BILLING_ISSUER, meter.gaps, counted_to]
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
