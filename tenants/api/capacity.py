from typing import Literal, NotRequired, TypedDict

from django.conf import settings
from rest_framework import serializers

from gentian_console.access.rights import READ_CLUSTER, READ_TENANT
from gentian_console.kube.quantity import spell, spell_all
from gentian_console.times import rfc3339
from gentian_console.web.api import Call, operation, present
from gentian_console.web.inputs import Flag, Input, Text
from plans import prices
from plans.fit import ShortfallAnswer
from plans.prices import MonthlyPrice, price_of
from plans.quotas import unit_of
from plans.sizing import HEADROOM, Order
from tenants import state
from tenants.capacity import advice, outlook, remedies, sizing
from tenants.capacity.blocked import CAUSES
from tenants.capacity.budget import Budget
from tenants.capacity.outlook import Outlook
from tenants.capacity.remedies import Diagnosis
from tenants.capacity.sizing import Sizing

Quantities = dict[str, str]


class BlockedAnswer(TypedDict):
    workload: str
    cause: Literal["quota", "pool", "other"]
    pods: int
    needs: Quantities
    message: str
    remedy: str
    quota: NotRequired[str]
    plan: NotRequired[str]
    priorityClass: NotRequired[str]
    preemption: NotRequired[str]


class ConsumerAnswer(TypedDict):
    name: str
    used: Quantities


class WorkloadsAnswer(TypedDict):
    tenant: str
    blocked: list[BlockedAnswer]
    consumers: list[ConsumerAnswer]
    unknown: NotRequired[str]
    observedAt: str


def _blocked(found: Diagnosis) -> BlockedAnswer:
    each = found.blocked
    answer: BlockedAnswer = {
        "workload": each.workload,
        "cause": "quota" if each.cause == "quota" else "pool" if each.cause == "pool" else "other",
        "pods": each.pods,
        "needs": spell_all(each.needs),
        "message": each.message,
        "remedy": found.remedy,
    }
    plan = found.plan and found.plan.name
    answer |= present(quota=each.quota, plan=plan, priorityClass=each.priority_class, preemption=each.preemption)
    return answer


@operation(READ_TENANT, {200: WorkloadsAnswer})
def tenant_workloads(call: Call, tenant: str) -> WorkloadsAnswer:
    """What cannot start and why, and what takes up the quota, largest first. At most 50 of each."""
    found = state.tenant_state(call.actor, tenant)
    answer: WorkloadsAnswer = {
        "tenant": tenant,
        "blocked": [_blocked(each) for each in remedies.diagnoses(found)],
        "consumers": [{"name": each.name, "used": spell_all(each.amounts)} for each in remedies.consumers(found)],
        "observedAt": rfc3339(found.row.observed_at or found.now),
    }
    if found.row.needed is None:
        answer["unknown"] = found.unavailable or found.row.use_problem or "Its workloads have not been read yet."
    return answer


class NoteAnswer(TypedDict):
    kind: str
    resource: str
    message: str


class AdviceAnswer(TypedDict):
    tenant: str
    given: bool
    price: NotRequired[MonthlyPrice]
    plan: NotRequired[str]
    message: str
    peak: Quantities
    headroom: int
    coveredDays: float
    measuredDays: float
    notes: list[NoteAnswer]


@operation(READ_TENANT, {200: AdviceAnswer})
def tenant_advice(call: Call, tenant: str) -> AdviceAnswer:
    """The lowest plan that holds the last 30 days' peak with headroom. None on under 7 days of samples."""
    present_state = state.tenant_state(call.actor, tenant)
    found = advice.advise(present_state.row, present_state.catalog)
    if not found.given:
        message = f"Advice needs {advice.LEAST_DAYS} days of samples, and there are {found.covered_days:g}."
    else:
        holder = f"{found.plan.name} is the lowest plan that" if found.plan else "No plan"
        message = f"{holder} holds the peak of {found.covered_days:g} sampled days with {HEADROOM}% headroom."
    answer: AdviceAnswer = {
        "tenant": tenant,
        "given": found.given,
        "message": message,
        "peak": spell_all(found.peak),
        "headroom": HEADROOM,
        "coveredDays": found.covered_days,
        "measuredDays": found.measured_days,
        "notes": [{"kind": note.kind, "resource": note.resource, "message": str(note)} for note in found.notes],
    }
    answer |= present(plan=found.plan and found.plan.name, price=price_of(found.plan, prices.current()))
    return answer


class SizingBody(Input):
    components = serializers.DictField(default=dict, help_text="Components or sets, and how many of each.")
    manifests = Text(default="", allow_blank=True, trim_whitespace=False, help_text="Multi-document YAML.")
    sidecars = Flag(help_text="Adds Istio's proxy to each pod.")
    headroom = serializers.IntegerField(default=HEADROOM, help_text="In percent.")


