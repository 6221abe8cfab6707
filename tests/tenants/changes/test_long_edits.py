"""New quotas for a plan are prepared outside the write lock. Whatever happens meanwhile, they come out right."""

from unittest.mock import Mock

import pytest

from gentian_console.access import progress_reports
from gentian_console.access.models import ProgressReport
from gentian_console.external.gitops import deployments
from gentian_console.external.gitops.checkout import Checkout
from tenants.changes.execution.executor import Steps
from tenants.files import folders, patches
from tenants.models import TenantFolder
from tenants.observation import namespace_usage, snapshot
from tests.support import hosted_forges
from tests.support.callers import CLUSTER, Caller, accepted, refusal
from tests.support.objects import team_namespace
from tests.support.passes import run_pass
from tests.support.remote import DEFAULTS, HEADER, tenant_files
from tests.support.replay import replayed
from tests.support.reviews import follow
from tests.tenants.changes.test_catalog import PLANS, body

REQUEST_ID = "edit-of-base"
MORE = {"displayName": "More", "productSku": "more", "quotas": {"cpu": 1}}


@pytest.fixture(autouse=True)
@replayed
def three_tenants(admin, corp, remote):
    """corp and corp2 are on base, which has 8 cores, and other is on nodes-2."""
    remote.push(tenant_files("other"))
    assert run_pass() == []
    for tenant, plan in (("corp", "base"), ("corp2", "base"), ("other", "nodes-2")):
        accepted(admin.move(tenant, plan))
    assert run_pass() == []


@pytest.fixture
def after(monkeypatch):
    """Does something once, when a function next returns."""

    def arrange(owner, name, interruption):
        function = getattr(owner, name)

        def interrupted(*arguments, **options):
            monkeypatch.setattr(owner, name, function)
            result = function(*arguments, **options)
            interruption()
            return result

        monkeypatch.setattr(owner, name, interrupted)

    return arrange


@pytest.fixture
def meanwhile(after):
    """Does something when an edit has been prepared, and has not yet asked for the write lock."""
    return lambda interruption: after(deployments, "preview", interruption)


@pytest.fixture
def rendered_under_lock(monkeypatch):
    tenants, verify = [], patches.verify

    def note(checkout, tenant, *arguments):
        if checkout.root.name == "writer" and checkout.findings is not None:
            tenants.append(tenant)
        return verify(checkout, tenant, *arguments)

    monkeypatch.setattr(patches, "verify", note)
    return tenants


def set_cores(admin, cores, **options):
    return admin.put(f"{PLANS}/base", body("base", {"cpu": cores}), **options)


def enforced(admin, *tenants):
    """Each one's plan and cores, after a pass."""
    assert run_pass() == []
    states = [admin.state(tenant) for tenant in tenants]
    assert not any(state.get("drifted") for state in states)
    return [(state["plan"], hard(state, "limits.cpu")) for state in states]


def hard(state, key):
    return next(meter["hard"] for meter in state["quota"] if meter["resource"] == key)


def test_another_plans_tenant_moves_while_the_tenants_are_rendered(admin, after, rendered_under_lock, kustomize):
    def move():
        assert admin.move("other", "nodes-4", dryRun=True).json()["fits"]
        accepted(admin.move("other", "nodes-4"))

    after(folders, "render_ahead", move)

    assert accepted(set_cores(admin, 9))["tenants"] == ["corp", "corp2"]

    assert rendered_under_lock == []
    assert enforced(admin, "corp", "corp2") == [("base", "9"), ("base", "9")]
    assert admin.state("other")["plan"] == "nodes-4"


def test_a_tenant_that_moves_onto_the_plan_gets_the_new_quotas(admin, meanwhile, rendered_under_lock):
    meanwhile(lambda: accepted(admin.move("other", "base")))

    assert accepted(set_cores(admin, 9))["tenants"] == ["corp", "corp2", "other"]

    assert rendered_under_lock == ["other"]
    assert enforced(admin, "corp", "corp2", "other") == [("base", "9")] * 3


