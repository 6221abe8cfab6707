"""A tenant's patch in git: reading it, writing it, and checking what it renders to."""

import posixpath
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

from gentian_console.base import documents, progress
from gentian_console.base.documents import Document, Unreadable, dig, omit_empty
from gentian_console.base.errors import BadInput, Refusal
from gentian_console.base.quantity import Amounts, format_quantities
from gentian_console.base.resources import by_counted_key, counted_key
from gentian_console.external.gitops import edits, findings, kustomization, layout, submodules
from gentian_console.external.gitops.checkout import Checkout
from gentian_console.external.gitops.kustomize import NoKustomize, Rendered, RenderError
from gentian_console.external.kube.kinds import TENANT
from plans.catalog import container_defaults, extra_quotas, quotas
from plans.catalog.add_on import counts_as_text, counts_in
from plans.catalog.catalog import Catalog
from plans.catalog.plan import Plan
from tenants.files import folders, patch_entry
from tenants.manifest import (
    ADD_ONS_ANNOTATION,
    DEFAULTS_ANNOTATION,
    PLAN_ANNOTATION,
    SET_BY_ANNOTATION,
    TenantObject,
    defaults_for,
)

# Its patch sets every key to null, so that not even the shared defaults apply.
NO_CEILING = Plan("", "", 0, {})


@dataclass(frozen=True)
class PlanChoice:
    """The plan that git puts a tenant on, and who chose it."""

    plan: str = ""
    set_by: str = ""
    add_ons: str = ""
    ceiling: Amounts = field(default_factory=dict)
    add_ons_problem: str = ""  # why its add-ons cannot be read

    @classmethod
    def of(cls, tenant: TenantObject) -> "PlanChoice":
        return cls(tenant.recorded_plan, tenant.set_by, tenant.add_ons, tenant.ceiling, tenant.add_ons_problem)

    def known_add_ons(self, tenant: str, catalog: Catalog) -> dict[str, int]:
        """For a change that keeps them. Those that cannot be read are never taken for none."""
        if cause := self.add_ons_problem or self._unnamed_add_ons(catalog):
            raise Refusal(
                f"The add-ons of {tenant} are not known, so nothing was changed. {cause.removesuffix('.')}. "
                f"Mend that in git, or move {tenant} and name the add-ons that it is to have.",
                code="unreadable",
            )
        return counts_in(self.add_ons)

    def _unnamed_add_ons(self, catalog: Catalog) -> str:
        """An annotation whose name is mistyped, or whose value is gone, leaves its add-ons in the quotas."""
        plan = catalog.get(self.plan, self.add_ons)
        named = plan.effective_quota() if plan else {}
        if named.keys() != self.ceiling.keys():
            return ""
        excess = {key: amount - named[key] for key, amount in self.ceiling.items() if amount != named[key]}
        pieces = [by_counted_key(add_on.amounts) for add_on in catalog.add_ons.values()]

        def is_whole_pieces(key: str) -> bool:
            steps = [piece[counted_key(key)] for piece in pieces if counted_key(key) in piece]
            return excess[key] > 0 and any(excess[key] % step == 0 for step in steps)

        if not excess or not all(map(is_whole_pieces, excess)):
            return ""
        more = ", ".join(f"{amount} {key}" for key, amount in format_quantities(excess).items())
        return f"Its quotas hold {more} more than its plan and its annotation {ADD_ONS_ANNOTATION} account for"


class Patched(NamedTuple):
    changes_git: bool
    rendered: TenantObject | None  # as it will be applied. None where there is no kustomize to ask


class _Applied(NamedTuple):
    """What putting a tenant on a plan came to, kept so that it need not be worked out again."""

    choice: tuple[Plan, str]
    draws_on: set[str]  # the folders outside its own
    written: dict[str, bytes]  # by path
    patched: Patched


def listed_patch(checkout: Checkout, tenant: str) -> TenantObject | None:
    """The patch, if the kustomization lists it. Otherwise it has no effect."""
    listing = kustomization.find(checkout, checkout.layout.tenant_folder(tenant))
    if not listing or not checkout.exists(checkout.layout.patch_file(tenant)):
        return None
    listed = kustomization.entries(checkout, listing, "patches")
    listed += kustomization.entries(checkout, listing, "patchesStrategicMerge")
    if not any(kustomization.names_file(entry, layout.PATCH_FILE) for entry in listed):
        return None
    return folders.read_file(checkout, checkout.layout.patch_file(tenant), tenant)


def put_on_plan(checkout: Checkout, tenant: str, plan: Plan, set_by: str) -> bool:
    """Writes the patch and lists it last. Returns whether any value in git changes."""
    wrote = _write_patch(checkout, tenant, plan, set_by)
    return list_last(checkout, tenant) or wrote


def list_last(checkout: Checkout, tenant: str) -> bool:
    """Returns whether the kustomization changes."""
    entry = patch_entry.entry_for(checkout, tenant)
    if listing := kustomization.find(checkout, checkout.layout.tenant_folder(tenant)):
        return kustomization.list_patch_last(checkout, listing, entry)
    start_kustomization(checkout, tenant, patches=[entry])
    return True


