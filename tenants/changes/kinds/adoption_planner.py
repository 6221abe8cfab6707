"""Reads git and the live cluster once, and gives a row for each namespace to adopt."""

from collections import defaultdict
from dataclasses import dataclass, field, replace
from difflib import get_close_matches

from gentian_console.base import progress
from gentian_console.base.errors import BadInput, Refusal
from gentian_console.base.messages import Sentence, with_full_stop
from gentian_console.base.names import join_names, name_from
from gentian_console.clusters.context import ClusterContext
from gentian_console.external.gitops.checkout import Checkout
from gentian_console.external.kube import selectors
from gentian_console.external.kube.kinds import NAMESPACE, TENANT
from plans.catalog.plan import Plan
from plans.catalog.sale import check_on_sale
from tenants.capacity.advice import DAYS
from tenants.changes.guard import guard
from tenants.changes.kinds import adding, adoption_rows, ladder
from tenants.changes.kinds.adoption_rows import AdoptionRow
from tenants.files import folders
from tenants.history.samples import namespace_samples
from tenants.history.samples.namespace_samples import Peak
from tenants.manifest import MAX_NAME_LENGTH, SELECTOR_ANNOTATION, TenantObject
from tenants.models import Tenant
from tenants.observation import namespaces, snapshot
from tenants.observation.claims import Claims
from tenants.observation.observations import TeamObservation, TenantObservation
from tenants.observation.owned import is_ours
from tenants.observation.standing import Records
from tenants.state import payers

MAX_TENANTS = 500


@dataclass(frozen=True)
class AdoptionRequest:
    namespaces: list[str] = field(default_factory=list)
    selector: str = ""
    plans: dict[str, str] = field(default_factory=dict)  # by namespace. Any other gets the lowest that holds its peak
    take_over_quotas: bool = False
    billing_account_label: str = ""
    same_customer: bool = False  # a namespace that was a tenant's before goes back to that customer
    group_by: str = ""  # a label or an annotation. Each of its values becomes one tenant, and `plans` is by value
    leave_out: list[str] = field(default_factory=list)  # of those values
    only_fitting: bool = False  # what stands in the way is passed over


def _with_selectors(cluster: ClusterContext, checkout: Checkout, in_cluster: list[TenantObject]) -> list[TenantObject]:
    """With those that git has, and the cluster has yet to get."""
    tenants = {tenant.name: tenant for tenant in Records(cluster).claimants(in_cluster) if tenant.selector}
    for name, wanted in folders.wanted_by_tenant(checkout).items():
        if wanted.selector:
            tenants[name] = TenantObject.read(TENANT.manifest(name, annotations={SELECTOR_ANNOTATION: wanted.selector}))
    return list(tenants.values())


def _left_out(row: AdoptionRow) -> list[AdoptionRow]:
    opening = f"The team {row.tenant} is left out: " if row.team else "It is left out: "
    reason = Sentence(opening, with_full_stop(row.objection))
    return [AdoptionRow(namespace, blocked=reason, is_left_out=True) for namespace in row.namespaces]


