"""A tenant's folder in git. A tenant is what its folder renders, whatever its files are called."""

import posixpath
from collections.abc import Collection, Iterable
from contextlib import suppress
from typing import NamedTuple

from gentian_console.base import documents
from gentian_console.base.documents import Document, Unreadable, dig
from gentian_console.base.names import is_label
from gentian_console.external.gitops import findings, kustomization, kustomize, layout
from gentian_console.external.gitops.checkout import Checkout
from gentian_console.external.gitops.kustomize import NoKustomize, Rendered, RenderError
from gentian_console.external.kube.kinds import TENANT
from plans.catalog import quotas
from plans.sources.files import load_manifest
from tenants.manifest import NAMESPACES_ANNOTATION, SELECTOR_ANNOTATION, TenantObject

_MANIFEST_SUFFIXES = (".yaml", ".yml", ".json")
_namespaces: dict[str, tuple[str, "Wanted"]] = {}  # by tenant: the hash of its folder, and what that names


class NotThisTenant(RenderError):
    """The folder can be read, and does not give the one Tenant that it is named for."""


# Which folders are tenants


def tenant_trees(
    checkout: Checkout, known: Collection[str] = (), *, earlier: Collection[tuple[str, str]] = ()
) -> dict[str, str]:
    """Each tenant in git, with the hash of its folder. The pairs of an `earlier` result need no second look."""
    trees = checkout.entries(checkout.layout.tenants_folder)
    return {
        name: tree
        for name, tree in trees.items()
        if (name, tree) in earlier or is_tenant(checkout, name, known=name in known)
    }


def is_tenant(checkout: Checkout, name: str, *, known: bool) -> bool:
    """One that is known stays a tenant until it is removed, whatever a slip has made of its files."""
    return is_label(name) and (not is_removed(checkout, name) if known else has_folder(checkout, name))


def has_folder(checkout: Checkout, tenant: str) -> bool:
    """False also for a base or a component that tenants share. A folder that cannot be read counts as a tenant's."""
    if is_removed(checkout, tenant):
        return False
    if checkout.exists(checkout.layout.tenant_file(tenant)) or checkout.exists(checkout.layout.patch_file(tenant)):
        return True
    try:
        listing = kustomization.find(checkout, checkout.layout.tenant_folder(tenant))
        if listing and checkout.load(listing).get("kind") == "Component":
            return False
        if not find_file(checkout, tenant):
            render_tenant(checkout, tenant)
    except (NotThisTenant, NoKustomize):
        return False
    except (Unreadable, RenderError):
        return True
    return True


def is_removed(checkout: Checkout, tenant: str) -> bool:
    """The folder is gone, or its manifest is and nothing stands in for that."""
    folder = checkout.layout.tenant_folder(tenant)
    if checkout.exists(checkout.layout.tenant_file(tenant)):
        return False
    if not (checkout.root / folder).is_dir():
        return not (checkout.root / folder).is_symlink()
    if {file.name for file in (checkout.root / folder).iterdir()} - {layout.PATCH_FILE, *kustomization.FILE_NAMES}:
        return False
    try:
        return all(kustomization.names_file(entry, layout.TENANT_FILE) for entry in _resources(checkout, folder))
    except Unreadable:
        return False


# Reading the Tenant


def own_tenant(checkout: Checkout, tenant: str) -> TenantObject:
    """As people wrote it. Where no file in the folder holds it, as the folder renders it."""
    if path := find_file(checkout, tenant):
        return read_file(checkout, path, tenant)
    try:
        return _as_tenant(render_tenant(checkout, tenant))
    except (RenderError, NoKustomize):
        if not checkout.exists(checkout.layout.tenant_file(tenant)):
            raise
    return read_file(checkout, checkout.layout.tenant_file(tenant), tenant)  # names the line that is wrong


class Wanted(NamedTuple):
    """The namespaces that git gives a tenant."""

    own: str
    named: tuple[str, ...]
    selector: str


def wanted_namespaces(checkout: Checkout, tenant: str, tree: str) -> Wanted:
    """`tree` is the hash of its folder, which is not read again while that stays the same."""
    known_tree, wanted = _namespaces.get(tenant, ("", None))
    if wanted and known_tree == tree:
        return wanted
    path = find_file(checkout, tenant)
    own = read_file(checkout, path, tenant) if path else own_tenant(checkout, tenant)
    patched = _with_patched_annotations(checkout, own)
    wanted = Wanted(own.namespace, patched.named, patched.selector)
    if path:  # or else it draws on files outside its folder
        _namespaces[tenant] = tree, wanted
    return wanted


def _with_patched_annotations(checkout: Checkout, own: TenantObject) -> TenantObject:
    path = checkout.layout.patch_file(own.name)
    content = checkout.read(path) if checkout.exists(path) else b""
    if NAMESPACES_ANNOTATION.encode() in content or SELECTOR_ANNOTATION.encode() in content:
        with suppress(Unreadable):
            return TenantObject.read(documents.merged(own.raw, checkout.load(path)))
    return own


def wanted_by_tenant(checkout: Checkout) -> dict[str, Wanted]:
    """Call it before editing the clone."""
    wanted = {}
    for name, tree in tenant_trees(checkout).items():
        with suppress(Unreadable, RenderError, NoKustomize):
            wanted[name] = wanted_namespaces(checkout, name, tree)
    return wanted


def tenants_by_namespace(checkout: Checkout) -> dict[str, str]:
    """Each tenant's name, by each namespace that git names for it. Call it before editing the clone."""
    by_tenant = wanted_by_tenant(checkout)
    named = {namespace: name for name, wanted in by_tenant.items() for namespace in wanted.named}
    return named | {wanted.own: name for name, wanted in by_tenant.items()}