def start_kustomization(checkout: Checkout, tenant: str, **more: object) -> None:
    """Lists every file that holds objects. Whatever applies git would delete those that were left out."""
    files = [
        path
        for path in folders.manifest_files(checkout, checkout.layout.tenant_folder(tenant))
        if _holds_objects(checkout, path, tenant)
    ]
    fields: Document = {"resources": [posixpath.basename(path) for path in files]}
    submodules.fetch_for(checkout, checkout.layout.shared_component)
    if kustomization.find(checkout, checkout.layout.shared_component):
        fields["components"] = [f"../../{layout.SHARED_COMPONENT}"]
    kustomization.create(checkout, checkout.layout.tenant_folder(tenant), fields | more)


def _holds_objects(checkout: Checkout, path: str, tenant: str) -> bool:
    """False for a file of values, and for a spare copy of the Tenant."""
    if path == folders.find_file(checkout, tenant):
        return True
    objects = documents.load_all(checkout.read(path), path)
    return bool(objects) and all(dig(raw, "kind") not in (None, TENANT.name) for raw in objects)


def _write_patch(checkout: Checkout, tenant: str, plan: Plan, set_by: str) -> bool:
    path = checkout.layout.patch_file(tenant)
    existing = _existing(checkout, path)
    if _puts_on_plan(existing, tenant, plan):
        return False
    annotations = {PLAN_ANNOTATION: plan.name, SET_BY_ANNOTATION: set_by} | _annotations_of(plan)
    patch = TENANT.manifest(tenant, annotations=annotations) if plan.name else TENANT.manifest(tenant)
    patch["spec"] = quotas.spec_fields(plan.effective_quota())
    # Every key is written, with null for those the plan leaves out, so that no default shows through.
    patch["spec"] |= {"quotas": dict.fromkeys(quotas.FIELDS) | patch["spec"].get("quotas", {})}
    if existing:
        edits.change_fields(checkout, path, _our_part(existing), patch)
    else:
        old_text = checkout.read(path).decode("utf-8-sig", "replace") if checkout.exists(path) else ""
        checkout.write(path, "".join(re.findall(r"^#.*\n", old_text, re.MULTILINE)) + documents.dump(patch))
    return True


def _annotations_of(plan: Plan) -> dict[str, str]:
    """Those that a patch has only where they hold something."""
    texts = {
        ADD_ONS_ANNOTATION: counts_as_text(plan.counts),
        DEFAULTS_ANNOTATION: container_defaults.as_text(defaults_for(plan)),
    }
    return {name: text for name, text in texts.items() if text}


def _annotations_in(manifest: Document) -> Document:
    annotations = dig(manifest, "metadata", "annotations")
    values = {name: dig(annotations, name) for name in (ADD_ONS_ANNOTATION, DEFAULTS_ANNOTATION)}
    return {name: value for name, value in values.items() if value}


def _our_part(patch: Document) -> Document:
    """The fields that a move may take out or leave as they are spelt, with quantities as we write them."""
    try:
        spec = quotas.spec_fields(quotas.ceiling_in(patch.get("spec")))
    except BadInput:
        spec = {"extraQuotas": dig(patch, "spec", "extraQuotas")}
    return {"metadata": {"annotations": _annotations_in(patch)}, "spec": spec}


def _existing(checkout: Checkout, path: str) -> Document:
    if not checkout.exists(path):
        return {}
    content = checkout.read(path)
    try:
        return documents.load(content, path)
    except Unreadable:
        if b"maxApps" in content:
            raise  # writing it anew would lose somebody's policy
        return {}


def _puts_on_plan(patch: Document, tenant: str, plan: Plan) -> bool:
    fields = dig(patch, "spec", "quotas")
    try:
        ceiling = quotas.ceiling_in(patch.get("spec"))
    except BadInput:
        return False
    return (
        TENANT.describes(patch)
        and dig(patch, "metadata", "name") == tenant
        and dig(patch, "metadata", "annotations", PLAN_ANNOTATION) == plan.name
        and _annotations_in(patch) == _annotations_of(plan)
        and ceiling == plan.effective_quota()
        and all(name in (fields or ()) for name in quotas.FIELDS)
    )


def verify(checkout: Checkout, tenant: str, plan: Plan, ahead: Rendered | None = None) -> TenantObject | None:
    """The tenant as it will be applied, on the plan. None for the console's own folder, with no kustomize to ask."""
    try:
        rendered = TenantObject.read(folders.render_tenant(checkout, tenant, ahead))
    except NoKustomize:
        if patch_entry.is_sure_to_work(checkout, tenant):
            return None
        raise
    got = _named_values(rendered.ceiling, rendered.recorded_plan) | _annotations_in(rendered.raw)
    wanted = _named_values(plan.effective_quota(), plan.name) | _annotations_of(plan)
    if got != wanted:
        wrong = [
            f"{name} is {got.get(name, 'unset')}, not {wanted.get(name, 'unset')}"
            for name in wanted | got
            if got.get(name) != wanted.get(name)
        ]
        cause = rendered.problem or "; ".join(wrong)
        raise RenderError(f"Something in {checkout.layout.tenant_folder(tenant)} overrides the plan: {cause}.")
    return rendered