def test_a_tenant_that_moves_off_the_plan_stays_off_it(admin, meanwhile, remote):
    meanwhile(lambda: accepted(admin.move("corp2", "nodes-2")))

    assert accepted(set_cores(admin, 9))["tenants"] == ["corp"]

    assert "tenants/corp2/resource-plan.yaml" not in remote.changed()
    assert enforced(admin, "corp2") == enforced(admin, "other")


def test_a_second_edit_that_lands_first_is_replaced_whole(admin, meanwhile, remote):
    meanwhile(lambda: accepted(admin.put(f"{PLANS}/base", body("base", {"cpu": 10, "maxPods": 77}))))

    accepted(set_cores(admin, 9))

    assert enforced(admin, "corp", "corp2") == [("base", "9"), ("base", "9")]
    assert remote.load("tenants/corp/resource-plan.yaml")["spec"]["quotas"]["maxPods"] != 77


def test_an_add_on_that_changes_by_hand_is_added_as_it_is_now(admin, meanwhile, remote, rendered_under_lock):
    accepted(admin.put(f"{CLUSTER}/add-ons/more", MORE))
    accepted(admin.move("corp", "base", addOns={"more": 1}))
    file = "resource-add-ons/more.yaml"
    meanwhile(lambda: remote.push({file: remote.read(file).replace('"1"', '"4"')}))

    accepted(set_cores(admin, 9))

    assert rendered_under_lock == ["corp"]
    assert remote.load("tenants/corp/resource-plan.yaml")["spec"]["quotas"]["cpu"] == "13"


def test_an_edit_by_hand_to_a_tenants_patch_is_kept(admin, meanwhile, remote, rendered_under_lock):
    file = "tenants/corp/resource-plan.yaml"
    meanwhile(lambda: remote.push({file: f"# Ask Grace first\n{remote.read(file)}"}))

    accepted(set_cores(admin, 9))

    assert rendered_under_lock == ["corp"]
    assert remote.read(file).startswith("# Ask Grace first")
    assert enforced(admin, "corp") == [("base", "9")]


def test_a_shared_file_that_comes_to_override_the_plan_stops_the_edit(admin, meanwhile, remote, kustomize):
    _, defaults = DEFAULTS
    gpus = f'{HEADER}metadata:\n  name: any\nspec:\n  extraQuotas:\n    requests.nvidia.com/gpu: "1"\n'
    meanwhile(lambda: remote.push({defaults: gpus}))

    assert "overrides the plan" in refusal(set_cores(admin, 9), 409, "render")
    assert remote.log(count=1) == ["Edit by hand"]


def test_a_pod_that_starts_meanwhile_is_guarded(admin, corp, meanwhile, remote):
    before = remote.head()
    meanwhile(lambda: corp.run_pod(cpu="1", memory="1Gi", cpu_limit="7", memory_limit="1Gi"))

    assert "corp" in refusal(set_cores(admin, 6), 409, "fit")
    assert remote.head() == before


def test_a_push_that_loses_a_race_is_made_again_on_the_new_head(admin, after, remote, rendered_under_lock):
    file = "tenants/corp2/resource-plan.yaml"
    on_nodes_2 = remote.read("tenants/other/resource-plan.yaml").replace("other", "corp2")
    after(Checkout, "commit_edits", lambda: remote.push({file: on_nodes_2}))

    assert accepted(set_cores(admin, 9))["tenants"] == ["corp"]

    assert (rendered_under_lock, remote.read(file)) == ([], on_nodes_2)


def test_a_pull_request_covers_a_move_that_was_merged_meanwhile(admin, meanwhile, remote, settings):
    with hosted_forges.GitHub(remote).serving(settings) as forge:
        accepted(admin.move("other", "base"))
        meanwhile(lambda: forge.merge(1))

        assert accepted(set_cores(admin, 9))["status"] == "proposed"
        follow()
        forge.merge(2)
        follow()

        assert enforced(admin, "corp", "corp2", "other") == [("base", "9")] * 3