class AdoptionPlanner:
    def __init__(self, request: AdoptionRequest, cluster: ClusterContext, checkout: Checkout) -> None:
        self.request = request
        self.cluster = cluster
        self.catalog = adding.catalog_for_new_tenants(cluster, checkout)
        self.accepted = ladder.last_accepted(cluster, self.catalog)
        existing = {raw["metadata"]["name"]: raw for raw in cluster.client.list(NAMESPACE)}
        self.labels = {name: selectors.fields_of(raw) for name, raw in existing.items()}
        in_cluster = snapshot.all_tenants(cluster.client)
        self.side_namespaces = namespaces.side_namespaces(existing, [tenant.name for tenant in in_cluster])
        self.in_git = folders.tenants_by_namespace(checkout)
        self.in_cluster = {tenant.namespace: tenant.name for tenant in in_cluster}
        named = [] if request.group_by else request.namespaces
        observations = snapshot.observe_for_adoption(cluster, in_cluster, only=named)
        self.unassigned = {seen.tenant.namespace: seen for seen in observations if not seen.tenant.name}
        teams = [seen for seen in observations if isinstance(seen, TeamObservation)]
        members = {part.tenant.namespace: team.tenant.name for team in teams for part in team.parts}
        self.holders = members | self.in_git
        self.namespaces_of = defaultdict(list)
        for namespace, tenant in self.holders.items():
            self.namespaces_of[tenant].append(namespace)
        claims = Claims(_with_selectors(cluster, checkout, in_cluster))
        self.wanted_by = {name: claims.all_of(existing[name]) for name in self.unassigned.keys() & existing.keys()}
        self.spellings = defaultdict(set)  # of each account's name
        for value in map(self._label_value, self.labels):
            self.spellings[name_from(value)].add(value)
        known = list(Tenant.objects.of(cluster).named().only("name", "display_name", "namespace", "release_requested"))
        self.display_names = {tenant.name: tenant.display_name for tenant in known if not tenant.release_requested}
        account_of = payers.accounts_now(cluster)
        self.accounts = {tenant.name: account_of[tenant.pk].name for tenant in known if tenant.pk in account_of}
        self.ever_assigned = set(
            Tenant.objects.of(cluster).named().exclude(memberships=None).values_list("name", flat=True)
        )
        self.live_names = {*checkout.entries(checkout.layout.tenants_folder), *(tenant.name for tenant in in_cluster)}
        self.taken_names = self.live_names | {tenant.name for tenant in known}
        self.former = {tenant.namespace: tenant.name for tenant in known if not tenant.release_requested}

    def rows(self) -> tuple[list[AdoptionRow], list[AdoptionRow]]:
        """Those to adopt, and those that are passed over."""
        rows, skipped = self._sort_out()
        if len(rows) > MAX_TENANTS:
            raise BadInput("namespaces", f"at most {MAX_TENANTS} can be adopted at once, and these are {len(rows)}")
        rows = self._judged(sorted(rows, key=lambda row: row.title))
        fitting = [row for row in rows if row.fits]
        if self.request.only_fitting and 0 < len(fitting) < len(rows):
            skipped += [each for row in rows if not row.fits for each in _left_out(row)]
            rows = self._judged(fitting)  # the pool need not hold the others
        return rows, sorted(skipped, key=lambda row: row.namespace)

    def _sort_out(self) -> tuple[list[AdoptionRow], list[AdoptionRow]]:
        rows, skipped = [], []
        peaks = namespace_samples.peaks_of(self.cluster, DAYS)
        # Those that can have their own name choose first.
        chosen = sorted(self._chosen(), key=lambda name: name != adoption_rows.free_name(name, self.taken_names))
        for namespace in progress.counting("Looking at the namespaces", chosen):
            if tenant := self.holders.get(namespace):
                skipped.append(self._adopted_before(namespace, tenant))
            elif self._is_free(namespace):
                rows.append(self._row(self.unassigned[namespace], peaks.get(namespace)))
            elif self.request.selector:
                skipped.append(AdoptionRow(namespace, blocked=self._why_not(namespace)))
            else:  # it was asked for by name, so it stops the adoption
                rows.append(AdoptionRow(namespace, blocked=self._why_not(namespace)))
        return rows, skipped

    def _is_free(self, namespace: str) -> bool:
        return namespace in self.unassigned and not (namespace in self.holders or self.wanted_by.get(namespace))

    def _chosen(self) -> list[str]:
        chosen = set(self.request.namespaces)
        if self.request.selector:
            matches = selectors.parse_selector(self.request.selector).matches
            chosen = {name for name, labels in self.labels.items() if matches(labels)}
        if not chosen:
            raise BadInput("selector", "matches no namespace")
        if others := sorted(self.request.plans.keys() - chosen):
            raise BadInput("plans", f"names {join_names(others)}, which is not among the namespaces to adopt")
        return sorted(chosen)

    def _adopted_before(self, namespace: str, tenant: str) -> AdoptionRow:
        """Whatever finance has said about who pays for it stands."""
        own = self.namespaces_of[tenant]
        row = AdoptionRow(namespace, tenant, label_value="" if tenant in self.ever_assigned else self._payer(own))
        role = "one of the namespaces of the tenant" if len(own) > 1 else "the tenant"
        sentences = [f"It is {role} {tenant} already."]
        if row.account:
            sentences.append(f"It goes into the account {row.account}.")
        if self.request.take_over_quotas:
            sentences.append("Its quotas stay as they are.")
        return replace(row, blocked=" ".join(sentences))

    def _account_note(self, row: AdoptionRow) -> str:
        label = self.request.billing_account_label
        if row.account:
            own = set(map(self._label_value, row.namespaces))
            alike = sorted(self.spellings[row.account] - own)
            return f"It shares the account {row.account} with {label}={join_names(alike)}." if alike else ""
        if former := self.accounts.get(row.tenant):
            return f"It stays in the account {former}."
        if len(named := self._accounts_named_by(row.namespaces)) > 1:
            return (
                f"Its namespaces name the accounts {join_names(sorted(named))}. It has one bill, so it goes into none."
            )
        return f"It has no {selectors.key_in_words(label)}, so it goes into no account." if label else ""

    def _why_not(self, namespace: str) -> str:
        if namespace not in self.labels:
            hint = "".join(
                f" Did you mean {name}?" for name in get_close_matches(namespace, list(self.unassigned), n=1)
            )
            return f"It does not exist.{hint}"
        if namespace in self.in_cluster:
            return f"The cluster's Tenant {self.in_cluster[namespace]} has it, and git does not have that tenant."
        if teams := self.wanted_by.get(namespace):
            return f"The selector of {join_names(teams)} matches it. If it does not join, that tenant's page says why."
        if namespace in self.side_namespaces:
            return f"It belongs to the tenant {self.side_namespaces[namespace]}, beside its own namespace."
        return "It is a system namespace." if namespaces.is_system(self.cluster, namespace) else "It is being deleted."

    def _label_value(self, namespace: str) -> str:
        return str(self.labels.get(namespace, {}).get(self.request.billing_account_label, ""))

    def _accounts_named_by(self, names: list[str]) -> dict[str, str]:
        """Each with one of its spellings."""
        return {name_from(value): value for value in sorted(map(self._label_value, names), reverse=True) if value}

    def _payer(self, names: list[str]) -> str:
        """The value that names their account, unless they disagree."""
        values = list(self._accounts_named_by(names).values())
        return values[0] if len(values) == 1 else ""

    def _row(self, seen: TenantObservation, peak: Peak | None) -> AdoptionRow:
        namespace = seen.tenant.namespace
        name, name_note = self._name_for(namespace)
        is_name_in_use = name == self.former.get(namespace) and not self.request.same_customer
        row = AdoptionRow(namespace, name, notes=[name_note], is_name_in_use=is_name_in_use)
        return self._on_plan(row, seen, peak, self.request.plans.get(namespace, ""))

    def _on_plan(self, row: AdoptionRow, seen: TenantObservation, peak: Peak | None, wanted: str) -> AdoptionRow:
        row = replace(row, label_value=self._payer(row.namespaces), sampled_days=peak.days if peak else 0)
        row = replace(row, display_name=self.display_names.get(row.tenant, ""))
        try:
            plan, plan_note = self._plan_for(seen, peak, wanted)
        except Refusal as refusal:
            return replace(row, notes=[], blocked=str(refusal), is_name_in_use=False)
        return replace(
            row,
            plan=plan,
            changes=adoption_rows.changes_under(plan, seen),
            own_quotas=adoption_rows.own_quotas_under(plan, seen, take_over=self.request.take_over_quotas),
            notes=list(filter(None, [*row.notes, plan_note, self._account_note(row)])),
            blocked=self._obstacle(row, seen),
        )

    def _obstacle(self, row: AdoptionRow, seen: TenantObservation) -> str:
        holder = namespaces.label_of(self.unassigned[row.namespace].namespace)
        if refusal := namespaces.refusal(self.cluster, row.tenant, row.namespace, holder):
            return refusal
        for part in seen.parts:
            if part.quota and not is_ours(part.quota.raw, row.tenant):
                return f"{'It' if part is seen else part.tenant.namespace} {adding.HAS_FOREIGN_QUOTA}"
        return adding.name_in_use(row.tenant) if row.is_name_in_use else ""

    def _name_for(self, namespace: str) -> tuple[str, str]:
        former = self.former.get(namespace)
        if former and former not in self.live_names:
            keeps = f"It was the tenant {former} before, whose history and people it keeps."
            return former, keeps if self.request.same_customer else ""
        name = adoption_rows.free_name(namespace, self.taken_names)
        self.taken_names.add(name)
        why = "too long for a tenant" if len(namespace) > MAX_NAME_LENGTH else "another tenant's"
        return name, "" if name == namespace else f"Its name is {why}, so the tenant is named {name}."

    def _plan_for(self, seen: TenantObservation, peak: Peak | None, wanted: str) -> tuple[Plan, str]:
        plan: Plan | None
        if wanted:
            plan = adoption_rows.with_add_ons(self.catalog.find(wanted), self.catalog, seen.use, peak)
            note = ""
        else:
            plan, note = adoption_rows.choose_plan(self.catalog, seen.use, peak, accepted=self.accepted)
        if plan is None:
            raise Refusal("No plan is on sale.")
        check_on_sale(plan)
        return plan, note

    def _judged(self, rows: list[AdoptionRow]) -> list[AdoptionRow]:
        candidates = [(self._as_adopted(row), row.plan) for row in rows if row.plan and not row.blocked]
        verdicts = {verdict.tenant: verdict for verdict in guard.judge_observed(self.cluster, candidates)}
        return [replace(row, verdict=verdicts.get(row.tenant)) for row in rows]

    def _as_adopted(self, row: AdoptionRow) -> TenantObservation:
        tenant = TenantObject.read(row.manifest())
        if row.team:
            return TeamObservation.of(tenant, [self.unassigned[name] for name in row.namespaces])
        return replace(self.unassigned[row.namespace], tenant=tenant)
