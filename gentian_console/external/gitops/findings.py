"""What work on one commit has found out, for the same work on a later one.

A finding names the folders that it rests on, each with its hash. It holds wherever those folders are the same.
"""

from collections.abc import Callable, Hashable, Iterable
from typing import Any, TypeVar, cast

from gentian_console.external.gitops.checkout import Checkout

T = TypeVar("T")
Basis = dict[str, str]  # each folder's hash. Empty where they are not all known, and nothing can be kept

_of_folders: dict[tuple[str, str], tuple[str, Any]] = {}  # by its name and its folder: the folder's hash, and the value


def basis_of(checkout: Checkout, folders: Iterable[str]) -> Basis:
    """Take it before the work, since a folder that has been edited has no hash."""
    basis = {folder: checkout.hash_of(folder) for folder in folders}
    return basis if all(basis.values()) else {}


def keep(checkout: Checkout, key: Hashable, value: object, basis: Basis) -> None:
    if checkout.findings is not None and basis:
        checkout.findings[key] = (basis, value)


def recall(checkout: Checkout, key: Hashable) -> Any:
    """None unless it was kept, and still holds."""
    basis, value = (checkout.findings or {}).get(key, ({}, None))
    return value if basis == basis_of(checkout, basis) else None


def of_folder(checkout: Checkout, folder: str, read: Callable[[], T], *, name: str) -> T:
    """What `read` gives. It must look at nothing outside the folder. The process keeps it until the folder changes."""
    tree = checkout.hash_of(folder)
    if not tree:
        return read()
    known_tree, value = _of_folders.get((name, folder), ("", None))
    if known_tree != tree:
        value = read()
        _of_folders[name, folder] = tree, value
    return cast(T, value)