def find_file(checkout: Checkout, tenant: str, folder: str = "") -> str | None:
    """The file that holds the Tenant, in its own folder unless another is named."""
    paths = manifest_files(checkout, folder or checkout.layout.tenant_folder(tenant))
    return next((path for path in paths if _holds_tenant(checkout, path, tenant)), None)


def _holds_tenant(checkout: Checkout, path: str, tenant: str) -> bool:
    with suppress(Unreadable):
        return any(_is_tenant(document, tenant) for document in documents.load_all(checkout.read(path), path))
    return False


def nested_files(checkout: Checkout, name: str) -> list[str]:
    """Such as demo/dev/tenant.yaml, where a repository has a folder for each stage."""
    files = (checkout.root / checkout.layout.tenant_folder(name)).glob(f"*/**/{layout.TENANT_FILE}")
    return sorted(file.relative_to(checkout.root).as_posix() for file in files)


def unread_files(checkout: Checkout) -> list[str]:
    """The nested manifests that no kustomization in their tenant's folder could lead to."""
    names = checkout.entries(checkout.layout.tenants_folder)
    unlisted = [name for name in names if not kustomization.find(checkout, checkout.layout.tenant_folder(name))]
    return [path for name in unlisted for path in nested_files(checkout, name)]


def manifest_files(checkout: Checkout, folder: str) -> list[str]:
    """Those that the kustomization lists. With none, all but the console's patch, and tenant.yaml first."""
    if kustomization.find(checkout, folder):
        paths = [posixpath.normpath(f"{folder}/{entry}") for entry in _resources(checkout, folder)]
        return [path for path in paths if path.startswith(f"{folder}/")]
    names = [file.name for file in checkout.path(folder).glob("*") if file.suffix in _MANIFEST_SUFFIXES]
    names.sort(key=lambda name: (name != layout.TENANT_FILE, name))
    return [f"{folder}/{name}" for name in names if name != layout.PATCH_FILE]


def read_file(checkout: Checkout, path: str, tenant: str) -> TenantObject:
    manifest = _manifest_in(checkout, path, tenant)
    with checkout.locating_bad_input(path):
        quotas.ceiling_in(manifest.get("spec"))
    return _as_tenant(manifest)


def render_ahead(checkout: Checkout, tenants: Iterable[str]) -> Rendered:
    return kustomize.render_ahead(checkout, [checkout.layout.tenant_folder(tenant) for tenant in tenants])


def basis_of_render(checkout: Checkout, tenant: str) -> findings.Basis:
    """The folders that its render rests on, each with its hash. Empty where that is not certain."""
    own = checkout.layout.tenant_folder(tenant)
    inputs = kustomize.plain_inputs(checkout, own)
    return findings.basis_of(checkout, [folder for folder in inputs if not folder.startswith(f"{own}/")])


def render_tenant(checkout: Checkout, tenant: str, ahead: Rendered | None = None) -> Document:
    """The one Tenant that the folder renders to."""
    folder = checkout.layout.tenant_folder(tenant)
    if not kustomization.find(checkout, folder):
        return _unlisted_manifest(checkout, tenant)
    rendered = (ahead or {}).get(folder) or kustomize.render(checkout, folder)
    tenants = [document for document in rendered if TENANT.describes(document)]
    names = [dig(document, "metadata", "name") for document in tenants]
    if names != [tenant]:
        rendered_to = " and ".join(f"the Tenant {name!r}" for name in names) or "no Tenant"
        error = RenderError if tenant in names else NotThisTenant
        raise error(f"{folder} renders to {rendered_to}. It must render to one Tenant, named {tenant!r}.")
    return tenants[0]


def _unlisted_manifest(checkout: Checkout, tenant: str) -> Document:
    folder = checkout.layout.tenant_folder(tenant)
    likely = (path for path in manifest_files(checkout, folder) if posixpath.basename(path).startswith("tenant."))
    if path := find_file(checkout, tenant) or next(likely, None):
        return _manifest_in(checkout, path, tenant)
    if nested := [path for path in nested_files(checkout, tenant) if _holds_tenant(checkout, path, tenant)]:
        stage = posixpath.relpath(posixpath.dirname(nested[0]), folder)
        raise RenderError(
            f"The Tenant is in {nested[0]}, and the console reads {folder} alone. Move the files up, or give {folder} "
            f"a kustomization.yaml that lists {stage} under resources."
        )
    raise NotThisTenant(f"No file in {folder} holds a Tenant named {tenant!r}.")


def _manifest_in(checkout: Checkout, path: str, tenant: str) -> Document:
    """The file may hold other objects too."""
    objects = documents.load_all(checkout.read(path), path)
    own: list[Document] = [document for document in objects if _is_tenant(document, tenant)]
    if len(objects) > 1 and len(own) == 1 and isinstance(own[0].get("spec", {}), dict):
        return own[0]
    return load_manifest(checkout, path, TENANT, tenant)


def _resources(checkout: Checkout, folder: str) -> list[object]:
    listing = kustomization.find(checkout, folder)
    if not listing:
        return []
    return [*kustomization.entries(checkout, listing, "resources"), *kustomization.entries(checkout, listing, "bases")]


def _is_tenant(document: object, name: str) -> bool:
    return TENANT.describes(document) and dig(document, "metadata", "name") == name


def _as_tenant(manifest: Document) -> TenantObject:
    # A file that was saved from the cluster still has the fields that only the cluster may set.
    own = {key: value for key, value in manifest["metadata"].items() if key != "uid"}
    return TenantObject.read(manifest | {"metadata": own})
