"""Adds up what namespaces run. Objects are reduced as they arrive, so memory does not grow with pods."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from datetime import timedelta
from decimal import Decimal
from functools import partial

from gentian_console.base import times
from gentian_console.base.documents import Document, dig
from gentian_console.base.names import one_line
from gentian_console.base.quantity import ZERO, Amounts, total
from gentian_console.base.resources import PLAN_KEYS
from gentian_console.external.kube import devices, pod_shapes, pods, workloads
from gentian_console.external.kube.client import KubernetesClient, NotServed, Rejected
from gentian_console.external.kube.kinds import (
    CLAIM,
    EVENT,
    POD,
    REPLICA_SET,
    REPLICATORS,
    RESOURCE_CLAIM,
    RESOURCE_CLAIM_TEMPLATE,
    WORKLOADS,
    Kind,
)
from gentian_console.external.kube.metrics import ContainerMemory
from gentian_console.external.kube.pod_shapes import Shape, shape_of
from gentian_console.external.kube.quota import Scopes, volume_scopes
from tenants.observation import blocked, hibernation
from tenants.observation.blocked import Blocked
from tenants.observation.controllers import Controller, Growth
from tenants.observation.next_pods import NextPods
from tenants.observation.policies import Policies
from tenants.observation.pool import PoolUsage

MAX_MESSAGE_LENGTH = 2000
FAILED_CREATES = "reason=FailedCreate"
NOT_OF_DEPLOYMENTS = "!pod-template-hash"  # a Deployment's ReplicaSets are many, and say nothing that it does not
_FUTURE_MARGIN = timedelta(minutes=5)
_LONGEST_BACK_OFF = timedelta(minutes=20)  # an operator that has been silent for longer no longer tries
_READ_KINDS = {kind.name for kind in (*WORKLOADS, *REPLICATORS)}
_MAX_OWNERS = 4  # in a chain. Owners can form a circle
_MAX_FINISHED_ALIKE = 20  # that are named. A batch system can leave thousands
_MEBIBYTE = 1024**2
_PREEMPTED = "Its last pod was preempted by one of higher priority."
_NO_VOLUME = "Its pod waits for the claim of an ephemeral volume, for which the quota has no room."
_NO_DEVICES = "Its pod waits for a ResourceClaim, for which the quota has no room."


def _nothing() -> Amounts:
    return dict.fromkeys(PLAN_KEYS, ZERO)


def _in_whole_mebibytes(amount: Decimal | None) -> int | None:
    return None if amount is None else max(math.ceil(amount / _MEBIBYTE), 1) * _MEBIBYTE


@dataclass
class NamespaceUsage:
    """One namespace. Workloads are keyed by their titles, such as Deployment/web."""

    policies: Policies
    memory: ContainerMemory = field(default_factory=dict)
    asleep: bool = False  # then `needed` holds what it will wake to
    needed: Amounts = field(default_factory=_nothing)  # once all pods are there, with the usual defaults
    next_pods: NextPods = field(init=False)
    freeing: Amounts = field(default_factory=dict)  # what terminating pods hold
    consumers: dict[str, Amounts] = field(default_factory=dict)
    surges: dict[str, tuple[Decimal, str]] = field(default_factory=dict)  # per key, the largest rolling update
    blocked: list[Blocked] = field(default_factory=list)
    running: set[str] = field(default_factory=set)
    awaited_devices: list[tuple[str, list[str]]] = field(default_factory=list)  # a pod's owner, and claim templates
    problem: str = ""
    _controllers: dict[str, Controller] = field(default_factory=lambda: defaultdict(Controller))
    _finished: dict[str, Shape] = field(default_factory=dict)
    _volumes: Amounts = field(default_factory=dict)
    _claim_names: set[str] = field(default_factory=set)
    _owners: dict[str, str] = field(default_factory=dict)
    _awaited_claims: dict[str, tuple[str, Document]] = field(default_factory=dict)  # of ephemeral volumes, by title
    _device_templates: dict[str, Amounts] = field(default_factory=dict)
    _last_revisions: dict[str, tuple[str, Shape]] = field(default_factory=dict)  # by owner: when made, and its pod
    _blocked: dict[tuple[str, str], Blocked] = field(default_factory=dict)
    _newest_pod: dict[str, str] = field(default_factory=dict)
    _failed_creates: dict[str, tuple[str, str]] = field(default_factory=dict)  # by the workload's uid
    _operators: dict[str, str] = field(default_factory=dict)  # by uid: titles of other kinds that have failed lately
    _preempted: set[str] = field(default_factory=set)
    _is_waking_known: bool = False

    def __post_init__(self) -> None:
        self.next_pods = NextPods(self.policies, [], {})

    @property
    def claimed(self) -> Amounts:
        return total([_nothing(), *self.consumers.values()])

    def add_pod(self, pod: Document, claim: Amounts) -> None:
        title, metadata = workloads.owner_title(pod), pod["metadata"]
        self._consume(title, claim)
        controller = self._controllers[title]
        controller.claimed = total([controller.claimed, claim])
        self._newest_pod[title] = max(self._newest_pod.get(title, ""), metadata.get("creationTimestamp", ""))
        if blocked.was_preempted(pod):
            self._preempted.add(title)
        if metadata.get("deletionTimestamp"):
            self.freeing = total([self.freeing, claim])
            return
        spec = pod_shapes.as_written(pod)
        controller.pods[shape_of(spec)] += 1
        if dig(pod, "status", "phase") == "Running":
            self.running.add(metadata["name"])
            for container in pod_shapes.without_memory_limit(spec) if self.memory else []:
                controller.memory.append(_in_whole_mebibytes(self.memory.get((metadata["name"], container["name"]))))
        for volume, template in pods.ephemeral_claims(pod["spec"]).items():
            self._awaited_claims[f"{CLAIM.name}/{metadata['name']}-{volume}"] = title, template
        if templates := devices.awaited_templates(pod):
            self.awaited_devices.append((title, templates))
        self._block(blocked.waiting(pod, claim))

    def add_finished_pod(self, pod: Document) -> None:
        """It claims nothing, and shows what its next run will ask for."""
        if not pod["metadata"].get("deletionTimestamp"):
            self._finished[workloads.owner_title(pod)] = shape_of(pod_shapes.as_written(pod))

    def add_claim(self, claim: Document) -> None:
        title, size = workloads.title(CLAIM, claim), pods.volume_claim(claim)
        if title in self._awaited_claims:
            self._owners[title], _ = self._awaited_claims.pop(title)
        elif owner := workloads.controller_title(claim):
            self._owners[title] = owner
        self._consume(title, size)
        self._volumes = total([self._volumes, size])
        self._claim_names.add(claim["metadata"]["name"])

    def add_devices(self, claim: Document, names: Mapping[str, str]) -> None:
        if not devices.is_counted_with_its_pod(claim):
            amounts = devices.by_extended_name(devices.by_class(claim["spec"]), names)
            self._consume(workloads.title(RESOURCE_CLAIM, claim), amounts)
            self._volumes = total([self._volumes, amounts])  # like a volume, it does not depend on a plan

    def add_device_template(self, template: Document, names: Mapping[str, str] | None) -> None:
        """With no `names`, Kubernetes counts devices by their class alone."""
        asked = devices.by_class(dig(template, "spec", "spec"))
        by_name = {} if names is None else devices.by_extended_name(asked, names)
        self._device_templates[template["metadata"]["name"]] = asked | by_name

    def add_event(self, event: Document) -> None:
        at = event.get("lastTimestamp") or ""
        # One from the future would hide every true one after it.
        if event.get("reason") == "FailedCreate" and at <= times.rfc3339(times.now() + _FUTURE_MARGIN):
            uid = dig(event, "involvedObject", "uid")
            latest = (at, event.get("message", "")[:MAX_MESSAGE_LENGTH])
            self._failed_creates[uid] = max(self._failed_creates.get(uid, latest), latest)
            kind, name = (dig(event, "involvedObject", part) for part in ("kind", "name"))
            if kind not in _READ_KINDS and at >= times.rfc3339(times.now() - _LONGEST_BACK_OFF):
                self._operators[uid] = one_line(f"{kind}/{name}"[:320])

    def add_workload(self, workload: Document, kind: Kind) -> None:
        title, owner = workloads.title(kind, workload), workloads.controller_title(workload)
        if owner:
            self._owners[title] = owner
        if workload["metadata"].get("deletionTimestamp") or (kind == REPLICA_SET and owner.startswith("Deployment/")):
            return
        template = workloads.template_of(kind, workload)
        shape = shape_of(self.policies.facts.completed_pod(template["spec"]))
        claim = pod_shapes.claim_of(shape, self.policies.usual.defaults)
        if workloads.has_finished(kind, workload):
            self._finished.setdefault(title, shape)
            return
        if kind in REPLICATORS and owner and not workloads.wants_pods(workload):
            # An owner keeps its old revisions at zero replicas. Only the last one would run again.
            made = workload["metadata"].get("creationTimestamp", "")
            if made >= self._last_revisions.get(owner, ("",))[0]:
                self._last_revisions[owner] = made, shape
            return
        controller = self._controllers[title]
        controller.template = shape
        controller.run_size = workloads.run_size(kind, workload)
        if self.asleep:
            controller.waking = hibernation.pods_at_waking(kind, workload)
            # An operator that notes one workload's replicas has noted them for all that it scaled down.
            self._is_waking_known |= hibernation.noted_replicas(workload) is not None
            return
        controller.wanted = workloads.wanted_pods(kind, workload)
        controller.claim_templates = workloads.claim_templates(workload)
        controller.first_ordinal = dig(workload, "spec", "ordinals", "start") or 0
        if not workloads.wants_pods(workload):
            return
        if extra := workloads.surge_pods(kind, workload):
            for key, amount in claim.items():
                self.surges[key] = max(self.surges.get(key, (ZERO, "")), (amount * extra, title))
        # An event lingers for an hour. A pod that was made since then shows that it no longer holds.
        at, message = self._failed_creates.get(workload["metadata"]["uid"], ("", ""))
        current = message if at >= max(self._newest_pod.get(title, ""), blocked.last_job_at(workload)) else ""
        policy = self.policies.present
        no_revision = blocked.refused_revision(kind, workload, self.policies.quotas, policy)
        self._block(no_revision or blocked.refused(kind, workload, current, policy))

    def finish(self) -> None:
        """Call once all objects are added. From here on, everything stands under its top owner."""
        if self.asleep and not self._is_waking_known:
            self.problem = self.problem or hibernation.USE_UNKNOWN
        self._add_awaited_claims()
        for uid, title in self._operators.items():
            at, message = self._failed_creates[uid]
            if at > self._newest_pod.get(title, ""):
                self._block(blocked.refused_to_operator(title, message))
        with_pods = {self._owners.get(title) for title in self._newest_pod}
        for owner, (_, shape) in self._last_revisions.items():
            if owner not in with_pods:
                self._controllers[owner].template = shape
        self._add_next_pods()
        by_title, self.consumers = self.consumers, {}
        for title, claim in by_title.items():
            top = self._top(title)
            self.consumers[top] = total([self.consumers[top], claim]) if top in self.consumers else claim
        for (title, _), item in sorted(self._blocked.items()):
            preemption = _PREEMPTED if title in self._preempted else item.preemption
            self.blocked.append(replace(item, workload=self._top(title), preemption=preemption))

    def _top(self, title: str) -> str:
        for _ in range(_MAX_OWNERS):
            title = self._owners.get(title, title)
        return title

    def _add_next_pods(self) -> None:
        growth = Growth(self.policies, self._claim_names)
        controllers = [*sorted(self._controllers.items()), *self._finished_runs()]
        upcoming = [growth.workload_of(self._top(title), controller) for title, controller in controllers]
        for (title, controller), workload in zip(controllers, upcoming, strict=True):
            refused = self._blocked.get((title, "quota"))
            if refused and refused.controller:
                more_pods, more_volumes = growth.beyond(controller, workload)
                self._blocked[title, "quota"] = replace(
                    refused, template=controller.template, more_pods=more_pods, more_volumes=more_volumes
                )
        self.next_pods = NextPods.of(self.policies, upcoming, total([self._volumes, growth.volumes]))
        self.needed = total([_nothing(), self.next_pods.needed(self.policies.usual)])

    def _finished_runs(self) -> Iterator[tuple[str, Controller]]:
        """Where no template says what the next run will be, the last one does."""
        with_template = {self._top(title) for title, controller in self._controllers.items() if controller.template}
        alike: Counter[Shape] = Counter()
        for title, shape in sorted(self._finished.items()):
            if self._top(title) not in with_template and alike[shape] < _MAX_FINISHED_ALIKE:
                alike[shape] += 1
                yield title, Controller(template=shape)

    def _add_awaited_claims(self) -> None:
        """A pod is admitted at once. It then waits for claims of volumes and devices, which a quota may refuse."""
        admitted: Amounts = {}
        for title, claim, scopes, message in self._awaited():
            quotas = [quota for quota in self.policies.quotas if quota.holds(scopes)]
            together = total([admitted, claim])
            if full := next((quota for quota in quotas if quota.exceeded_by(together)), None):
                self._blocked = {key: item for key, item in self._blocked.items() if key[0] != title or item.quota}
                self._block(Blocked(title, "quota", message, needs=claim, quota=full.name))
            else:
                admitted = together
        self._volumes = total([self._volumes, admitted])

    def _awaited(self) -> Iterator[tuple[str, Amounts, Scopes, str]]:
        """The pod's owner, what the claim counts, its scopes, and the words for its refusal."""
        for title, template in self._awaited_claims.values():
            claim = pods.volume_claim(self.policies.facts.completed_claim(template))
            yield title, claim, volume_scopes(template), _NO_VOLUME
        for title, names in self.awaited_devices:
            yield title, total(self._device_templates.get(name, {}) for name in names), {}, _NO_DEVICES

    def _consume(self, title: str, claim: Amounts) -> None:
        self.consumers[title] = total([self.consumers.get(title, {}), claim])

    def _block(self, new: Blocked | None) -> None:
        if new:
            same = self._blocked.get((new.workload, new.cause))
            self._blocked[new.workload, new.cause] = replace(new, pods=new.pods + same.pods) if same else new


