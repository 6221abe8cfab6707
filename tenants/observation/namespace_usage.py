"""Adds up what namespaces run. Objects are reduced as they arrive, so memory does not grow with pods."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from datetime import timedelta
from decimal import Decimal
from functools import partial

from gentian_console import times
from gentian_console.documents import Document, dig
from gentian_console.kube import pods, workloads
from gentian_console.kube.admission import Rejection, admit_pod
from gentian_console.kube.client import KubernetesClient, Rejected
from gentian_console.kube.kinds import CLAIM, EVENT, POD, REPLICA_SET, REPLICATORS, WORKLOADS, Kind
from gentian_console.kube.limit_ranges import LimitRange
from gentian_console.kube.quantity import ZERO, Amounts, largest, scaled, total
from gentian_console.kube.quota import Room
from gentian_console.names import one_line
from gentian_console.resources import BURST_MEMORY, COMPUTE_KEYS, PLAN_KEYS
from tenants.observation import blocked, hibernation
from tenants.observation.blocked import Blocked
from tenants.observation.policies import Policies
from tenants.observation.pool import PoolUsage

MAX_MESSAGE_LENGTH = 2000
FAILED_CREATES = "reason=FailedCreate"
_FUTURE_MARGIN = timedelta(minutes=5)
_MAX_OWNERS = 4  # in a chain. Owners can form a circle
_PREEMPTED = "Its last pod was preempted by one of higher priority."
_NO_VOLUME = "Its pod waits for the claim of an ephemeral volume, for which the quota has no room."


def _nothing() -> Amounts:
    return dict.fromkeys(PLAN_KEYS, ZERO)


@dataclass
class NamespaceUsage:
    """One namespace. Workloads are keyed by their titles, such as Deployment/web."""

    limit_ranges: list[LimitRange]
    policies: Policies
    quotas: list[Room]
    asleep: bool = False  # then `needed` holds what it will wake to
    needed: Amounts = field(default_factory=_nothing)  # once every pod has restarted under a compute quota
    freeing: Amounts = field(default_factory=dict)  # what terminating pods hold
    consumers: dict[str, Amounts] = field(default_factory=dict)
    idle: dict[str, Amounts] = field(default_factory=dict)  # workloads with no pod, and what one would claim
    surges: dict[str, tuple[Decimal, str]] = field(default_factory=dict)  # per key, the largest rolling update
    rejections: set[Rejection] = field(default_factory=set)
    blocked: list[Blocked] = field(default_factory=list)
    unlimited: set[str] = field(default_factory=set)  # workloads that run with no memory limit
    running: set[str] = field(default_factory=set)
    problem: str = ""
    _owners: dict[str, str] = field(default_factory=dict)
    _awaited_claims: dict[str, tuple[str, Amounts]] = field(default_factory=dict)  # of ephemeral volumes, by title
    _last_revisions: dict[str, tuple[str, Document]] = field(default_factory=dict)  # by owner: when made, and its spec
    _blocked: dict[tuple[str, str], Blocked] = field(default_factory=dict)
    _newest_pod: dict[str, str] = field(default_factory=dict)
    _failed_creates: dict[str, tuple[str, str]] = field(default_factory=dict)  # by the workload's uid
    _preempted: set[str] = field(default_factory=set)
    _is_waking_known: bool = False

    @property
    def claimed(self) -> Amounts:
        return total([_nothing(), *self.consumers.values()])

    def add_pod(self, pod: Document, claim: Amounts) -> None:
        title, metadata = workloads.owner_title(pod), pod["metadata"]
        self._consume(title, claim, pods.pod_claim(pod, self.policies.under_quota.defaults))
        self._newest_pod[title] = max(self._newest_pod.get(title, ""), metadata.get("creationTimestamp", ""))
        if blocked.was_preempted(pod):
            self._preempted.add(title)
        if metadata.get("deletionTimestamp"):
            self.freeing = total([self.freeing, claim])
            return
        self._check(title, pod["spec"])
        stated = [pods.stated(container.get("resources")) for container in pod["spec"]["containers"]]
        if any(BURST_MEMORY.key not in amounts for amounts in stated):
            self.unlimited.add(title)
        if dig(pod, "status", "phase") == "Running":
            self.running.add(metadata["name"])
        for volume, template in pods.ephemeral_claims(pod["spec"]).items():
            self._awaited_claims[f"{CLAIM.name}/{metadata['name']}-{volume}"] = title, pods.volume_claim(template)
        self._block(blocked.waiting(pod, claim))

    def add_claim(self, claim: Document) -> None:
        title, size = workloads.title(CLAIM, claim), pods.volume_claim(claim)
        if title in self._awaited_claims:
            self._owners[title], _ = self._awaited_claims.pop(title)
        elif owner := workloads.controller_title(claim):
            self._owners[title] = owner
        self._consume(title, size, size)

    def add_event(self, event: Document) -> None:
        at = event.get("lastTimestamp") or ""
        # One from the future would hide every true one after it.
        if event.get("reason") == "FailedCreate" and at <= times.rfc3339(times.now() + _FUTURE_MARGIN):
            uid = dig(event, "involvedObject", "uid")
            latest = (at, event.get("message", "")[:MAX_MESSAGE_LENGTH])
            self._failed_creates[uid] = max(self._failed_creates.get(uid, latest), latest)

    def add_workload(self, workload: Document, kind: Kind) -> None:
        title, owner = workloads.title(kind, workload), workloads.controller_title(workload)
        if owner:
            self._owners[title] = owner
        if workloads.is_over(kind, workload) or (kind == REPLICA_SET and owner.startswith("Deployment/")):
            return
        template = workloads.template_of(kind, workload)
        if kind in REPLICATORS and owner and not workloads.wants_pods(workload):
            # An owner keeps its old revisions at zero replicas. Only the last one would run again.
            made = workload["metadata"].get("creationTimestamp", "")
            if made >= self._last_revisions.get(owner, ("",))[0]:
                self._last_revisions[owner] = made, template["spec"]
            return
        self._add_template(title, template["spec"])
        if self.asleep:
            self._add_waking(kind, workload)
            return
        if not workloads.wants_pods(workload):
            return
        if extra := workloads.surge_pods(kind, workload):
            for key, amount in pods.pod_claim(template, self.policies.under_quota.defaults).items():
                self.surges[key] = max(self.surges.get(key, (ZERO, "")), (amount * extra, title))
        # An event lingers for an hour. A pod that was made since then shows that it no longer holds.
        at, message = self._failed_creates.get(workload["metadata"]["uid"], ("", ""))
        current = message if at >= self._newest_pod.get(title, "") else ""
        self._block(blocked.refused(kind, workload, current, self.policies.present))

    def finish(self) -> None:
        """Call once all objects are added. From here on, everything stands under its top owner."""
        if self.asleep and not self._is_waking_known:
            self.problem = self.problem or hibernation.USE_UNKNOWN
        self._add_awaited_claims()
        with_pods = {self._owners.get(title) for title in self._newest_pod}
        for owner, (_, spec) in self._last_revisions.items():
            if owner not in with_pods:
                self._add_template(owner, spec)
        by_title, self.consumers = self.consumers, {}
        for title, claim in by_title.items():
            top = self._top(title)
            self.consumers[top] = total([self.consumers[top], claim]) if top in self.consumers else claim
        idle, self.idle = self.idle, {}
        for title, claim in idle.items():
            self.idle[self._top(title)] = largest([self.idle.get(self._top(title), {}), claim])
        self.rejections = {replace(rejection, workload=self._top(rejection.workload)) for rejection in self.rejections}
        self.unlimited = set(map(self._top, self.unlimited))
        for (title, _), item in sorted(self._blocked.items()):
            preemption = _PREEMPTED if title in self._preempted else item.preemption
            self.blocked.append(replace(item, workload=self._top(title), preemption=preemption))

    def _top(self, title: str) -> str:
        for _ in range(_MAX_OWNERS):
            title = self._owners.get(title, title)
        return title

    def _add_waking(self, kind: Kind, workload: Document) -> None:
        claim = pods.pod_claim(workloads.template_of(kind, workload), self.policies.under_quota.defaults)
        self.needed = total([self.needed, scaled(claim, hibernation.pods_at_waking(kind, workload))])
        # An operator that notes one workload's replicas has noted them for all that it scaled down.
        self._is_waking_known |= hibernation.noted_replicas(workload) is not None

    def _add_awaited_claims(self) -> None:
        """The pod of an ephemeral volume is admitted at once, and then waits for a claim that a quota may refuse."""
        admitted: Amounts = {}
        for title, claim in self._awaited_claims.values():
            together = total([admitted, claim])
            if full := next((quota for quota in self.quotas if quota.exceeded_by(together)), None):
                self._blocked = {key: item for key, item in self._blocked.items() if key[0] != title or item.quota}
                self._block(Blocked(title, "quota", _NO_VOLUME, needs=claim, quota=full.name))
            else:
                admitted = together
        self.needed = total([self.needed, admitted])

    def _consume(self, title: str, claim: Amounts, needed: Amounts) -> None:
        self.consumers[title] = total([self.consumers.get(title, {}), claim])
        self.needed = total([self.needed, needed])

    def _block(self, new: Blocked | None) -> None:
        if new:
            same = self._blocked.get((new.workload, new.cause))
            self._blocked[new.workload, new.cause] = replace(new, pods=new.pods + same.pods) if same else new

    def _add_template(self, title: str, spec: Document) -> None:
        self._check(title, spec)
        if title not in self._newest_pod and self._could_start_today(title, spec):
            self.idle[title] = admit_pod(title, spec, self.policies.under_quota).claim

    def _check(self, title: str, spec: Document) -> None:
        present, under_quota = self.policies
        if present == under_quota and present.defaults.keys() >= set(COMPUTE_KEYS):
            return  # no move changes what is admitted here
        rejections = admit_pod(title, spec, under_quota).rejections
        if rejections and self._could_start_today(title, spec):
            self.rejections.update(rejections)

    def _could_start_today(self, title: str, spec: Document) -> bool:
        """What cannot is not a move's doing, and must not block an upgrade."""
        today = admit_pod(title, spec, self.policies.present)
        quotas = [replace(quota, used={}) for quota in self.quotas if quota.holds(today.scopes)]
        demanded = {key for quota in quotas for key in quota.hard}
        is_rejected = any(not rejection.is_missing_value or rejection.key in demanded for rejection in today.rejections)
        return not is_rejected and not any(quota.exceeded_by(today.claim) for quota in quotas)


