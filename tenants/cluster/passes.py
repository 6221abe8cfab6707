"""The passes that the schedule, a write and the commands set off. They take turns."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace

from django.conf import settings
from django.db import transaction

from gentian_console import times
from gentian_console.errors import Refusal
from gentian_console.gitops import deployments
from gentian_console.gitops.head import Head
from gentian_console.kube.cluster import ClusterError, NotServed, connect
from gentian_console.kube.kinds import TENANT
from gentian_console.locks import shared_lock
from gentian_console.modes import Mode, allows
from gentian_console.names import one_line
from tenants.capacity import outlook
from tenants.changes import seeding
from tenants.cluster import git_mirror, mirror, reconciler, snapshot
from tenants.cluster import sync as standalone
from tenants.cluster.snapshot import Snapshot
from tenants.history import release, samples
from tenants.history.recorder import OUTAGE
from tenants.models import MirrorState, Tenant, TenantFolder

PATIENCE = 300


def run(only: str | None = None) -> list[str]:
    """The whole pass, for one tenant or all. Returns what went wrong for single tenants and plans."""
    with _begin(only) as this:
        # What happened while nobody looked goes on record before the console changes anything.
        seen = this.observe()
        if this.apply_git():
            seen = replace(this.observe(surveyed=False), strays=seen.strays)
        this.enforce(seen)
    return this.problems


def sync() -> list[str]:
    with _begin() as this:
        if this.git_failure:
            raise this.git_failure
        if allows(Mode.STANDALONE):
            this.observe(surveyed=False)
            this.apply_git()
    return this.problems


def reconcile() -> list[str]:
    with _begin() as this:
        this.enforce(this.observe())
    return this.problems


def enforce_at_once(tenant: str) -> None:
    """Out of turn. Not after an outage, when what the quota has become must first go on record."""
    confirmed = Tenant.objects.named().filter(name=tenant, confirmed_at__gte=times.now() - OUTAGE).exclude(uid="")
    if not (allows(Mode.ENFORCE) and confirmed.exists()):
        return
    taken = snapshot.take(connect(), tenant, surveyed=False)
    # In standalone mode a changed Tenant may be a hand edit, which the pass puts back instead.
    if not allows(Mode.STANDALONE) or all(standalone.is_as_applied(s.tenant) for s in taken.sightings.values()):
        reconciler.enforce(connect(), taken)


def sample() -> int:
    with _begin() as this:
        # Pods are needed only to tell whether metrics cover them all.
        seen = this.observe(surveyed=settings.GENTIAN_METRICS)
        outlook.sample_pool(samples.slot_of(seen.taken_at))
        return samples.take(seen, this.rows)


@dataclass
class _Pass:
    only: str | None
    head: Head | None = None
    git_failure: Refusal | None = None
    rows: dict[str, Tenant] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)

    def observe(self, *, surveyed: bool = True) -> Snapshot:
        if self.head:
            git_mirror.store_cluster_catalog()
        whole = surveyed and not self.only
        try:
            taken = snapshot.take(connect(), self.only, surveyed=surveyed)
        except NotServed:
            if whole:  # a newcomer sees their namespaces before they install anything
                mirror.store_strays(snapshot.look_at_all(connect(), []))
            raise
        self.rows = mirror.store(taken)
        if whole:
            mirror.store_strays(taken.strays)
        release.finish_requested()
        return taken

    def apply_git(self) -> bool:
        if not (self.head and allows(Mode.STANDALONE)):
            return False
        synced = standalone.apply(connect(), self.head, self.only)
        self.problems += [f"{kind} {name}: {cause}" for (kind, name), cause in synced.problems.items()]
        of_tenants = {name: cause for (kind, name), cause in synced.problems.items() if kind == TENANT.name}
        self._store_problems(TenantFolder, "tenant__name", "sync_problem", of_tenants)
        return synced.changed

    def enforce(self, seen: Snapshot) -> None:
        cluster = connect()
        result = reconciler.enforce(cluster, seen) if allows(Mode.ENFORCE) else reconciler.Enforcement()
        if result.changed or not seen.surveyed:
            reconciler.await_catch_up(cluster, result.changed)
            seen = self.observe()
        self._store_problems(Tenant, "name", "enforce_problem", result.problems)
        refused = {name: each.refusal for name, each in seen.sightings.items() if each.refusal}
        self.problems += [f"Tenant {name}: {cause}" for name, cause in (result.problems | refused).items()]
        if allows(Mode.ENFORCE):
            for name, each in seen.sightings.items():
                event = self.rows[name].last_event
                reconciler.note_plan(cluster, each.tenant, event.to_plan if event else "")
                reconciler.retry_blocked(cluster, each)

    @transaction.atomic
    def _store_problems(
        self, model: type[Tenant | TenantFolder], name: str, column: str, problems: dict[str, str]
    ) -> None:
        rows = model._default_manager.filter(**({name: self.only} if self.only else {}))
        rows.exclude(**{column: ""}).update(**{column: ""})
        for tenant, cause in problems.items():
            rows.filter(**{name: tenant}).update(**{column: one_line(cause)})


@contextmanager
def _begin(only: str | None = None) -> Iterator[_Pass]:
    """Reads git first. If git is down, the cluster is still observed and enforced."""
    this = _Pass(only)
    with shared_lock("pass", PATIENCE), ExitStack() as stack:
        try:
            this.head = _read_git(stack, this.problems)
        except Refusal as failure:
            this.git_failure = failure
            this.problems.append(str(failure))
            _note(git_problem=str(failure))
        try:
            yield this
        except ClusterError as failure:
            _note(cluster_problem=str(failure))
            raise


def _read_git(stack: ExitStack, problems: list[str]) -> Head:
    head = stack.enter_context(deployments.read())
    try:
        seeded = seeding.seed_catalog(head)
    except Refusal as refusal:
        seeded = False
        problems.append(f"The first catalog was not committed. {refusal}")
    if seeded:
        stack.close()
        head = stack.enter_context(deployments.read())
    git_mirror.store(head)
    return head


@transaction.atomic
def _note(**problems: str) -> None:
    MirrorState.lock()
    MirrorState.objects.update(**problems)
