"""One look at the live cluster, in a fixed number of list calls."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sized
from dataclasses import dataclass, field
from datetime import datetime

from gentian_console.base import times
from gentian_console.base.documents import Document
from gentian_console.base.names import is_label
from gentian_console.base.quantity import QuantityError
from gentian_console.clusters.context import ClusterContext, Mode
from gentian_console.external.kube import metrics
from gentian_console.external.kube.client import ClusterError, KubernetesClient, NotServed, Rejected
from gentian_console.external.kube.cluster_facts import ClusterFacts
from gentian_console.external.kube.kinds import LIMIT_RANGE, NAMESPACE, QUOTA, TENANT, Kind
from gentian_console.external.kube.metrics import Actual, ContainerMemory
from gentian_console.external.kube.quota import Quota
from tenants.manifest import TenantObject
from tenants.models import Standing
from tenants.observation import hibernation, namespace_usage, namespaces, teams
from tenants.observation.namespace_usage import NamespaceUsage
from tenants.observation.observations import TeamObservation, TenantObservation
from tenants.observation.owned import QUOTA_NAME, SUSPENSION_NAME
from tenants.observation.policies import Policies, read_limit_ranges, taken_keys
from tenants.observation.pool import PoolUsage, read_nodes
from tenants.observation.standing import UNDECIDED, Records, missing_tenants

_UNREAD = (Standing.REMOVED, *Standing.undecided())

# Of all namespaces. Each takes a dozen calls, where reading them together lists every pod of the cluster.
MAX_SHARE_ONE_BY_ONE = 0.05

_ByNamespace = dict[str, TenantObservation]
_PartsByTenant = list[tuple[TenantObject, list[TenantObservation]]]


@dataclass(frozen=True)
class Snapshot:
    taken_at: datetime
    only: str | None  # the one tenant that it covers; with None, all
    with_usage: bool
    observations: dict[str, TenantObservation]
    # Namespaces that are no tenant's. Only a full snapshot with usage has them.
    unassigned_namespaces: list[TenantObservation] = field(default_factory=list)
    pool: PoolUsage | None = None
    pool_problem: str = ""
    kubernetes_minor: int | None = None  # only a full snapshot with usage has these two
    facts: ClusterFacts | None = None


def take(
    cluster: ClusterContext, only: str | None = None, *, with_usage: bool = True, with_metrics: bool = True
) -> Snapshot:
    """One tenant's can be taken without live metrics, which cost a call for each of its namespaces."""
    pool, pool_problem = None, ""
    if only:
        raw = cluster.client.get(TENANT, only)
        tenants = [TenantObject.read(raw)] if raw else missing_tenants(cluster, only=only)
        observations = [
            observe_tenant(cluster, tenant, with_usage=with_usage, with_metrics=with_metrics) for tenant in tenants
        ]
    else:
        tenants = [TenantObject.read(raw) for raw in _list_lean(cluster.client, TENANT)]
        tenants += missing_tenants(cluster, present={tenant.name for tenant in tenants})
        if with_usage:
            pool, pool_problem = begin_pool(cluster)
        observations = observe_all(cluster, tenants, with_usage=with_usage, pool=pool)
    # Not when the last pod was counted: a quota may have changed since it was read.
    read_times = (seen.quota_read_at for seen in observations if seen.quota_read_at)
    return Snapshot(
        taken_at=next(read_times, times.now()),
        only=only,
        with_usage=with_usage,
        observations={seen.tenant.name: seen for seen in observations if seen.tenant.name},
        unassigned_namespaces=[seen for seen in observations if not seen.tenant.name],
        pool=pool,
        pool_problem=pool_problem,
        kubernetes_minor=cluster.client.minor_version() if with_usage and not only else None,
        facts=ClusterFacts.read(cluster.client) if with_usage and not only else None,
    )


def begin_pool(cluster: ClusterContext) -> tuple[PoolUsage | None, str]:
    """The nodes, or why they cannot be read."""
    try:
        return PoolUsage(read_nodes(cluster)), ""
    except (Rejected, QuantityError) as error:
        return None, str(error)


