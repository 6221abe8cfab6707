"""Which billing account a tenant is in. `billing.accounts.accounts` has the services."""

from collections.abc import Iterable
from datetime import datetime

from django.db import transaction

from gentian_console.access import paid_tenants
from gentian_console.base import times
from gentian_console.base.names import MAX_DISPLAY_NAME_LENGTH, name_from
from gentian_console.clusters.context import ClusterContext
from plans.pricing import billing_calendar
from tenants.models import BillingAccount, Membership, MirrorState, Tenant, TenantQuerySet


def accounts_now(cluster: ClusterContext) -> dict[int, BillingAccount]:
    """By the tenant's id."""
    names = account_names_now(Tenant.objects.of(cluster))
    accounts = BillingAccount.objects.in_bulk(set(names.values()))
    return {tenant: accounts[name] for tenant, name in names.items()}


def account_names_now(tenants: TenantQuerySet) -> dict[int, str]:
    """By the tenant's id. One that is in no account is left out."""
    begun = Membership.objects.filter(tenant__in=tenants, start__lte=times.now())
    latest = dict(begun.order_by("start").values_list("tenant", "account"))
    return {tenant: name for tenant, name in latest.items() if name}


def put_in(tenant: Tenant, account: BillingAccount | None, start: datetime) -> None:
    """From then on, whatever was planned for later. Call it under the mirror's lock."""
    tenant.memberships.filter(start__gte=start).delete()
    before = tenant.memberships.order_by("start").last()
    if (before and before.account) != account:
        tenant.memberships.create(account=account, start=start)
    if not tenant.released_at:  # or its name may be another customer's
        payers = tenant.memberships.order_by("start").values_list("start", "account")
        paid_tenants.set_payers(tenant.cluster_id, tenant.name, list(payers))


@transaction.atomic
def assign_by_label(cluster: ClusterContext, values: Iterable[tuple[str, str]], *, at: datetime) -> int:
    """Takes tenants and their label's value. Returns how many were put into an account."""
    MirrorState.lock(cluster)
    month_start = _month_start(at)
    present, assigned = accounts_now(cluster), 0
    for name, value in values:
        tenant, _ = Tenant.objects.filter(released_at=None).get_or_create(cluster_id=cluster.id, name=name)
        defaults = {"display_name": value[:MAX_DISPLAY_NAME_LENGTH]}
        account, _ = BillingAccount.objects.get_or_create(name=name_from(value), defaults=defaults)
        if present.get(tenant.pk) != account:
            put_in(tenant, account, at if tenant.memberships.exists() else month_start)
            assigned += 1
    return assigned


def assign_newcomer(cluster: ClusterContext, name: str, account: str, *, at: datetime) -> None:
    """Call it under the mirror's lock. A customer who comes back keeps the payer of their earlier time."""
    tenant, _ = Tenant.objects.filter(released_at=None).get_or_create(cluster_id=cluster.id, name=name)
    at = at.replace(microsecond=0)
    has_past = tenant.memberships.exists() or tenant.events.filter(occurred_at__lt=at).exists()
    put_in(tenant, BillingAccount.objects.get(name=account), at if has_past else _month_start(at))


def _month_start(moment: datetime) -> datetime:
    """A first account holds from then, so that it pays for a new tenant's first second by any clock."""
    calendar = billing_calendar.load()
    return calendar.start_of(calendar.day_at(moment).replace(day=1))


def account_name_of(cluster: ClusterContext, name: str) -> str:
    """Empty where the tenant is in none."""
    tenant = Tenant.objects.of(cluster).named().filter(name=name).first()
    account = _account_now(tenant) if tenant else None
    return account.name if account else ""


def _account_now(tenant: Tenant) -> BillingAccount | None:
    latest = Membership.objects.filter(tenant=tenant, start__lte=times.now()).order_by("start").last()
    return latest.account if latest else None


def addressed_to_payer(tenant: Tenant) -> dict[str, object]:
    """The fields by which a message reaches whoever pays for the tenant now."""
    account = _account_now(tenant)
    return {"account": account.name, "addresses": account.emails} if account else {}
