"""What every write shares: the commit in a person's name, and what follows it."""

from django.conf import settings

from gentian_console.access.actors import Actor
from gentian_console.access.models import Decision
from gentian_console.access.rights import Action
from gentian_console.gitops.commits import Author, Authorization, Message
from gentian_console.gitops.head import Head
from gentian_console.modes import Mode, require_mode
from tenants.cluster import git_mirror


def require_writes() -> None:
    require_mode(Mode.COMMIT, "write to git")


def publish(head: Head, actor: Actor, action: Action, subject: str, *, forced: str = "") -> str:
    require_writes()
    relation = str(actor.relation_for(action))
    authorization = Authorization(actor.request_id, actor.subject, relation, settings.GENTIAN_CLUSTER, actor.via)
    commit = head.publish(Message(subject, Author(actor.name, actor.email), authorization, actor.reason, forced))
    git_mirror.store(head)  # so that the caller's next read shows their write
    return commit


def note_commit(entry: Decision, commit: str) -> None:
    entry.commit = commit
    entry.outcome = Decision.Outcome.DONE if commit else Decision.Outcome.UNCHANGED