def observe_tenant(
    cluster: ClusterContext, tenant: TenantObject, *, with_usage: bool = True, with_metrics: bool = True
) -> TenantObservation:
    """The tenant need not be in the cluster yet."""
    raw = cluster.client.get(NAMESPACE, tenant.namespace) if is_label(tenant.namespace) else None
    records = Records.around(cluster, tenant, raw)
    holder = records.holder_by_label(tenant, raw)
    if not holder:
        holder = _first_claims(records.claimants(all_tenants(cluster.client))).get(tenant.namespace, "")
    observation = _begin(cluster, tenant, raw, standing=records.standing_of(tenant, raw), holder=holder)
    is_team = tenant.wants_more_namespaces or records.is_team(tenant.name)
    parts = teams.parts_of(observation, teams.find_members(cluster, tenant.name) if is_team else [])
    _read_one_by_one(cluster, parts, with_usage=with_usage, with_metrics=with_metrics)
    return teams.as_a_whole(cluster, tenant, parts)


def observe_as_team(cluster: ClusterContext, tenant: TenantObject, members: list[Document]) -> TeamObservation:
    """As if it had just these namespaces, whoever has them now."""
    parts = [teams.part_for(tenant, namespace) for namespace in members]
    _read_one_by_one(cluster, parts)
    return TeamObservation.of(tenant, parts)


def _read_one_by_one(
    cluster: ClusterContext, parts: list[TenantObservation], *, with_usage: bool = True, with_metrics: bool = True
) -> None:
    for part in parts:
        if not part.refusal:
            name = part.tenant.namespace
            _read_quotas(cluster.client, {name: part}, name)
            if with_usage:
                _read_usage(cluster, {name: part}, name, with_metrics=with_metrics)


def _begin(
    cluster: ClusterContext, tenant: TenantObject, namespace: Document | None, *, standing: Standing, holder: str
) -> TenantObservation:
    refusal = namespaces.refusal(cluster, tenant.name, tenant.namespace, holder)
    if refusal and standing is not Standing.REMOVED:
        standing = Standing.NAME_RETURNED if standing is Standing.NAME_RETURNED else Standing.GOOD
    use_problem = UNDECIDED.get(standing, "")
    return TenantObservation(tenant, refusal, namespace, standing=standing, use_problem=use_problem)


def observe_unassigned(cluster: ClusterContext, name: str) -> TenantObservation | None:
    """One namespace that could be adopted. None if it no longer could."""
    raw = cluster.client.get(NAMESPACE, name)
    observation = next(_unassigned(cluster, {name: raw} if raw else {}, taken=()), None)
    if observation:
        _read_one_by_one(cluster, [observation])
    return observation


def observe_all(
    cluster: ClusterContext, tenants: list[TenantObject], *, with_usage: bool = True, pool: PoolUsage | None = None
) -> list[TenantObservation]:
    """The tenants and then, with usage, a nameless tenant for each namespace that could be adopted."""
    parts_by_tenant, unassigned = _sort_namespaces(cluster, tenants)
    unassigned = unassigned if with_usage else []
    of_tenants = [part for _, parts in parts_by_tenant for part in parts]
    if pool:
        pool.tenants_namespaces = _taken_by(parts_by_tenant)
    _read_together(cluster, [*of_tenants, *unassigned], with_usage=with_usage, pool=pool)
    return [*(teams.as_a_whole(cluster, tenant, parts) for tenant, parts in parts_by_tenant), *unassigned]


def observe_for_adoption(
    cluster: ClusterContext, tenants: list[TenantObject], *, only: Collection[str] = ()
) -> list[TenantObservation]:
    """The same, with quotas and usage just for the namespaces that could be adopted, or `only` for some of those."""
    parts_by_tenant, unassigned = _sort_namespaces(cluster, tenants)
    wanted = [seen for seen in unassigned if not only or seen.tenant.namespace in only]
    read = _read_one_by_one if _are_few(wanted, among=len(tenants) + len(unassigned)) else _read_together
    read(cluster, wanted)
    return [*(teams.as_a_whole(cluster, tenant, parts) for tenant, parts in parts_by_tenant), *unassigned]


