"""Reports, read from the record alone."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime

from gentian_console import times
from gentian_console.access.actors import Actor
from gentian_console.access.decisions import require
from gentian_console.access.rights import READ_PLANS
from gentian_console.times import Window
from tenants import models
from tenants.history.intervals import FOREVER, Event, Record, Report, Stay, resolve
from tenants.history.recorder import OUTAGE
from tenants.models import Tenant
from tenants.state import find_tenant, observed_at

_LONGEST = (3653, "10 years")


def tenant_report(actor: Actor, name: str, window: Window) -> Report:
    tenant = find_tenant(actor, name)
    window.check_span(*_LONGEST)
    return reports([tenant], window)[0]


def cluster_report(actor: Actor, window: Window) -> list[Report]:
    """Of every tenant that is there now, or was during the window."""
    require(actor, READ_PLANS)
    window.check_span(*_LONGEST)
    observed_at()
    tenants = list(Tenant.objects.only("name", "uid", "confirmed_at", "released_at").order_by("name", "pk"))
    return [
        report for row, report in zip(tenants, reports(tenants, window), strict=True) if row.uid or report.stretches
    ]


def unrecorded() -> dict[str, str]:
    """Tenants in the cluster whose record has not opened, and why."""
    rows = Tenant.objects.named().filter(in_cluster=True, uid="").order_by("name")
    waiting = "Its record opens once the catalog has been read and its first ceiling is enforced."
    return {name: cause or waiting for name, cause in rows.values_list("name", "unreadable")}


def reports(tenants: Sequence[Tenant], window: Window) -> list[Report]:
    now = times.now()
    found = records(tenants, now)
    return [Report(row.record_name, window, resolve(found[row.pk], window, now)) for row in tenants]


def records(tenants: Sequence[Tenant], now: datetime) -> dict[int, Record]:
    """Three queries, however many tenants there are."""
    found: dict[int, Record] = defaultdict(Record)
    scope = {"tenant": tenants[0]} if len(tenants) == 1 else {}
    for tenant, *stay in models.Stay.objects.filter(**scope).values_list("tenant", *Stay._fields):
        found[tenant].stays.append(Stay(*stay))
    columns = ("occurred_at", "from_plan", "to_plan", "product_sku", "drifted", "estimated", "number")
    for tenant, *event in models.PlanEvent.objects.filter(**scope).order_by("number").values_list("tenant", *columns):
        found[tenant].events.append(Event._make(event))
    for tenant, start, end in models.UnknownStretch.objects.filter(**scope).values_list("tenant", "start", "end"):
        found[tenant].unknown.append((start, end))
    for row in tenants:
        if row.uid and row.confirmed_at and now - row.confirmed_at > OUTAGE:
            # Until the cluster answers again, nobody knows what it enforces.
            found[row.pk].unknown.append((row.confirmed_at, FOREVER))
    return found
