"""Judges a hand-made branch against the live cluster."""

from dataclasses import dataclass
from functools import partial

from gentian_console.access.actors import Actor
from gentian_console.access.decisions import require
from gentian_console.access.rights import READ_PLANS
from gentian_console.base.documents import Unreadable
from gentian_console.base.errors import BadInput
from gentian_console.base.messages import ChangeWarning
from gentian_console.clusters.context import ClusterContext
from gentian_console.external.forges.base import BRANCH_PREFIX
from gentian_console.external.gitops import branches, findings
from gentian_console.external.gitops.checkout import Checkout
from gentian_console.external.gitops.kustomize import RenderError
from tenants.changes.guard import guard
from tenants.changes.guard.verdict import NoCeilingPossible, Verdict, warnings_of
from tenants.files import folders
from tenants.manifest import TenantObject
from tenants.mirror import branch
from tenants.models import ChangeRequest, PullRequest

Tenants = dict[str, TenantObject | str]  # or why it cannot be read


@dataclass(frozen=True)
class TenantCheck:
    tenant: str
    verdict: Verdict | None = None
    problem: str = ""
    is_removed: bool = False

    @property
    def fits(self) -> bool:
        return self.is_removed or (self.verdict is not None and self.verdict.fits)


@dataclass(frozen=True)
class BranchCheck:
    commit: str
    tenants: list[TenantCheck]
    proposal: int | None  # the change, where the commit is the head of one of the console's own pull requests

    @property
    def warnings(self) -> list[ChangeWarning]:
        return warnings_of(check.verdict for check in self.tenants if check.verdict)


@dataclass(frozen=True)
class _Branch:
    commit: str
    proposal: int | None
    before: Tenants
    after: Tenants


def check_ref(actor: Actor, ref: str, *, cluster: ClusterContext) -> BranchCheck:
    """Judges each tenant that the branch has changed since it left the main one."""
    require(actor, READ_PLANS, cluster=cluster)
    found = branch.preview(cluster, partial(_read, cluster, ref))
    before, after = found.before, found.after
    changed = {name: tenant for name, tenant in after.items() if _comparable(tenant) != _comparable(before.get(name))}
    checks = [TenantCheck(name, is_removed=True) for name in before.keys() - after.keys()]
    checks += [TenantCheck(name, problem=cause) for name, cause in changed.items() if isinstance(cause, str)]
    checks += _judge(cluster, [tenant for tenant in changed.values() if isinstance(tenant, TenantObject)])
    return BranchCheck(found.commit, sorted(checks, key=lambda check: check.tenant), found.proposal)


def _read(cluster: ClusterContext, ref: str, checkout: Checkout) -> _Branch:
    commit = branches.fetch(checkout, ref)
    start = branches.fork_point(checkout, commit)
    proposal = _proposal_at(cluster, checkout, commit)
    at_start = branches.switched_to(checkout, start)
    old = folders.tenant_trees(at_start)
    at_head = branches.switched_to(checkout, commit)
    new = folders.tenant_trees(at_head, old, earlier=old.items())
    untouched = {name for name in new.keys() & old.keys() if _renders_as_in(at_start, at_head, name)}
    after = _rendered(at_head, sorted(new.keys() - untouched))
    before = _rendered(branches.switched_to(checkout, start), sorted(old.keys() - untouched))
    return _Branch(commit=commit, proposal=proposal, before=before, after=after)


def _renders_as_in(earlier: Checkout, checkout: Checkout, tenant: str) -> bool:
    """Whether every folder that it draws on is sure to be the same."""
    basis = folders.basis_of_render(checkout, tenant)
    return bool(basis) and basis == findings.basis_of(earlier, basis)


def _proposal_at(cluster: ClusterContext, checkout: Checkout, commit: str) -> int | None:
    """A branch's name proves nothing. It must be one on which the console sets the status, with nobody's edits."""
    followed = PullRequest.objects.filter(
        request__cluster=cluster.id, request__state__in=ChangeRequest.ON_ITS_WAY, is_current=True
    )
    if not followed:
        return None
    heads = branches.heads(checkout, f"{BRANCH_PREFIX}*")
    for pull in followed:
        if heads.get(pull.branch) == commit and branches.signature_of_branch(checkout, commit) in pull.signatures:
            return pull.request_id
    return None


def _rendered(checkout: Checkout, names: list[str]) -> Tenants:
    ahead, tenants = folders.render_ahead(checkout, names), Tenants()
    for name in names:
        try:
            tenant = TenantObject.read(folders.render_tenant(checkout, name, ahead))
            tenants[name] = tenant.problem or tenant
        except (Unreadable, RenderError, BadInput) as error:
            tenants[name] = str(error)
    return tenants


def _comparable(tenant: TenantObject | str | None) -> object:
    return tenant.raw if isinstance(tenant, TenantObject) else tenant


def _judge(cluster: ClusterContext, tenants: list[TenantObject]) -> list[TenantCheck]:
    """One that can have no ceiling is named, and the others are judged together."""
    ceilings = [(tenant, tenant.as_plan()) for tenant in tenants]
    try:
        return [TenantCheck(verdict.tenant, verdict) for verdict in guard.judge_all(cluster, ceilings)]
    except NoCeilingPossible as refusal:
        others = [tenant for tenant in tenants if tenant.name not in refusal.causes]
        return [*(TenantCheck(name, problem=cause) for name, cause in refusal.causes.items()), *_judge(cluster, others)]
