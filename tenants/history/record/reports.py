"""Reports, read from the record alone."""

import json
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Any, NamedTuple

from django.db.models import OuterRef, Q, QuerySet, Subquery, TextField
from django.db.models.expressions import RawSQL
from django.db.models.functions import Cast, Coalesce

from gentian_console.access.actors import Actor
from gentian_console.access.decisions import require
from gentian_console.access.rights import READ_PLANS
from gentian_console.base import times
from gentian_console.base.times import Window
from gentian_console.clusters.context import ClusterContext
from plans.catalog.metered import MeteredKey
from tenants import models
from tenants.history.record.intervals import FOREVER, BilledAddOn, Event, Record, Report, Stay, resolve, resolve_add_ons
from tenants.models import MirrorState, Tenant
from tenants.state.states import find_tenant, require_observed
from tenants.timing import OUTAGE

MAX_DAYS = 3653
_NOT_OPENED = "Its record opens once the catalog has been read and its first ceiling is enforced."
_EVENT_COLUMNS = (
    "occurred_at",
    "from_plan",
    "to_plan",
    "product_sku",
    "drifted",
    "estimated",
    "number",
    "suspended",
    "commit",
    "actor",
)


class TenantSummary(NamedTuple):
    """As much of a tenant's row as a report needs. A model instance is slower to build."""

    pk: int
    record_name: str
    uid: str
    confirmed_at: datetime | None


Tenants = Sequence[Tenant | TenantSummary]


def tenant_report(actor: Actor, name: str, window: Window, *, cluster: ClusterContext) -> Report:
    tenant = find_tenant(actor, name, whole=False, cluster=cluster)
    window.check_span(MAX_DAYS, "10 years")
    return reports([tenant], window)[0]


class ClusterReport(NamedTuple):
    reports: list[Report]
    unrecorded: dict[str, str]  # tenants in the cluster whose record has not opened, and why


def cluster_report(actor: Actor, window: Window, cluster: ClusterContext) -> ClusterReport:
    """Of every tenant that is there now, or was during the window."""
    require(actor, READ_PLANS, cluster=cluster)
    window.check_span(MAX_DAYS, "10 years")
    require_observed(MirrorState.load(cluster))
    columns = ("pk", "name", "released_at", "uid", "confirmed_at", "in_cluster", "unreadable", "standing")
    rows = Tenant.objects.of(cluster).order_by("name", "pk").values_list(*columns)
    tenants, unrecorded = [], {}
    for pk, name, released_at, uid, confirmed_at, in_cluster, cause, standing in rows:
        tenants.append(TenantSummary(pk, models.record_name(pk, name, released_at), uid, confirmed_at))
        if in_cluster and not (uid or released_at) and (cause or not standing):
            unrecorded[name] = cause or _NOT_OPENED
    pairs = zip(tenants, reports(tenants, window), strict=True)
    return ClusterReport([report for tenant, report in pairs if tenant.uid or report.stretches], unrecorded)


def reports(tenants: Tenants, window: Window) -> list[Report]:
    now = times.now()
    record_of = records(tenants, now, window)

    def report(name: str, record: Record) -> Report:
        return Report(name, window, resolve(record, window, now), resolve_add_ons(record, window, now))

    return [report(tenant.record_name, record_of[tenant.pk]) for tenant in tenants]


def tenant_filter(tenants: Tenants) -> Q:
    return Q(tenant__in=_listed(tenant.pk for tenant in tenants))


def _listed(ids: Iterable[int]) -> RawSQL | list[int]:
    """As one piece of SQL. Django takes longer to prepare a thousand parameters than the database to answer."""
    listed = ", ".join(f"{pk:d}" for pk in ids)
    return RawSQL(listed, ()) if listed else []


def records(tenants: Tenants, now: datetime, window: Window | None = None) -> dict[int, Record]:
    """By the tenant's id. Given a window, they hold good for that window alone."""
    record_of = records_without_events(tenants, now)
    # As text, since nearly all are empty and decoding each would be much of a report's time.
    events = _events_of(
        tenants, window, "tenant", *_EVENT_COLUMNS, Cast("add_ons", TextField()), Cast("metered", TextField())
    )
    for pk, *event, add_ons, metered in events.order_by("number"):
        event.append(() if add_ons == "[]" else [BilledAddOn._make(add_on) for add_on in json.loads(add_ons)])
        event.append(() if metered == "[]" else tuple(map(MeteredKey._make, json.loads(metered))))
        record_of[pk].events.append(Event._make(event))
    return record_of


def records_without_events(tenants: Tenants, now: datetime) -> dict[int, Record]:
    record_of = {tenant.pk: Record() for tenant in tenants}
    of_tenants = tenant_filter(tenants)
    for pk, *stay in models.Stay.objects.filter(of_tenants).values_list("tenant", *Stay._fields):
        record_of[pk].stays.append(Stay(*stay))
    for pk, start, end in models.UnknownStretch.objects.filter(of_tenants).values_list("tenant", "start", "end"):
        record_of[pk].unknown.append((start, end))
    for tenant in tenants:
        if tenant.uid and tenant.confirmed_at and now - tenant.confirmed_at > OUTAGE:
            # Until the cluster answers again, nobody knows what it enforces.
            record_of[tenant.pk].unknown.append((tenant.confirmed_at, FOREVER))
    return record_of


def _events_of(tenants: Tenants, window: Window | None, *columns: str | Cast) -> QuerySet[Any]:
    """Given a window: the events in it and at its ends, and for each tenant the one that says how it began."""
    events = models.PlanEvent.objects.values_list(*columns)
    if window is None:
        return events.filter(tenant_filter(tenants))
    in_window = Q(occurred_at__range=(window.start, window.end))
    inside = events.filter(tenant_filter(tenants), in_window)
    opening = events.filter(pk__in=_listed(_opening_events(tenants, window))).exclude(in_window)
    return inside.union(opening, all=True)


def _opening_events(tenants: Tenants, window: Window) -> list[int]:
    """The last one before the window. With none, the first of all, which names the plan before it.

    In a query of their own. Given them as a subquery, PostgreSQL reads every event of every cluster.
    """
    rows = Tenant.objects.filter(pk__in=_listed(tenant.pk for tenant in tenants))
    own = models.PlanEvent.objects.filter(tenant=OuterRef("pk")).values("pk")
    last_before = own.filter(occurred_at__lt=window.start).order_by("-number")[:1]
    first = own.order_by("number")[:1]
    return [pk for (pk,) in rows.values_list(Coalesce(Subquery(last_before), Subquery(first))) if pk is not None]
