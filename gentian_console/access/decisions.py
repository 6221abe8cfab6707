"""Checks what an actor may do, and logs every refusal and every write."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.conf import settings
from django.db.models import QuerySet

from gentian_console.access.actors import Actor
from gentian_console.access.models import Decision
from gentian_console.access.rights import READ_CLUSTER, Action, Relation
from gentian_console.errors import Forbidden, Refusal, Unavailable
from gentian_console.names import one_line


def require(actor: Actor, action: Action, tenant: str = "") -> None:
    if actor.may(action, tenant):
        return
    # The same words whether or not the tenant exists.
    place = "this tenant" if Relation.CAN_VIEW in action.relations else f"cluster {settings.GENTIAN_CLUSTER}"
    refusal = Forbidden(f"This needs {' or '.join(action.relations)} on {place}, which you do not hold.")
    if actor.via and action.scope not in actor.scopes:
        lacks = f"This needs a token with scope {action.scope}." if action.scope else "Only a person may do this."
        refusal = Forbidden(f"{lacks} {actor.via} is a component with {' and '.join(sorted(actor.scopes))}.")
    log_refusal(actor, action, refusal, tenant=tenant)
    raise refusal


@contextmanager
def decided(actor: Actor, action: Action, *, tenant: str = "", target: str = "") -> Iterator[Decision]:
    """Authorizes a write and logs how it ended. Use it outside any transaction, so that refusals stay."""
    require(actor, action, tenant)
    entry = _entry(actor, action, tenant, target)
    try:
        yield entry
    except Refusal as refusal:
        log_refusal(actor, action, refusal, tenant=tenant, target=target)
        raise
    entry.why = one_line(entry.why)
    entry.save()


def _entry(actor: Actor, action: Action, tenant: str, target: str) -> Decision:
    return Decision(
        request_id=actor.request_id,
        actor=actor.handle,
        via=actor.via,
        action=action.name,
        tenant=one_line(tenant)[:253],
        target=one_line(target)[:253],
        outcome=Decision.Outcome.DONE,
        why=actor.reason,
    )


def log_refusal(actor: Actor, action: Action, refusal: Refusal, *, tenant: str = "", target: str = "") -> None:
    entry = _entry(actor, action, tenant, target)
    entry.outcome = Decision.Outcome.FAILED if isinstance(refusal, Unavailable) else Decision.Outcome.REFUSED
    entry.code = refusal.code
    entry.why = one_line(str(refusal))
    entry.shortfalls = refusal.details().get("shortfalls", [])
    entry.save()


def read_log(actor: Actor, /, **filters: str) -> QuerySet[Decision]:
    """Newest first."""
    require(actor, READ_CLUSTER)
    return Decision.objects.filter(**{key: value for key, value in filters.items() if value}).order_by("-pk")