@pytest.mark.both_databases
@pytest.mark.parametrize(
    ("owner", "step", "cores"), [(Steps, "prepare_unlocked", "8"), (Checkout, "publish", "9")], ids=["early", "late"]
)
def test_a_crash_leaves_all_of_the_edit_or_none(admin, after, owner, step, cores):
    def die():
        raise SystemExit

    after(owner, step, die)
    with pytest.raises(SystemExit):
        set_cores(admin, 9)

    assert enforced(admin, "corp", "corp2") == [("base", cores)] * 2
    accepted(set_cores(admin, 10))
    assert TenantFolder.objects.get(tenant__name="corp").hard["limits.cpu"] == "10"


@pytest.fixture
def every_step_is_saved(monkeypatch):
    monkeypatch.setattr(progress_reports, "LONG_FROM_ITEMS", 2)
    monkeypatch.setattr(progress_reports, "SAVE_EVERY_SECONDS", 0)


@pytest.mark.both_databases
def test_its_sender_alone_sees_how_far_it_has_come(admin, after, every_step_is_saved):
    colleague, seen = Caller.person("bob", "gentian:platform:admin"), []

    def look():
        seen.append(admin.read(f"/v1/progress/{REQUEST_ID}"))
        assert colleague.read(f"/v1/progress/{REQUEST_ID}") == {}

    after(folders, "render_ahead", look)
    after(Checkout, "commit_edits", look)

    accepted(set_cores(admin, 9, headers={"X-Request-Id": REQUEST_ID}))

    assert seen == [{"step": "Writing the tenants' files", "done": 1, "total": 2}, {"step": "Committing"}]
    assert not ProgressReport.objects.exists()


def test_a_small_edit_stores_no_progress(admin, after):
    counts = []
    after(Checkout, "commit_edits", lambda: counts.append(ProgressReport.objects.count()))

    accepted(set_cores(admin, 9))

    assert counts == [0]


def test_a_page_shows_the_progress_of_an_adoption(admin, corp, after, every_step_is_saved):
    browser, seen = admin.browser(), []
    for name in ("shop", "blog"):
        team_namespace(corp.cluster, name, team="sales")
    after(folders, "render_ahead", lambda: seen.append(browser.get("/progress", {"once": "form-1"}).text))

    browser.post("/adopt", {"once": "form-1", "namespace": ["shop", "blog"], "do": "preview"})

    assert "files: 1 of 2" in seen[0]
    assert not browser.get("/progress", {"once": "form-1"}).text.strip()


@pytest.mark.parametrize(("share", "listed"), [(1, ["tenant-new"]), (0.05, [None])])
def test_a_tenant_that_has_no_quota_yet_has_only_its_own_pods_read(admin, corp, monkeypatch, share, listed):
    accepted(admin.put(f"{CLUSTER}/tenants/new", {"plan": "base"}))
    monkeypatch.setattr(snapshot, "MAX_SHARE_ONE_BY_ONE", share)
    add_up = Mock(wraps=namespace_usage.add_up)
    monkeypatch.setattr(namespace_usage, "add_up", add_up)

    accepted(set_cores(admin, 9))

    assert [call.kwargs["scope"] for call in add_up.call_args_list] == listed
    assert [list(call.args[1]) for call in add_up.call_args_list] == [["tenant-new"]]


@pytest.mark.parametrize("share", [1, 0.05])
def test_a_lower_quota_is_refused_however_the_pods_are_read(admin, corp, monkeypatch, share):
    corp.run_pod(cpu="1", cpu_limit="6", memory="1Gi", memory_limit="1Gi")
    monkeypatch.setattr(snapshot, "MAX_SHARE_ONE_BY_ONE", share)

    refusal(set_cores(admin, 4), 409, "fit")
