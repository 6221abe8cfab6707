"""What pods and volume claims count against a quota, added up the way Kubernetes does."""

import math
from collections.abc import Iterator
from datetime import datetime
from decimal import Decimal
from functools import lru_cache

from gentian_console.base.documents import Document, dig
from gentian_console.base.names import one_line
from gentian_console.base.quantity import ZERO, Amounts, format_quantity, largest, parse, total
from gentian_console.base.resources import (
    CLAIMS_KEY,
    COMPUTE_KEYS,
    PODS,
    RESERVED_KEYS,
    STORAGE,
    STORAGE_CLASS,
    Source,
    resource_for,
)

# What reading an object of an unexpected shape can raise. QuantityError is a ValueError.
MALFORMED = (ValueError, TypeError, LookupError, AttributeError, ArithmeticError)


def stated(resources: Document | None) -> Amounts:
    """The CPU and memory of a `resources` block, under their quota keys."""
    return {key: amount for key, amount in stated_all(resources).items() if key in COMPUTE_KEYS}


def stated_all(resources: Document | None) -> Amounts:
    """With all else that a quota can count, such as GPUs."""
    if not resources:
        return {}
    return {
        _key(side, name): _in_thousandths(parse(value))
        for side in ("requests", "limits")
        for name, value in (resources.get(side) or {}).items()
        if value is not None and _is_counted(f"requests.{name}")
    }


@lru_cache(maxsize=1024)
def _key(side: str, name: str) -> str:
    """One text for all pods, and not one in memory for each."""
    return f"{side}.{name}"


@lru_cache(maxsize=4096)
def _in_thousandths(amount: Decimal) -> Decimal:
    """The API server rounds anything finer up."""
    return Decimal(math.ceil(amount * 1000)) / 1000


@lru_cache(maxsize=1024)
def _is_counted(key: str) -> bool:
    return resource_for(key).source is Source.PODS


def as_resources(amounts: Amounts) -> dict[str, dict[str, str]]:
    """The reverse of `stated`."""
    resources: dict[str, dict[str, str]] = {}
    for key, amount in amounts.items():
        side, name = key.split(".", 1)
        resources.setdefault(side, {})[name] = format_quantity(key, amount)
    return resources


def admitted(container: Document, defaults: Amounts) -> Amounts:
    """A container's values once admitted: a missing request is its own limit, and only then the default."""
    own = stated_all(container.get("resources"))
    return defaults | _as_requests(own) | own


def _as_requests(amounts: Amounts) -> Amounts:
    return {_key("requests", key.partition(".")[2]): amount for key, amount in amounts.items()}


def pod_level(spec: Document) -> Amounts:
    """The values of the pod as a whole. With any limit, a missing request is the containers', or else the limit.

    Kubernetes fills these in before a LimitRange has given the containers their defaults.
    """
    own = stated_all(spec.get("resources"))
    if not any(key.startswith("limits.") for key in own):
        return own
    requested = {key: amount for key, amount in containers_total(spec, {}).items() if key in RESERVED_KEYS}
    return _as_requests(own) | requested | own


def containers(spec: Document) -> Iterator[Document]:
    yield from spec.get("initContainers") or []
    yield from spec.get("containers") or []


def has_finished(pod: Document) -> bool:
    return dig(pod, "status", "phase") in ("Succeeded", "Failed")


def counts(pod: Document, now: datetime) -> bool:
    if has_finished(pod):
        return False
    deleted, grace = (pod["metadata"].get(key) for key in ("deletionTimestamp", "deletionGracePeriodSeconds"))
    return not deleted or grace is None or (now - datetime.fromisoformat(deleted)).total_seconds() <= grace


def pod_claim(pod: Document, defaults: Amounts | None = None) -> Amounts:
    """What one pod, or one pod template, claims while it counts."""
    spec = pod["spec"]
    amounts = containers_total(spec, defaults or {}, pod.get("status")) | pod_level(spec)
    claim = total([amounts, _overhead(spec, amounts), {PODS.key: Decimal(1)}])
    return {key: amount for key, amount in claim.items() if _is_counted(key)}  # no quota counts a GPU's limit


def containers_total(spec: Document, defaults: Amounts, status: Document | None = None) -> Amounts:
    """The most that the containers hold at any one time."""
    resized = _resized(status or {})

    def claim(container: Document) -> Amounts:
        asked = admitted(container, defaults)
        if not resized or container.get("name") not in resized:
            return asked
        allocated = resized[container["name"]]
        return allocated if _resize_is_infeasible(status) else largest([asked, allocated])

    def with_sidecars(amounts: Amounts) -> Amounts:
        """Only its own keys, so that a container costs no more than its size. `running` has the others."""
        return {key: amount + sidecars.get(key, ZERO) for key, amount in amounts.items()}

    sidecars: Amounts = {}
    starting = []
    for container in spec.get("initContainers") or []:
        if container.get("restartPolicy") == "Always":
            sidecars.update(with_sidecars(claim(container)))
        else:
            # An init container runs beside the sidecars that started before it.
            starting.append(with_sidecars(admitted(container, defaults)))
    running = total([sidecars, *map(claim, spec.get("containers") or [])])
    return largest([*starting, running]) if starting else running


def _overhead(spec: Document, amounts: Amounts) -> Amounts:
    if not spec.get("overhead"):
        return {}
    overhead = stated_all({"requests": spec["overhead"], "limits": spec["overhead"]})
    # No limit plus overhead is still no limit.
    return {key: amount for key, amount in overhead.items() if key.startswith("requests") or amounts.get(key)}


def _resized(status: Document) -> dict[str, Amounts]:
    """What the node holds for each container, which differs from the spec during a resize."""
    statuses = (status.get("containerStatuses") or []) + (status.get("initContainerStatuses") or [])
    return {
        container["name"]: largest(
            [stated_all(container["resources"]), stated_all({"requests": container.get("allocatedResources")})]
        )
        for container in statuses
        if container.get("resources") is not None
    }


def _resize_is_infeasible(status: Document | None) -> bool:
    return any(
        condition.get("type") == "PodResizePending" and condition.get("reason") == "Infeasible"
        for condition in dig(status, "conditions") or []
    )


def volume_claim(claim: Document) -> Amounts:
    asked = parse(dig(claim, "spec", "resources", "requests", "storage") or 0)
    allocated = parse(dig(claim, "status", "allocatedResources", "storage") or 0)
    amounts = {STORAGE.key: max(asked, allocated).to_integral_value("ROUND_UP"), CLAIMS_KEY: Decimal(1)}
    if name := storage_class(claim):
        amounts |= {f"{name}{STORAGE_CLASS}{key}": amount for key, amount in amounts.items()}
    return amounts


def storage_class(claim: Document) -> str:
    older = dig(claim, "metadata", "annotations", "volume.beta.kubernetes.io/storage-class")
    return one_line(str(older or dig(claim, "spec", "storageClassName") or ""))[:253]


def ephemeral_claims(spec: Document) -> dict[str, Document]:
    """The claims that are made for each pod, by the names of their volumes."""
    templates = {
        str(volume.get("name")): dig(volume, "ephemeral", "volumeClaimTemplate") for volume in spec.get("volumes") or []
    }
    return {name: template for name, template in templates.items() if template}