def observe_tenants(
    cluster: ClusterContext, tenants: list[TenantObject], *, usage_of: Collection[str]
) -> list[TenantObservation]:
    """All of them with their quotas, and those that are named with their usage too."""
    parts_by_tenant, _ = _sort_namespaces(cluster, tenants)
    every_part = [part for _, parts in parts_by_tenant for part in parts]
    _read_together(cluster, every_part, with_usage=False)
    wanted = {part.tenant.namespace: part for part in every_part if part.tenant.name in usage_of and not part.refusal}
    if _are_few(wanted, among=len(every_part)):
        for name, part in wanted.items():
            _read_usage(cluster, {name: part}, name)
    else:
        _read_usage(cluster, wanted, None)
    return [teams.as_a_whole(cluster, tenant, parts) for tenant, parts in parts_by_tenant]


def _are_few(namespaces_to_read: Sized, *, among: int) -> bool:
    return len(namespaces_to_read) <= MAX_SHARE_ONE_BY_ONE * among


def _sort_namespaces(
    cluster: ClusterContext, tenants: list[TenantObject]
) -> tuple[_PartsByTenant, list[TenantObservation]]:
    """Each tenant's, and those that could be adopted. Nothing in them has been read yet."""
    existing = {raw["metadata"]["name"]: raw for raw in _list_lean(cluster.client, NAMESPACE)}
    records = Records(cluster)
    claims = _first_claims(records.claimants(tenants))
    members = teams.members_by_team(cluster, existing.values())
    parts_by_tenant = []
    for tenant in tenants:
        raw = existing.get(tenant.namespace)
        holder = records.holder_by_label(tenant, raw) or claims.get(tenant.namespace, "")
        own = _begin(cluster, tenant, raw, standing=records.standing_of(tenant, raw), holder=holder)
        parts_by_tenant.append((tenant, teams.parts_of(own, members.get(tenant.name, []))))
    side_namespaces = namespaces.side_namespaces(existing, [tenant.name for tenant in tenants])
    taken = {*side_namespaces, *_taken_by(parts_by_tenant)}
    return parts_by_tenant, list(_unassigned(cluster, existing, taken=taken))


def _taken_by(parts_by_tenant: _PartsByTenant) -> frozenset[str]:
    of_parts = [part.tenant.namespace for _, parts in parts_by_tenant for part in parts]
    return frozenset([*(tenant.namespace for tenant, _ in parts_by_tenant), *of_parts])


def _read_together(
    cluster: ClusterContext, parts: list[TenantObservation], *, with_usage: bool = True, pool: PoolUsage | None = None
) -> None:
    readable = {seen.tenant.namespace: seen for seen in parts if not seen.refusal}
    _read_quotas(cluster.client, readable, None)
    if with_usage:
        _read_usage(cluster, readable, None, pool=pool)


def _unassigned(
    cluster: ClusterContext, existing: dict[str, Document], taken: Collection[str]
) -> Iterator[TenantObservation]:
    for name, raw in existing.items():
        if name in taken or namespaces.is_system(cluster, name) or raw["metadata"].get("deletionTimestamp"):
            continue
        nameless = TenantObject.read({"spec": {"isolation": {"namespace": name}}})
        yield TenantObservation(nameless, namespace=raw)


def all_tenants(client: KubernetesClient) -> list[TenantObject]:
    try:
        return [TenantObject.read(raw) for raw in _list_lean(client, TENANT)]
    except NotServed:
        return []


def _list_lean(client: KubernetesClient, kind: Kind) -> Iterator[Document]:
    """Without the record of who wrote which field. That is most of an object's memory, and matters only for quotas."""
    for raw in client.list(kind):
        yield raw | {"metadata": {key: value for key, value in raw["metadata"].items() if key != "managedFields"}}