class LineAnswer(TypedDict):
    name: str
    count: int
    total: Quantities
    note: NotRequired[str]


class SizingAnswer(TypedDict):
    lines: list[LineAnswer]
    total: Quantities
    headroom: int
    needed: Quantities
    plan: NotRequired[str]
    planBelow: NotRequired[str]
    ruledOutBy: list[ShortfallAnswer]
    fits: NotRequired[bool]
    shortfalls: NotRequired[list[ShortfallAnswer]]


def _sizing(found: Sizing) -> SizingAnswer:
    size, choice = found.size, found.choice
    lines: list[LineAnswer] = [{"name": e.name, "count": e.count, "total": spell_all(e.amounts)} for e in size.lines]
    for line, each in zip(lines, size.lines, strict=True):
        line.update(present(note=each.note))
    answer: SizingAnswer = {
        "lines": lines,
        "total": spell_all(size.total),
        "headroom": size.headroom,
        "needed": spell_all(size.needed),
        "ruledOutBy": [each.answer() for each in choice.ruled_out_by],
    }
    answer |= present(plan=choice.plan and choice.plan.name, planBelow=choice.below and choice.below.name)
    if found.shortfalls is not None:
        answer |= {"fits": not found.shortfalls, "shortfalls": [each.answer() for each in found.shortfalls]}
    return answer


@operation(READ_CLUSTER, {200: SizingAnswer}, body=SizingBody)
def cluster_sizing(call: Call) -> SizingAnswer:
    """Add up components or manifests, and name the lowest plan that holds them."""
    return _sizing(sizing.size_for_cluster(call.actor, Order(**call.body)))


@operation(READ_TENANT, {200: SizingAnswer}, body=SizingBody)
def tenant_sizing(call: Call, tenant: str) -> SizingAnswer:
    """Whether components or manifests would fit in a tenant's free room, and which plan holds them with the rest."""
    return _sizing(sizing.size_for_tenant(call.actor, tenant, Order(**call.body)))


class BudgetAnswer(TypedDict):
    allocatable: str
    overhead: str
    failureReserve: str
    surgeReserve: str
    budget: str
    fairQuota: str
    sold: str
    expected: str
    requestedRatio: float | None
    actualRatio: float | None
    overcommitRatio: float | None
    level: str


class SaleableAnswer(TypedDict):
    plan: str
    more: int | None
    moreByCpu: int | None
    moreByMemory: int | None


class CapacityAnswer(TypedDict):
    cluster: str
    observedAt: str
    nodes: int
    tenants: int
    k: int
    mostFullTogether: int | None
    cpu: BudgetAnswer
    memory: BudgetAnswer
    plans: list[SaleableAnswer]
    waitingPods: dict[str, int]
    warnings: list[str]
    trades: list[str]


class CapacityQuery(Input):
    k = serializers.IntegerField(required=False, max_value=10**6, help_text="Tenants full together. By default all.")


def _budget(found: Outlook, budget: Budget, name: str) -> BudgetAnswer:
    key, requested = budget.key, getattr(found.signals, f"requested_{name}")
    return {
        "allocatable": spell(key, budget.allocatable),
        "overhead": spell(key, budget.overhead),
        "failureReserve": spell(key, budget.failure_reserve),
        "surgeReserve": spell(key, budget.surge_reserve),
        "budget": spell(key, budget.budget),
        "fairQuota": spell(key, budget.fair_quota // unit_of(key) * unit_of(key)),
        "sold": spell(key, budget.sold),
        "expected": spell(key, budget.expected),
        "requestedRatio": requested,
        "actualRatio": getattr(found.signals, f"actual_{name}"),
        "overcommitRatio": getattr(found.signals, f"overcommit_{name}"),
        "level": outlook.level(requested),
    }


@operation(READ_CLUSTER, {200: CapacityAnswer}, query=CapacityQuery)
def cluster_capacity(call: Call) -> CapacityAnswer:
    """The pool's budget, term by term, and how many more of each plan it holds."""
    found = outlook.outlook(call.actor, call.query.get("k"))
    return {
        "cluster": settings.GENTIAN_CLUSTER,
        "observedAt": rfc3339(found.observed_at),
        "nodes": found.nodes,
        "tenants": found.tenants,
        "k": found.k,
        "mostFullTogether": found.most_full_together,
        "cpu": _budget(found, found.cpu, "cpu"),
        "memory": _budget(found, found.memory, "memory"),
        "plans": [
            {"plan": each.plan.name, "more": each.more, "moreByCpu": each.by_cpu, "moreByMemory": each.by_memory}
            for each in found.saleable
        ],
        "waitingPods": {cause: getattr(found.signals, f"waiting_{cause}") for cause in CAUSES},
        "warnings": found.warnings,
        "trades": found.trades,
    }
