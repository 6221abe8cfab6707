"""What each release offered to programs is still offered, and what it stored opens whole."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.release.freeze import python_in, run_step

pytestmark = pytest.mark.slow

RELEASES = sorted(Path(__file__).parent.glob("format-*"))


def losses(released, present, path=""):
    """Each released value that is gone or different. New fields are no loss."""
    if isinstance(released, dict) and isinstance(present, dict):
        for key, value in released.items():
            yield from losses(value, present[key], f"{path}/{key}") if key in present else [f"{path}/{key} is gone"]
    elif isinstance(released, list) and isinstance(present, list) and len(released) == len(present):
        for index, pair in enumerate(zip(released, present, strict=True)):
            yield from losses(*pair, f"{path}/{index}")
    elif released != present:
        yield f"{path} was {released!r}, and is {present!r}"


def breaks(released, present):
    for part, then in released.items():
        now = present.get(part, {"offers": [], "demands": []})
        yield from (f"{part} has lost: {fact}" for fact in then["offers"] if fact not in now["offers"])
        yield from (f"{part} now demands: {fact}" for fact in now["demands"] if fact not in then["demands"])


def test_the_comparisons_find_what_is_lost_and_allow_what_is_new():
    assert list(losses({"a": [{"b": 1}], "c": 2}, {"a": [{"b": 3, "new": 4}]})) == [
        "/a/0/b was 1, and is 3",
        "/c is gone",
    ]
    released = {"sync": {"offers": ["--old"], "demands": []}}
    assert list(breaks(released, {"sync": {"offers": ["--new"], "demands": ["--new"]}})) == [
        "sync has lost: --old",
        "sync now demands: --new",
    ]


@pytest.mark.parametrize("release", RELEASES, ids=lambda release: release.name)
def test_routes_fields_commands_settings_and_python_names_are_kept(release, tmp_path):
    released = release / "surface.json"

    present = python_in(tmp_path).run("tests.release.surface", released)

    assert list(breaks(json.loads(released.read_text()), json.loads(present))) == []


@pytest.mark.parametrize("database", ["sqlite", "postgresql"])
@pytest.mark.parametrize("release", RELEASES, ids=lambda release: release.name)
def test_its_data_opens_whole_and_the_console_carries_on(release, database, tmp_path, request):
    shutil.unpack_archive(release / f"{database}.tar.xz", tmp_path)
    python = python_in(tmp_path)
    if database == "postgresql":
        postgres = request.getfixturevalue("postgres")
        url = python.env["GENTIAN_DATABASE_URL"] = postgres.create("release")
        subprocess.run([postgres.bin / "pg_restore", "--dbname", url, tmp_path / "database.dump"], check=True)
    released = json.loads((tmp_path / "released.json").read_text())

    assert list(losses(released, run_step(python, "read"))) == []

    later = run_step(python, "go_on")
    assert (later["problems"], later["closing"]["issued"]) == ([], ["corp", "forced", "gone~4"])
    assert [(line["kind"], line["productSku"], line["amount"]) for line in later["statement"]["lines"]] == [
        ("plan", "gentian-resources-nodes-2", "27.14"),
        ("plan", "gentian-resources-nodes-4", "105.71"),
        ("correction", "gentian-resources-nodes-1", "-10.57"),
    ]
