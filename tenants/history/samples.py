"""Taking samples, and pruning them."""

import math
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime, timedelta
from typing import Any

from django.conf import settings
from django.db import connection, transaction

from gentian_console import times
from gentian_console.kube.quantity import Amounts, parse_all
from plans.quotas import KEYS, LARGEST, unit_of
from tenants.cluster.snapshot import Snapshot
from tenants.history.recorder import Standing
from tenants.models import PoolSample, Sample, Tenant

KEPT_AFTER_LEAVING = timedelta(days=90)

SIDES = {"hard": KEYS, "used": KEYS, "actual": ("limits.cpu", "limits.memory")}
AMOUNT_COLUMNS = {f"{side}_{key.replace('.', '_')}": (side, key) for side, keys in SIDES.items() for key in keys}
COLUMNS = ("tenant_id", "slot", "observed", *AMOUNT_COLUMNS, "plan", "product_sku")


def slot_of(moment: datetime) -> int:
    seconds = int(moment.timestamp())
    return seconds - seconds % int(settings.GENTIAN_SAMPLER_INTERVAL.total_seconds())


def take(snapshot: Snapshot, rows: Mapping[str, Tenant]) -> int:
    observed = int(snapshot.taken_at.timestamp())
    slot = slot_of(snapshot.taken_at)
    taken = []
    for name, seen in snapshot.sightings.items():
        row = rows[name]
        if row.in_cluster and not row.unreadable:
            # For keys that the quota lacks, the last survey's sums stand in.
            sides = {"hard": seen.ceiling, "used": parse_all(row.used), "actual": seen.actual.amounts or {}}
            billed = Standing.after(row.last_event)
            taken.append((row.pk, slot, observed, *integers(sides), billed.plan, billed.sku))
    insert(taken)
    return len(taken)


def integers(sides: Mapping[str, Amounts]) -> Iterable[int | None]:
    for side, key in AMOUNT_COLUMNS.values():
        amount = sides[side].get(key)
        yield (None if amount is None else min(max(math.ceil(amount / unit_of(key)), 0), LARGEST))


@transaction.atomic
def insert(rows: Iterable[Sequence[Any]]) -> None:
    """Rows in the order of COLUMNS. A slot that has its row keeps it, so a double firing is harmless."""
    columns = ", ".join(map(connection.ops.quote_name, COLUMNS))
    values = ", ".join(["%s"] * len(COLUMNS))
    with connection.cursor() as cursor:
        # Plain SQL: bulk_create spends ten times as long on building the statement.
        sql = f"INSERT INTO {Sample._meta.db_table} ({columns}) VALUES ({values}) ON CONFLICT DO NOTHING"
        cursor.executemany(sql, list(rows))


def prune() -> int:
    now = times.now()
    oldest = int((now - settings.GENTIAN_SAMPLER_RETENTION).timestamp())
    PoolSample.objects.filter(slot__lt=oldest).delete()
    pruned = 0
    # Tenant by tenant, which follows the primary key and keeps each transaction short.
    for tenant, left_at in Tenant.objects.values_list("pk", "left_at"):
        rows = Sample.objects.filter(tenant=tenant)
        gone = left_at and now - left_at > KEPT_AFTER_LEAVING
        pruned += (rows if gone else rows.filter(slot__lt=oldest)).delete()[0]
    return pruned