def _first_claims(tenants: Iterable[TenantObject]) -> dict[str, str]:
    """Who holds each namespace until it is labelled: the oldest Tenant that names it."""
    newest_first = sorted(tenants, key=lambda tenant: (str(tenant.created_at), tenant.name), reverse=True)
    return {tenant.namespace: tenant.name for tenant in newest_first}


def by_namespace(client: KubernetesClient, kind: Kind, scope: str | None) -> dict[str, list[Document]]:
    """`scope` is the one namespace to list, or None for all."""
    objects = defaultdict(list)
    for raw in client.list(kind, scope):
        objects[raw["metadata"]["namespace"]].append(raw)
    return objects


def _read_quotas(client: KubernetesClient, observations: _ByNamespace, scope: str | None) -> None:
    quotas = by_namespace(client, QUOTA, scope)
    read_at = times.now()
    for namespace, observation in observations.items():
        observation.quota_read_at = read_at
        for raw in quotas[namespace]:
            _add_quota(observation, raw)


def _add_quota(observation: TenantObservation, raw: Document) -> None:
    ours = raw["metadata"]["name"] == QUOTA_NAME
    try:
        quota = Quota.read(raw)
    except QuantityError as error:
        if ours:
            observation.quota_problem = f"The ResourceQuota {QUOTA_NAME} holds a value that cannot be read: {error}."
        return
    if ours:
        observation.quota = quota
    elif quota.name == SUSPENSION_NAME:
        observation.suspension_quota = quota
    else:
        observation.other_quotas.append(quota)


def _read_usage(
    cluster: ClusterContext,
    observations: _ByNamespace,
    scope: str | None,
    *,
    pool: PoolUsage | None = None,
    with_metrics: bool = True,
) -> None:
    # What runs there may be another customer's.
    observations = {name: seen for name, seen in observations.items() if seen.standing not in _UNREAD}
    is_measured = with_metrics and cluster.settings.GENTIAN_METRICS
    source = metrics.read_metrics(cluster.client, scope) if is_measured else None
    try:
        _add_up_workloads(cluster, observations, scope, pool, memory=source.memory if source else {})
    except ClusterError as error:
        # Ceilings can still be enforced and billed.
        for observation in observations.values():
            observation.use_problem = str(error)
    if source is None:
        return
    for namespace, observation in observations.items():
        if observation.usage:
            observation.actual = source.actual(namespace, observation.usage.running)
        else:
            observation.actual = Actual.absent("the running pods cannot be listed")


def _add_up_workloads(
    cluster: ClusterContext,
    observations: _ByNamespace,
    scope: str | None,
    pool: PoolUsage | None,
    *,
    memory: dict[str, ContainerMemory],
) -> None:
    raw_ranges = by_namespace(cluster.client, LIMIT_RANGE, scope)
    minor, facts = cluster.client.minor_version(), ClusterFacts.read(cluster.client)
    enforcing = cluster.allows(Mode.ENFORCE)
    usages = {}
    for namespace, seen in observations.items():
        limit_ranges = read_limit_ranges(raw_ranges[namespace], seen.tenant.name, enforcing=enforcing)
        asleep = seen.tenant.asleep
        quotas = [quota for quota in seen.quotas if not (asleep and quota.name == hibernation.QUOTA_NAME)]
        is_operators = cluster.mode is Mode.COMMIT
        policies = Policies(limit_ranges, quotas, minor, taken_keys(seen.other_quotas), is_operators, facts)
        try:
            policies.check()
            usages[namespace] = NamespaceUsage(policies, memory.get(namespace, {}), asleep=asleep)
        except QuantityError as error:
            seen.use_problem = f"A LimitRange holds a value that cannot be read: {error}."
    namespace_usage.add_up(cluster.client, usages, scope=scope, pool=pool)
    for namespace, usage in usages.items():
        seen = observations[namespace]
        seen.use_problem = usage.problem or seen.quota_problem
        seen.usage = None if seen.use_problem else usage
