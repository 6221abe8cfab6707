"""Which tenants' issued months need no second look.

A statement corrects all months before it. So closing a month notes, for each tenant, a digest of all that the
months up to its end were worked out from. While that stays the same, no correction can arise.
"""

from collections import defaultdict
from datetime import datetime

from django.db.models import Count, Min, Q

from billing.books import references
from billing.books.months import Month
from billing.models import Closing, IssuedStatement, Outage
from gentian_console.base.documents import version_of
from gentian_console.clusters.context import ClusterContext
from plans.pricing import prices
from tenants.history.record import reports
from tenants.models import Membership, PlanEvent

RULES_VERSION = 2  # raise it when a release changes what a past month comes to, so that all are looked at again


def digests(cluster: ClusterContext, month: Month, tenants: reports.Tenants, now: datetime) -> dict[str, str]:
    """By the tenant's id, as text. Nothing that lies after the month goes into them."""
    end, of_tenants = month.window.end, reports.tenant_filter(tenants)
    earlier_prices = [price.pk for price in prices.entries(cluster) if price.valid_from < (month + 1).first_day]
    shared_digest = version_of([RULES_VERSION, earlier_prices])
    events = _count_events(of_tenants, end)
    # A statement that is issued late may leave something to correct.
    earlier_statements = IssuedStatement.objects.filter(of_tenants, month__lt=str(month))
    issued = dict(earlier_statements.values_list("tenant").annotate(Count("month")))  # from the index alone
    accounts: dict[int, list[object]] = {}
    discounts, outages = _discounts_until(month), _outages_until(cluster, end, tenants)
    memberships = Membership.objects.filter(of_tenants, start__lt=end).order_by("start")
    for pk, start, account in memberships.values_list("tenant", "start", "account"):
        accounts.setdefault(pk, []).append([start.timestamp(), account, *discounts.get(account, ())])

    def until_end(*moments: datetime | None) -> list[float]:
        return [min(moment or end, end).timestamp() for moment in moments]

    by_tenant = {}
    records = reports.records_without_events(tenants, now)
    for tenant in tenants:
        record = records[tenant.pk]
        stays = sorted(until_end(*stay) for stay in record.stays if stay.start < end)
        gaps = sorted(until_end(*gap) for gap in record.unknown if gap[0] < end)
        own = [events.get(tenant.pk), issued.get(tenant.pk), accounts.get(tenant.pk), stays, gaps, *outages[tenant.pk]]
        by_tenant[str(tenant.pk)] = version_of([shared_digest, *own])
    return by_tenant


def _discounts_until(month: Month) -> dict[str, list[object]]:
    return {
        account: [[former for former in own.former if former[0] <= str(month)], own.of(str(month))]
        for account, own in references.discounts(references.ever_discounted()).items()
    }


def _outages_until(cluster: ClusterContext, end: datetime, tenants: reports.Tenants) -> dict[int, list[int]]:
    """Their ids, by the tenant's."""
    ids, outages = {tenant.pk for tenant in tenants}, defaultdict(list)
    for outage in Outage.objects.of(cluster).filter(start__lt=end).order_by("pk"):
        for pk in outage.tenants_among(ids):
            outages[pk].append(outage.pk)
    return outages


def _count_events(of_tenants: Q, end: datetime) -> dict[int, tuple[int, int]]:
    """Events are only ever added. A tenant's first counts whatever its time, since it may name the plan before it."""
    events = PlanEvent.objects.filter(of_tenants).values_list("tenant")
    counted = events.annotate(before=Count("number", filter=Q(occurred_at__lt=end)), first=Min("number"))
    return {pk: (before, first) for pk, before, first in counted}


def settled_tenants(cluster: ClusterContext, tenants: reports.Tenants, now: datetime) -> set[int]:
    latest = Closing.objects.of(cluster).order_by("month").last()
    if latest is None or not latest.settled:
        return set()
    present = digests(cluster, Month.parse(latest.month), tenants, now)
    return {int(pk) for pk, digest in present.items() if latest.settled.get(pk) == digest}
