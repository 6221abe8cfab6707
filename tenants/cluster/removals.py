"""What has gone from git: which tenants the standalone sync must hold, and what is left behind in the cluster."""

from collections.abc import Collection
from contextlib import suppress

from gentian_console import times
from gentian_console.access.models import Decision
from gentian_console.access.rights import REMOVE_TENANT
from gentian_console.clusters.context import ClusterContext, Mode
from gentian_console.documents import Unreadable
from gentian_console.gitops.checkout import Checkout
from gentian_console.kube.kinds import TENANT
from tenants.files import folders
from tenants.models import Applied, Change, Namespace, Tenant, TenantQuerySet
from tenants.observation.owned import QUOTA_NAME
from tenants.observation.snapshot import Snapshot
from tenants.timing import STUCK

MAX_REMOVED_BY_HAND = 3  # between two passes


def held(cluster: ClusterContext, checkout: Checkout) -> dict[str, str]:
    """The tenants that git no longer has and that must stay, each with the reason."""
    applied = dict(Applied.objects.of(cluster).filter(kind=TENANT.name).values_list("name", "commit"))
    removed = [name for name in applied if folders.is_removed(checkout, name)]
    by_hand = [name for name in removed if not _removed_by_console(cluster, name)]
    if not by_hand:
        return {}
    descends = {commit: checkout.descends_from(commit) for commit in {applied[name] for name in by_hand}}
    other_folders = checkout.entries(checkout.layout.tenants_folder).keys() - applied.keys()
    # Putting some of them back must not release the rest.
    reasons = dict(Tenant.objects.of(cluster).named().filter(name__in=by_hand).values_list("name", "removal_held"))
    for name in by_hand:
        if reasons.get(name):
            continue
        if name in cluster.settings.GENTIAN_PROTECTED_TENANTS:
            reasons[name] = "It was removed from git, and GENTIAN_PROTECTED_TENANTS names it."
        elif len(removed) == len(applied):
            reasons[name] = "Every tenant was removed from git, and not through the console."
        elif len(by_hand) > MAX_REMOVED_BY_HAND:
            reasons[name] = f"{len(by_hand)} tenants were removed from git at once, and not through the console."
        elif not descends[applied[name]]:
            reasons[name] = "The branch lacks the tenant, and does not contain the commit that last had it."
        elif folder := _moved_to(checkout, name, other_folders):
            reasons[name] = f"The tenant's files are now in {folder}, and a folder must have its tenant's name."
    return {name: reason for name, reason in reasons.items() if reason}


def left_behind(cluster: ClusterContext, rows: TenantQuerySet) -> dict[str, str]:
    """Argo CD keeps a Tenant when its Application goes, so that deleting an ApplicationSet deletes none."""
    if cluster.allows(Mode.STANDALONE):
        return {}
    changes = Change.objects.of(cluster).filter(kind=Change.Kind.TENANT, removes=True)
    still_there = rows.named().filter(in_cluster=True, folder=None).values("name")
    last_removed = dict(changes.filter(name__in=still_there).order_by("pk").values_list("name", "seen_at"))
    return {
        name: "It was removed from git, but the cluster still has it, so it is still billed. "
        f"The platform team can end that with: kubectl delete tenant {name}"
        for name, seen_at in last_removed.items()
        if times.now() - seen_at > STUCK
    }


def quotas_in_former_namespaces(cluster: ClusterContext, snapshot: Snapshot) -> dict[str, str]:
    """Deleting one would leave whatever still runs there with no limit at all."""
    labelled = Namespace.objects.of(cluster).exclude(labelled_for="").values_list("name", "labelled_for", "quotas")
    problems = {}
    for namespace, holder, quotas in labelled:
        seen = snapshot.observations.get(holder)
        has_moved = seen and seen.tenant.namespace != namespace
        if has_moved and any(quota["name"] == QUOTA_NAME for quota in quotas):
            problems[holder] = f"Its former namespace {namespace} still has a {QUOTA_NAME}, which no plan pays for."
    return problems


def _removed_by_console(cluster: ClusterContext, name: str) -> bool:
    latest = Change.objects.of(cluster).filter(kind=Change.Kind.TENANT, name=name).order_by("-pk").values("commit")[:1]
    return Decision.objects.of(cluster).filter(action=REMOVE_TENANT.name, tenant=name, commit__in=latest).exists()


def _moved_to(checkout: Checkout, name: str, others: Collection[str]) -> str:
    for folder in map(checkout.layout.tenant_folder, sorted(others)):
        with suppress(Unreadable):
            if folders.find_file(checkout, name, folder):
                return folder
    return ""
