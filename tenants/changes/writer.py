"""Released names. The code is in publisher.py."""

from gentian_console.access.actors import Actor
from gentian_console.access.rights import Action
from gentian_console.clusters.context import ClusterContext, default_cluster
from gentian_console.gitops.checkout import Checkout
from tenants.changes import publisher
from tenants.models import ChangeRequest


def publish(
    head: Checkout,
    actor: Actor,
    action: Action,
    subject: str,
    *,
    forced: str = "",
    cluster: ClusterContext | None = None,
) -> str:
    cluster = cluster or default_cluster()
    request = ChangeRequest.objects.create(
        cluster_id=cluster.id, kind=action.name, parameters="{}", request_id=actor.request_id, actor=actor.handle
    )
    message = publisher.message_for(actor, action, cluster, subject=subject, forced=forced)
    return publisher.push(cluster, head, message, request=request, entry=None)
