"""A tenant's samples over a window, thinned to buckets that keep their peaks."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from django.conf import settings
from django.db.models import F, Max, QuerySet

from gentian_console import times
from gentian_console.access.actors import Actor
from gentian_console.kube.quantity import Amounts
from gentian_console.times import Window
from plans.quotas import unit_of
from tenants.history.samples import AMOUNT_COLUMNS
from tenants.models import Sample, Tenant
from tenants.state import find_tenant

MOST_POINTS = 2000
_DEFAULT_POINTS = 400
_MINUTE, _HOUR, _DAY = 60, 3600, 86400
# No step is more than three times the one before, so some step gives 100 to 400 points.
_STEPS = (1, 2, 5, 15, 30, _MINUTE, 120, 300, 900, 1800, _HOUR, 2 * _HOUR, 6 * _HOUR, 12 * _HOUR, _DAY, 2 * _DAY)
_PEAKED = [column for column, (side, _) in AMOUNT_COLUMNS.items() if side != "hard"]


@dataclass(frozen=True)
class Point:
    """The newest sample of a bucket, with the bucket's peaks."""

    observed_at: datetime
    plan: str
    sku: str
    hard: Amounts
    used: Amounts
    actual: Amounts
    peak_used: Amounts
    peak_actual: Amounts


@dataclass(frozen=True)
class Usage:
    tenant: str
    window: Window
    step: int
    points: list[Point]


def tenant_usage(actor: Actor, name: str, window: Window, step: int | None = None) -> Usage:
    tenant = find_tenant(actor, name)
    window.check_span(400, "400 days")
    rows = samples_in(tenant, window)
    start, end = int(window.start.timestamp()), int(window.end.timestamp())
    step = _raised(step, start, end) if step else _default_step(rows)
    peaks = {f"peak_{column}": Max(column) for column in _PEAKED}
    buckets = rows.values(bucket=F("observed") / step).annotate(newest=Max("slot"), **peaks)
    by_slot = {bucket["newest"]: bucket for bucket in buckets}
    newest = tenant.samples.filter(slot__in=by_slot).order_by("slot").values()
    return Usage(name, window, step, [point_of(row, by_slot[row["slot"]]) for row in newest])


def samples_in(tenant: Tenant, window: Window) -> QuerySet[Sample]:
    start, end = int(window.start.timestamp()), int(window.end.timestamp())
    # The slot is in the primary key, and begins at most a day before its sample.
    return tenant.samples.filter(slot__gt=start - _DAY, slot__lt=end, observed__gte=start, observed__lt=end)


def _buckets(step: int, start: int, end: int) -> int:
    return (end - 1) // step - start // step + 1


def _raised(step: int, start: int, end: int) -> int:
    if _buckets(step, start, end) <= MOST_POINTS:
        return step
    return -(-(end - start) // (MOST_POINTS - 1))


def _default_step(rows: QuerySet[Sample]) -> int:
    """Goes by the span that has samples, so that a young tenant's chart is not three points."""
    moments = rows.order_by("slot").values_list("observed", flat=True)
    first, last = moments.first() or 0, moments.last() or 0
    interval = int(settings.GENTIAN_SAMPLER_INTERVAL.total_seconds())
    steps = [interval, *(step for step in _STEPS if step > interval)]
    return next(step for step in steps if _buckets(step, first, last + 1) <= _DEFAULT_POINTS)


def point_of(row: Mapping[str, Any], bucket: Mapping[str, Any]) -> Point:
    sides: dict[str, Amounts] = {side: {} for side in ("hard", "used", "actual", "peak_used", "peak_actual")}
    for column, (side, key) in AMOUNT_COLUMNS.items():
        for prefix, value in (("", row[column]), ("peak_", bucket.get(f"peak_{column}"))):
            if value is not None:
                sides[prefix + side][key] = value * unit_of(key)
    return Point(times.from_epoch(row["observed"]), row["plan"], row["product_sku"], **sides)