def _named_values(ceiling: Amounts, plan: str) -> dict[str, str]:
    recorded: dict[str, str] = omit_empty(**{PLAN_ANNOTATION: plan})
    return quotas.fields_of(ceiling) | extra_quotas.part_of(ceiling) | recorded


def apply_plan(checkout: Checkout, tenant: str, plan: Plan, set_by: str) -> Patched:
    """Puts a tenant on a plan in the clone, and verifies what that renders to."""
    return apply_plans(checkout, {tenant: (plan, set_by)})[tenant]


def apply_plans(checkout: Checkout, choices: Mapping[str, tuple[Plan, str]]) -> dict[str, Patched]:
    """The same for several tenants, each with its plan and who chose it."""
    patched = _repeat_earlier_work(checkout, choices)
    remaining = {tenant: choice for tenant, choice in choices.items() if tenant not in patched}
    try:
        return patched | _apply_anew(checkout, remaining)
    except Unreadable as error:
        raise RenderError(str(error)) from error


def _apply_anew(checkout: Checkout, choices: Mapping[str, tuple[Plan, str]]) -> dict[str, Patched]:
    bases, changed, patched = {}, {}, {}
    for tenant, (plan, set_by) in progress.counting("Writing the tenants' files", choices.items()):
        require_patchable(checkout, tenant)
        bases[tenant] = {} if checkout.findings is None else folders.basis_of_render(checkout, tenant)
        changed[tenant] = put_on_plan(checkout, tenant, plan, set_by)
    ahead = folders.render_ahead(checkout, choices)
    for tenant, (plan, set_by) in progress.counting("Checking the tenants' files", choices.items()):
        patched[tenant] = Patched(changed[tenant], verify(checkout, tenant, plan, ahead))
        if bases[tenant] and patched[tenant].rendered:
            _keep(checkout, tenant, choice=(plan, set_by), patched=patched[tenant], basis=bases[tenant])
    return patched


def _keep(
    checkout: Checkout, tenant: str, *, choice: tuple[Plan, str], patched: Patched, basis: findings.Basis
) -> None:
    own = checkout.layout.tenant_folder(tenant)
    draws_on = basis.keys() - {own}
    if findings.basis_of(checkout, draws_on).keys() == draws_on:  # or else this change has since edited one
        paths = filter(None, [checkout.layout.patch_file(tenant), kustomization.find(checkout, own)])
        written = {path: checkout.read(path) for path in paths if checkout.is_edited(path)}
        findings.keep(checkout, ("applied", tenant), _Applied(choice, draws_on, written, patched), basis)


def _repeat_earlier_work(checkout: Checkout, choices: Mapping[str, tuple[Plan, str]]) -> dict[str, Patched]:
    """For the tenants whose choice and whose files are as they were then."""
    to_be_edited = set(map(checkout.layout.tenant_folder, choices))
    patched = {}
    for tenant, choice in choices.items():
        earlier: _Applied | None = findings.recall(checkout, ("applied", tenant))
        if earlier and earlier.choice == choice and earlier.draws_on.isdisjoint(to_be_edited):
            for path, content in earlier.written.items():
                checkout.write_bytes(path, content)
            patched[tenant] = earlier.patched
    return patched


def require_patchable(checkout: Checkout, tenant: str) -> None:
    if module := submodules.holding(checkout, checkout.layout.tenant_folder(tenant)):
        raise RenderError(f"{module.folder} is a submodule, and the console commits to no other repository.")
    if not folders.has_folder(checkout, tenant):
        path = checkout.layout.tenant_file(tenant)
        raise RenderError(f"{path} is not in the repository, so a patch would have no effect.")
    is_listed = kustomization.find(checkout, checkout.layout.tenant_folder(tenant))
    has_file = checkout.exists(checkout.layout.tenant_file(tenant)) or folders.find_file(checkout, tenant)
    if has_file or not is_listed:
        folders.own_tenant(checkout, tenant)  # names a mistake with its line, which kustomize would not


def chosen(checkout: Checkout, tenant: str) -> PlanChoice:
    """Empty with no patch."""
    folder = checkout.layout.tenant_folder(tenant)
    return findings.of_folder(checkout, folder, partial(_read_choice, checkout, tenant), name="chosen")


def _read_choice(checkout: Checkout, tenant: str) -> PlanChoice:
    try:
        patch = listed_patch(checkout, tenant)
    except Unreadable:
        return _chosen_in_broken_patch(checkout, checkout.layout.patch_file(tenant))
    return PlanChoice.of(patch) if patch else PlanChoice()


def _chosen_in_broken_patch(checkout: Checkout, path: str) -> PlanChoice:
    """Its annotations may be sound although its quotas are not."""
    content = b""
    try:
        content = checkout.read(path)
        annotations = dig(documents.load(content, path), "metadata", "annotations")
        return PlanChoice.of(TenantObject.read({"metadata": {"annotations": annotations}}))
    except Unreadable as error:
        return PlanChoice(add_ons_problem=str(error) if ADD_ONS_ANNOTATION.encode() in content else "")
