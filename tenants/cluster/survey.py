"""Adds up what namespaces run. Objects are reduced as they arrive, so memory does not grow with pods."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial

from django.conf import settings

from gentian_console.documents import Document, dig
from gentian_console.kube import admission, pods, workloads
from gentian_console.kube.admission import Rejection
from gentian_console.kube.cluster import Cluster
from gentian_console.kube.kinds import CLAIM, POD, WORKLOADS, Kind
from gentian_console.kube.quantity import ZERO, Amounts, QuantityError, total
from gentian_console.modes import Mode, allows
from plans.quotas import KEYS
from tenants.cluster.owned import LIMIT_RANGE_NAME, is_ours


def _nothing() -> Amounts:
    return dict.fromkeys(KEYS, ZERO)


@dataclass
class Survey:
    present_defaults: Amounts
    present_keys: frozenset[str]
    defaults: Amounts  # those that will serve under a compute quota
    claimed: Amounts = field(default_factory=_nothing)
    needed: Amounts = field(default_factory=_nothing)  # once every pod has restarted under those defaults
    rejections: set[Rejection] = field(default_factory=set)
    running: set[str] = field(default_factory=set)
    problem: str = ""

    @classmethod
    def begin(cls, tenant: str, limit_ranges: list[Document], keys: Iterable[str]) -> "Survey":
        # An enforcing console rewrites its own LimitRange from the settings.
        others = [each for each in limit_ranges if not (allows(Mode.ENFORCE) and _is_our_range(each, tenant))]
        defaults = admission.container_defaults(others) or settings.CONTAINER_DEFAULTS
        return cls(admission.container_defaults(limit_ranges), frozenset(keys), defaults)

    def add_pod(self, pod: Document, now: datetime) -> None:
        if not pods.counts(pod, now):
            return
        self.claimed = total([self.claimed, pods.pod_claim(pod)])
        self.needed = total([self.needed, pods.pod_claim(pod, self.defaults)])
        if pod["metadata"].get("deletionTimestamp"):
            return
        self._check(workloads.owner_title(pod), pod["spec"])
        if dig(pod, "status", "phase") == "Running":
            self.running.add(pod["metadata"]["name"])

    def add_claim(self, claim: Document) -> None:
        size = pods.volume_claim(claim)
        self.claimed, self.needed = total([self.claimed, size]), total([self.needed, size])

    def add_workload(self, workload: Document, kind: Kind) -> None:
        if workloads.wants_pods(kind, workload):
            self._check(workloads.title(kind, workload), workloads.template_of(kind, workload)["spec"])

    def _check(self, title: str, spec: Document) -> None:
        if rejected := set(admission.rejections(title, spec, self.defaults)):
            # What is rejected today is not the move's doing, and must not block an upgrade.
            today = admission.rejections(title, spec, self.present_defaults)
            self.rejections |= rejected - {r for r in today if r.default_limit or r.key in self.present_keys}


def _is_our_range(limit_range: Document, tenant: str) -> bool:
    return limit_range["metadata"]["name"] == LIMIT_RANGE_NAME and is_ours(limit_range, tenant)


def run(cluster: Cluster, surveys: Mapping[str, Survey], scope: str | None, now: datetime) -> None:
    """One list call per kind, however many namespaces there are."""

    def feed(kind: Kind, add: Callable[..., None]) -> None:
        for raw in cluster.list(kind, scope):
            if survey := surveys.get(raw["metadata"]["namespace"]):
                try:
                    add(survey, raw)
                except QuantityError as error:
                    survey.problem = f"{workloads.title(kind, raw)} states a value that cannot be read: {error}."

    feed(POD, partial(Survey.add_pod, now=now))
    feed(CLAIM, Survey.add_claim)
    for kind in WORKLOADS:
        feed(kind, partial(Survey.add_workload, kind=kind))