def add_up(
    client: KubernetesClient, usages: Mapping[str, NamespaceUsage], *, scope: str | None, pool: PoolUsage | None
) -> None:
    """One list call per kind, however many namespaces there are."""

    def feed(kind: Kind, add: Callable[[NamespaceUsage, Document], None], **selectors: str) -> None:
        for raw in client.list(kind, scope, **selectors):
            if usage := usages.get(raw["metadata"]["namespace"]):
                with _noting_problem(usage, workloads.title(kind, raw)):
                    add(usage, raw)

    _add_pods(client, usages, scope=scope, pool=pool)
    feed(CLAIM, NamespaceUsage.add_claim)
    with suppress(Rejected, NotServed):  # an earlier release's role has no right to them. `doctor` says so
        names = None
        if any(usage.policies.kubernetes_minor >= devices.EXTENDED_NAMES_SINCE for usage in usages.values()):
            names = devices.extended_names(client)
            feed(RESOURCE_CLAIM, partial(NamespaceUsage.add_devices, names=names))
        if any(usage.awaited_devices for usage in usages.values()):
            feed(RESOURCE_CLAIM_TEMPLATE, partial(NamespaceUsage.add_device_template, names=names))
    with suppress(Rejected):  # events only explain, so an account that may not list them still has its guard
        feed(EVENT, NamespaceUsage.add_event, fields=FAILED_CREATES)
    for kind in WORKLOADS:
        feed(kind, partial(NamespaceUsage.add_workload, kind=kind))
    with suppress(Rejected):  # the first release's role has no right to them. `doctor` says so
        for kind in REPLICATORS:
            feed(kind, partial(NamespaceUsage.add_workload, kind=kind), labels=NOT_OF_DEPLOYMENTS)
    for usage in usages.values():
        with _noting_problem(usage, "A workload"):
            usage.finish()


def _add_pods(
    client: KubernetesClient, usages: Mapping[str, NamespaceUsage], *, scope: str | None, pool: PoolUsage | None
) -> None:
    now = times.now()
    for pod in client.list(POD, scope):
        usage = usages.get(pod["metadata"]["namespace"])
        if not (usage or pool):
            continue
        with _noting_problem(usage, workloads.title(POD, pod)):
            if pods.counts(pod, now):
                claim = pods.pod_claim(pod)
                if pool:
                    pool.add_pod(pod, claim)
                if usage:
                    usage.add_pod(pod, claim)
            elif usage and pods.has_finished(pod):
                usage.add_finished_pod(pod)
    if pool:
        pool.complete = True


@contextmanager
def _noting_problem(usage: NamespaceUsage | None, title: str) -> Iterator[None]:
    """Tenants write these objects, and one tenant must not stop the pass."""
    try:
        yield
    except pods.MALFORMED as error:
        if usage:
            usage.problem = f"{title} states a value that cannot be read: {one_line(str(error))[:200]}."
