"""The guard: what would follow if these tenants got these ceilings?

`_assess` answers that for every kind of change. The three `judge_` functions only gather what it needs.
"""

from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from decimal import Decimal
from functools import cache

from gentian_console.base.errors import Refusal, Unavailable
from gentian_console.base.names import join_names
from gentian_console.base.quantity import ZERO, Amounts
from gentian_console.base.resources import COMPUTE_KEYS, in_reading_order, limits_compute
from gentian_console.clusters.context import ClusterContext, Mode
from gentian_console.external.kube import crds
from gentian_console.external.kube.client import ClusterError, NotServed, Rejected
from gentian_console.external.kube.counts import count_now
from gentian_console.external.kube.kinds import TENANT, Kind
from plans.catalog import extra_quotas
from plans.catalog.metered import MeteredKey
from plans.catalog.plan import Plan
from plans.fitting import fit
from plans.sources.mirror import stored_catalog
from tenants.capacity import advice, pool_forecast
from tenants.capacity.pool_forecast import NewCeiling
from tenants.changes.guard.situation import Situation
from tenants.changes.guard.verdict import Lowered, NoCeilingPossible, Verdict
from tenants.changes.guard.warnings import oversold_pool, warnings_for
from tenants.manifest import TenantObject, defaults_for
from tenants.models import Tenant
from tenants.observation.observations import TenantObservation
from tenants.observation.own_quotas import is_set_by
from tenants.observation.snapshot import all_tenants, observe_tenant, observe_tenants
from tenants.state.states import State
from tenants.timeline.outlook import Outlook
from tenants.timeline.play import Timeline

# Counts a key that no quota tracks, by namespace. Gives the cause where it cannot.
Counter = Callable[[str], dict[str, Decimal] | str]


def judge_all(
    cluster: ClusterContext,
    moves: Sequence[tuple[TenantObject, Plan]],
    *,
    only_what_falls: bool = False,
    add_on_keys: Collection[str] = (),
    timeline: Timeline | None = None,
) -> list[Verdict]:
    """Against the live cluster. Many tenants are read together, in a fixed number of list calls.

    `add_on_keys` are those that the add-ons at git's head sell. `timeline` is that of a move's tenant, with it.
    """
    if not moves:
        return []
    tenants, plans = [tenant for tenant, _ in moves], [plan for _, plan in moves]

    def look(*, usage_of: set[str]) -> list[Verdict]:
        situations = _observe(cluster, tenants, usage_of=usage_of)
        count = _counter(cluster, situations)
        return _assess(
            cluster, list(zip(situations, plans, strict=True)), count, add_on_keys=add_on_keys, timeline=timeline
        )

    if not only_what_falls:
        return look(usage_of={tenant.name for tenant in tenants})
    # Pods are listed only for the tenants that may lose something.
    verdicts = look(usage_of=set())
    at_risk = {verdict.tenant for verdict in verdicts if verdict.lowered != [] or verdict.at_stake}
    return look(usage_of=at_risk) if at_risk else verdicts


def judge_observed(cluster: ClusterContext, moves: Sequence[tuple[TenantObservation, Plan]]) -> list[Verdict]:
    """For a change that has looked at the cluster already, in order to choose its plans."""
    ceilings = [(Situation.observed(seen), plan) for seen, plan in moves]
    return _assess(cluster, ceilings, _counter(cluster, [situation for situation, _ in ceilings]))


def judge_mirrored(cluster: ClusterContext, state: State, plan: Plan, outlook: Outlook) -> Verdict:
    """For a request, which waits for no cluster. Its approval is judged live."""
    (verdict,) = _assess(cluster, [(Situation.mirrored(state), plan)], _not_counted_yet, timeline=outlook.after)
    return replace(verdict, warnings=[*outlook.warnings, *verdict.warnings])


def _assess(
    cluster: ClusterContext,
    moves: Sequence[tuple[Situation, Plan]],
    count: Counter,
    *,
    add_on_keys: Collection[str] = (),
    timeline: Timeline | None = None,
) -> list[Verdict]:
    """Each tenant's fit and warnings, and the pool's room for all of them together."""
    sold = {*add_on_keys, *stored_catalog(cluster).add_on_keys()}  # the mirror keeps one whose file cannot be read
    ceilings = [
        NewCeiling(now.tenant, now.namespaces, plan.effective_quota(), now.surge, timeline) for now, plan in moves
    ]
    pool = pool_forecast.budgets_after(cluster, ceilings)
    of_pool = list(oversold_pool(pool or []))
    peaks = advice.peaks_of(cluster, [now.tenant for now, _ in moves if now.use])
    metered_today = _metered_today(cluster, [now.tenant for now, _ in moves]) if sold else {}
    verdicts = []
    for now, plan in moves:
        sold_to_it = fit.paid_for(sold, now.ceiling or {}, metered_today.get(now.tenant, ()))
        warnings = [*warnings_for(now, plan, peaks.get(now.tenant, {})), *of_pool]
        verdicts.append(
            replace(
                _fit(now, plan, count, {key for key in sold_to_it if not plan.meters(key)}),
                warnings=warnings,
                pool=pool,
            )
        )
    return verdicts