def add_up(
    client: KubernetesClient, usages: Mapping[str, NamespaceUsage], *, scope: str | None, pool: PoolUsage | None
) -> None:
    """One list call per kind, however many namespaces there are."""

    def feed(kind: Kind, add: Callable[[NamespaceUsage, Document], None], **selectors: str) -> None:
        for raw in client.list(kind, scope, **selectors):
            if usage := usages.get(raw["metadata"]["namespace"]):
                with _noting_problem(usage, workloads.title(kind, raw)):
                    add(usage, raw)

    now = times.now()
    for pod in client.list(POD, scope):
        usage = usages.get(pod["metadata"]["namespace"])
        with _noting_problem(usage, workloads.title(POD, pod)):
            if pods.counts(pod, now):
                claim = pods.pod_claim(pod)
                if pool:
                    pool.add_pod(pod, claim)
                if usage:
                    usage.add_pod(pod, claim)
    if pool:
        pool.complete = True
    feed(CLAIM, NamespaceUsage.add_claim)
    with suppress(Rejected):  # events only explain, so an account that may not list them still has its guard
        feed(EVENT, NamespaceUsage.add_event, fields=FAILED_CREATES)
    for kind in WORKLOADS:
        feed(kind, partial(NamespaceUsage.add_workload, kind=kind))
    with suppress(Rejected):  # the first release's role has no right to them. `doctor` says so
        for kind in REPLICATORS:
            # A Deployment's are many, and say nothing that it does not.
            feed(kind, partial(NamespaceUsage.add_workload, kind=kind), labels="!pod-template-hash")
    for usage in usages.values():
        with _noting_problem(usage, "A workload"):
            usage.finish()


@contextmanager
def _noting_problem(usage: NamespaceUsage | None, title: str) -> Iterator[None]:
    """Tenants write these objects, and one tenant must not stop the pass."""
    try:
        yield
    except pods.MALFORMED as error:
        if usage:
            usage.problem = f"{title} states a value that cannot be read: {one_line(str(error))[:200]}."
