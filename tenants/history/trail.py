"""Who changed what, read from git. So it holds commits made by hand, and survives a crash after a push."""

import re
from collections.abc import Iterator

from django.utils import timezone

from gentian_console import documents
from gentian_console.documents import Unreadable, dig
from gentian_console.gitops import layout
from gentian_console.gitops.commits import Commit
from gentian_console.gitops.head import Head
from gentian_console.names import one_line
from tenants.manifest import PLAN_ANNOTATION, SET_BY_ANNOTATION
from tenants.models import Change


def read_changes(head: Head, after: str) -> list[Change]:
    commits = head.log(layout.cluster_folder(), after)
    blobs = {blob for each in commits for path, blob in each.files.items() if path.endswith(layout.PATCH_FILE)}
    patches = head.blobs(sorted(blobs - {""}))
    changes = []
    for commit in commits:
        for kind, name in dict.fromkeys(_subjects(commit)):
            change = _change(commit, kind, name)
            if kind == Change.Kind.TENANT and layout.patch_file(name) in commit.files:
                change.touches_patch = True
                change.plan, change.set_by = _annotations(patches.get(commit.files[layout.patch_file(name)], ""))
            changes.append(change)
    return changes


def _subjects(commit: Commit) -> Iterator[tuple[str, str]]:
    for path in commit.files:
        if match := re.fullmatch(rf"{layout.tenants_folder()}/([a-z0-9-]+)/.+", path):
            yield Change.Kind.TENANT, match[1]
        elif match := re.fullmatch(rf"{layout.plans_folder()}/(?!kustomization\.)([a-z0-9-]+)\.yaml", path):
            yield Change.Kind.PLAN, match[1]
        elif path == layout.notice_file():
            yield Change.Kind.NOTICE, "default"


def _change(commit: Commit, kind: str, name: str) -> Change:
    return Change(
        commit=commit.sha,
        kind=kind,
        name=name,
        committed_at=commit.time,
        seen_at=timezone.now(),
        author_name=commit.author.name,
        author_email=commit.author.email,
        subject=commit.subject,
        request_id=commit.request_id,
        via=commit.via,
        reason=commit.trailers.get("Gentian-Reason", ""),
        forced=commit.trailers.get("Gentian-Forced", ""),
    )


def _annotations(patch: str) -> tuple[str, str]:
    try:
        found = dig(documents.load(patch, layout.PATCH_FILE), "metadata", "annotations")
    except Unreadable:
        return "", ""
    return one_line(str(dig(found, PLAN_ANNOTATION) or "")), one_line(str(dig(found, SET_BY_ANNOTATION) or ""))