def _metered_today(cluster: ClusterContext, names: list[str]) -> dict[str, list[MeteredKey]]:
    stored = Tenant.objects.of(cluster).current().filter(name__in=names).values_list("name", "last_event__metered")
    return {name: list(map(MeteredKey._make, keys)) for name, keys in stored if keys}


def _fit(now: Situation, plan: Plan, count: Counter, must_limit: Collection[str]) -> Verdict:
    ceiling = plan.effective_quota()
    # A key that the plan drops falls back to the namespace's own quota.
    ceiling = {key: old for key, old in now.taken_over.items() if not is_set_by(ceiling, key)} | ceiling
    verdict = Verdict(
        now.tenant,
        plan,
        unknown=now.unknown,
        lowered=None if now.ceiling is None else _lowered(now.ceiling, ceiling),
        own_limits=now.own_limits,
        at_stake=[*fit.unlimited_in(ceiling, must_limit), *(COMPUTE_KEYS if _changes_defaults(now, plan) else ())],
    )
    if now.use is None:
        return verdict
    use = replace(now.use.under(plan), sold=must_limit)
    for key in [] if now.is_new_namespace else fit.unknown_keys(use, ceiling):
        counts = count(key)
        if isinstance(counts, str):
            verdict = replace(verdict, unknown=counts)
            break
        use = replace(use, amounts=use.amounts | {key: sum((counts.get(name, ZERO) for name in now.namespaces), ZERO)})
    return replace(verdict, shortfalls=fit.shortfalls(use, ceiling, now.tenant))


def _observe(cluster: ClusterContext, tenants: list[TenantObject], *, usage_of: set[str]) -> list[Situation]:
    try:
        if len(tenants) == 1:
            observations = [observe_tenant(cluster, _as_it_runs(cluster, tenants[0]), with_usage=bool(usage_of))]
        else:
            known = {tenant.name: tenant for tenant in [*tenants, *all_tenants(cluster.client)]}
            observations = observe_tenants(cluster, list(known.values()), usage_of=usage_of)
    except Unavailable as error:
        return [Situation(tenant.name, [tenant.namespace], unknown=str(error)) for tenant in tenants]
    by_name = {seen.tenant.name: seen for seen in observations}
    if refusals := {tenant.name: refusal for tenant in tenants if (refusal := by_name[tenant.name].refusal)}:
        raise NoCeilingPossible(refusals)
    return [Situation.observed(by_name[tenant.name]) for tenant in tenants]


def _as_it_runs(cluster: ClusterContext, tenant: TenantObject) -> TenantObject:
    """git does not know all: a tenant also falls asleep by the clock, which only its status shows."""
    raw = None
    with suppress(NotServed):
        raw = cluster.client.get(TENANT, tenant.name)
    live = TenantObject.read(raw or {})
    return replace(tenant, asleep=tenant.asleep or live.asleep, defaults=live.defaults)


def _counter(cluster: ClusterContext, situations: Sequence[Situation]) -> Counter:
    """Counts each key once for all of them."""
    namespaces = [namespace for situation in situations for namespace in situation.namespaces]
    scope = namespaces[0] if len(namespaces) == 1 else None

    @cache
    def count(key: str) -> dict[str, Decimal] | str:
        try:
            return count_now(cluster.client, key, scope)
        except ClusterError as error:
            return f"No quota tracks {key} yet, and the console cannot count it. {error}"

    return count


def _not_counted_yet(key: str) -> str:
    return f"No quota tracks {key} yet, so it is counted when the request is approved."


def _changes_defaults(now: Situation, plan: Plan) -> bool:
    return now.defaults != defaults_for(plan) or limits_compute((now.ceiling or {}).keys() ^ plan.ceiling.keys())


def _lowered(before: Amounts, after: Amounts) -> list[Lowered]:
    falling = [key for key in after if key not in before or after[key] < before[key]]
    return [Lowered(key, before.get(key), after[key]) for key in in_reading_order(falling)]


def require_defaults_kept(cluster: ClusterContext, plan: Plan) -> None:
    if plan.defaults and cluster.mode is Mode.COMMIT:
        raise Refusal(
            f"The containerDefaults of {plan.name} would never be applied: in commit mode the console does not make "
            "the LimitRange. Leave them out, or use GENTIAN_MODE=enforce.",
            code="mode",
        )


def require_crd_keeps(cluster: ClusterContext, kind: Kind, ceiling: Amounts) -> None:
    """A key that is dropped on its way into the cluster would be sold, and never enforced."""
    if not (keys := list(extra_quotas.part_of(ceiling))):
        return
    try:
        is_dropped = crds.extra_quotas_in(cluster.client, kind) is crds.Keeps.DROPPED
    except Rejected as error:
        raise Refusal(
            f"The console must read the {kind.name} CRD to know that it keeps extraQuotas. {error}", code="crd"
        ) from error
    if is_dropped:
        raise Refusal(
            f"The cluster's {kind.name} CRD would drop extraQuotas, so {join_names(keys)} would never be enforced. "
            "Add spec.extraQuotas to that CRD, or keep to the six fields under quotas.",
            code="crd",
        )
