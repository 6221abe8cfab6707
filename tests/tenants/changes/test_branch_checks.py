"""A hand-made branch, judged against the live cluster."""

from unittest.mock import Mock

import pytest

from tenants.files import folders
from tests.support.callers import CLUSTER, accepted, refusal
from tests.support.remote import DEFAULTS, tenant_files

PATCH = "tenants/corp/resource-plan.yaml"


def check(admin, ref):
    return admin.post(f"{CLUSTER}/checks", {"ref": ref})


def test_each_tenant_that_a_branch_changes_is_judged_and_nothing_is_written(admin, corp, remote, kustomize):
    accepted(admin.move("corp", "nodes-2"))
    corp.run_pod(cpu="3", cpu_limit="3", memory="1Gi", memory_limit="1Gi")
    smaller = remote.read(PATCH).replace('requestsCpu: "4"', 'requestsCpu: "2"')
    remote.push({PATCH: smaller} | tenant_files("new"), branch="team/smaller")
    accepted(admin.move("corp2", "base"))  # on main, since the branch left it
    head = remote.head()

    answer = check(admin, "team/smaller").json()

    assert [(tenant["tenant"], tenant["fits"]) for tenant in answer["tenants"]] == [("corp", False), ("new", True)]
    assert (answer["fits"], answer["shortfalls"][0]["message"]) == (False, "requests.cpu: using 3, plan allows 2")
    assert check(admin, answer["commit"]).json()["tenants"] == answer["tenants"]
    assert (check(admin, "main").json()["tenants"], remote.head()) == ([], head)
    assert "new" not in admin.move("corp", "nodes-4", dryRun=True).json()["diff"]


def test_a_shared_file_counts_for_all_and_what_cannot_be_read_does_not_fit(admin, corp, remote, kustomize):
    corp.run_pod(cpu="3", cpu_limit="3", memory="1Gi", memory_limit="1Gi")
    name = "definitions/components/tenant-defaults/defaults.yaml"
    remote.push({name: DEFAULTS[name].replace('"48"', '"2"')}, branch="defaults")
    remote.push({"tenants/corp/tenant.yaml": "spec: [", **dict.fromkeys(tenant_files("corp2"))}, branch="broken")

    assert [tenant["fits"] for tenant in check(admin, "defaults").json()["tenants"]] == [False, True]
    broken, removed = check(admin, "broken").json()["tenants"]
    assert (broken["fits"], "problem" in broken, removed["removed"]) == (False, True, True)


@pytest.mark.parametrize(
    ("ref", "status", "code"), [("nope", 404, "not_found"), ("--all", 400, "invalid"), ("a:b", 400, "invalid")]
)
def test_a_wrong_ref_is_named(admin, corp, ref, status, code):
    refusal(check(admin, ref), status, code)


def test_only_the_tenants_whose_files_differ_are_rendered(admin, corp, remote, kustomize, monkeypatch):
    for tenant in ("corp", "corp2"):
        accepted(admin.move(tenant, "nodes-2"))
    remote.push({PATCH: remote.read(PATCH).replace('requestsCpu: "4"', 'requestsCpu: "3"')}, branch="smaller")
    render = Mock(wraps=folders.render_tenant)
    monkeypatch.setattr(folders, "render_tenant", render)

    answer = check(admin, "smaller").json()

    assert [tenant["tenant"] for tenant in answer["tenants"]] == ["corp"]
    assert {call.args[1] for call in render.call_args_list} == {"corp"}
