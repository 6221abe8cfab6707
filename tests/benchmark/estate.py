"""Gives the tenants accounts, and the meter a past."""

from random import Random

from django.db import transaction

from billing.accounts.account_sheet import MAX_ROWS
from tenants.history.meter import node_groups, storage
from tenants.models import MeteredDay, MeterState, Tenant, TenantSteps
from tests.benchmark import metered_past, past
from tests.benchmark.metered_past import CPU, MEMORY

TENANTS_EACH = 4  # in an account
DAY_SECONDS = 86400
MEMBERSHIP = "INSERT INTO tenants_membership (tenant_id, account_id, start) VALUES (?, ?, '2020-01-01 00:00:00')"


def accounts_csv(shape, cost_center="CC", first=0):
    """As many as one file may hold."""
    numbers = range(shape.fleet.size // TENANTS_EACH)[first : first + MAX_ROWS]
    rows = [f"a{number},Team {number},{cost_center}-{number},1000" for number in numbers]
    return "\n".join(["name,displayName,costCenter,monthlyBudget", *rows])


def add_accounts(shape):
    """Each lies in one cluster."""
    for first in range(0, shape.fleet.size // TENANTS_EACH, MAX_ROWS):
        shape.http.post("/v1/billing-account-imports", json={"csv": accounts_csv(shape, first=first)})
    by_name = "SELECT id FROM tenants_tenant ORDER BY cluster_id, length(name), name"
    tenants = [tenant for (tenant,) in shape.query(by_name)]
    shape.query(MEMBERSHIP, [(tenant, f"a{number // TENANTS_EACH}") for number, tenant in enumerate(tenants)])


@transaction.atomic
def add_metered_past():
    """Runs inside the console. One tenant gets a year of steps and days, and every other the last two months' days."""
    months, random = past.months(), Random(0)
    year_start, recent_start = (past.window_of(months[-back]).epochs[0] for back in (past.METERED_MONTHS, 2))
    end = past.window_of(months[-1]).epochs[1]
    tenants = list(Tenant.objects.order_by("pk"))
    labels = node_groups.label_sets({"team": f"a{number // TENANTS_EACH}"} for number in range(len(tenants)))
    for tenant, label_set in zip(tenants, labels, strict=True):
        is_metered = (tenant.cluster_id, tenant.name) == (1, past.METERED_TENANT)
        starts = range(year_start if is_metered else recent_start, end, DAY_SECONDS)
        MeteredDay.objects.bulk_create(_day(tenant, start, label_set, random) for start in starts)
        if is_metered:
            rows = [storage.steps_row(stretch) for stretch in metered_past.stretches(year_start, end)]
            for row in rows:
                row.tenant_id = tenant.pk
            TenantSteps.objects.bulk_create(rows)
    MeterState.objects.update(began=year_start)


def _day(tenant, start, label_set, random):
    def reserved():
        pod_seconds = random.randint(1, 4) * DAY_SECONDS
        return {key: steps * pod_seconds for key, steps in metered_past.POD_SIZE.items()}

    workloads = {f"Deployment/app-{number}": reserved() for number in range(4)}
    return MeteredDay(
        cluster_id=tenant.cluster_id,
        namespace=tenant.namespace,
        tenant=tenant,
        start=start,
        end=start + DAY_SECONDS,
        fields_id=label_set,
        totals={key: sum(own[key] for own in workloads.values()) for key in (CPU, MEMORY)},
        workloads=workloads,
    )
