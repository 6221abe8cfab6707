import pytest

from gentian_console.base.errors import BadInput
from gentian_console.external.kube import kinds
from gentian_console.external.kube.selectors import parse_selector
from tenants.observation import snapshot
from tests.support.callers import CLUSTER, Caller, accepted, refusal
from tests.support.objects import Namespace, team_namespace
from tests.support.passes import run_pass, take_sample


def adopt(caller, **body):
    return caller.send("POST", f"{CLUSTER}/adoptions", body)


def preview(caller, **body):
    response = adopt(caller, dryRun=True, **body)
    assert response.status_code == 200, response.content
    return {row["namespace"]: row for row in response.json()["namespaces"]}


@pytest.fixture
def teams(corp):
    return [team_namespace(corp.cluster, "shop", "Web_Team"), team_namespace(corp.cluster, "lab", "lab", cpu="3")]


def test_a_dry_run_gives_each_ones_plan_fit_changes_and_price_and_writes_nothing(admin, teams, remote, settings):
    price = {"productSku": "gentian-resources-nodes-1", "amount": "40", "validFrom": "2025-01-01"}
    admin.send("POST", f"{CLUSTER}/prices", price)
    settings.GENTIAN_MODE, before = "observe", remote.head()

    rows = preview(admin, selector="team", billingAccountLabel="team")

    assert {name: (row["plan"], row["fits"]) for name, row in rows.items()} == {
        "lab": ("nodes-2", True),
        "shop": ("base", True),
    }
    assert rows["shop"]["changes"][:2] == [
        {"resource": "requests.cpu", "before": "6", "after": "2", "direction": "falls"},
        {"resource": "requests.memory", "before": "2Gi", "after": "4Gi", "direction": "rises"},
    ]
    assert (rows["shop"]["price"]["amount"], "price" in rows["lab"]) == ("40.00", False)
    assert "stays in force" in rows["shop"]["quotas"][0]["message"]
    refusal(adopt(admin, selector="team"), 409, "mode")
    assert (remote.head(), admin.read("/v1/billing-accounts")["billingAccounts"]) == (before, [])


@pytest.mark.both_databases
def test_many_are_one_commit_with_their_accounts_and_asking_again_is_harmless(admin, teams, remote, kustomize):
    body, before = {"selector": "team", "plans": {"shop": "nodes-4"}, "billingAccountLabel": "team"}, remote.log()

    accepted(adopt(admin, **body))
    assert run_pass() == []

    assert remote.log() == ["Adopt 2 namespaces", *before]
    assert [admin.state(name)["plan"] for name in ("lab", "shop")] == ["nodes-2", "nodes-4"]
    (event,) = admin.read("/v1/tenants/lab/resources/events")["events"]
    assert (event["commit"], event["actor"]) == (remote.head(), "ada@example.com")
    accounts = admin.read("/v1/billing-accounts")["billingAccounts"]
    assert [(row["name"], row["displayName"], row["tenants"]) for row in accounts] == [
        ("lab", "lab", ["lab"]),
        ("web-team", "Web_Team", ["shop"]),
    ]
    again = adopt(admin, **body).json()
    assert (again["status"], len(again["skipped"])) == ("unchanged", 2)


def test_the_plan_holds_the_sampled_peak_and_not_just_what_runs(clock, admin, teams):
    shop = teams[0]
    shop.run_pod("nightly", cpu="5", memory="256Mi", cpu_limit="5", memory_limit="256Mi")
    run_pass()
    take_sample()
    shop.delete(kinds.POD, "nightly")
    clock.advance(hours=1)

    assert preview(admin, namespaces=["shop"])["shop"]["plan"] == "nodes-4"


def test_one_in_the_way_changes_nothing_and_each_is_named(admin, teams, corp, remote):
    Namespace(corp.cluster, "odd").make().add_quota("tenant-quota", {"pods": "3"})
    before = remote.head()

    response = adopt(admin, namespaces=["shop", "lab", "shpo", "odd", "kube-system"], plans={"lab": "base"}, force=True)

    assert "Nothing was adopted" in refusal(response, 409, "namespace")
    causes = response.json()["namespaces"]
    assert set(causes) == {"lab", "shpo", "odd", "kube-system"}
    assert ("Did you mean shop?" in causes["shpo"], "tenant-quota" in causes["odd"]) == (True, True)
    assert remote.head() == before


def test_force_overrides_a_shortfall_and_no_tenant_reads_anothers(admin, teams, corp):
    team_namespace(corp.cluster, "wiki", "wiki", cpu="5")
    body = {"selector": "team", "plans": {"lab": "base", "wiki": "base"}}
    assert "lab: requests.cpu" in refusal(adopt(admin, **body), 409, "fit")

    accepted(adopt(admin, **body, force=True))
    run_pass()

    def seen_by(tenant):
        reader = Caller.person(tenant, f"gentian:tenant:{tenant}:admins")
        events = reader.get(f"/v1/tenants/{tenant}/resources/events").text
        return events + reader.browser().get(f"/tenants/{tenant}/events/1").text.partition("<main")[2]

    of_lab, of_shop = seen_by("lab"), seen_by("shop")
    assert ("using 3" in of_lab, "using 5" in of_lab, "wiki" in of_lab) == (True, False, False)
    assert ("using" in of_shop, "wiki" in of_shop) == (False, False)


def test_a_name_that_cannot_be_had_differs_and_the_preview_says_so(admin, corp):
    long = "a-very-long-name-" * 3 + "end"
    for name in ("corp", "corp-2", long):
        team_namespace(corp.cluster, name, "x")

    rows = preview(admin, selector="team=x", takeOverQuotas=True)

    assert (rows["corp"]["tenant"], rows["corp-2"]["tenant"], rows["corp-2"]["notes"]) == ("corp-3", "corp-2", [])
    assert ("named corp-3" in rows["corp"]["notes"][0], len(rows[long]["tenant"]) <= 38) == (True, True)
    accepted(adopt(admin, selector="team=x"))
    assert run_pass() == []


def test_a_slip_is_named(admin, teams):
    slips = {
        "either namespaces or a selector": {"namespaces": ["shop"], "selector": "team"},
        "matches no namespace": {"selector": "team=nobody"},
        "is not a selector": {"selector": "team = a b"},
        "names lab, which is not among": {"namespaces": ["shop"], "plans": {"lab": "base"}},
        "key of a label": {"selector": "team", "billingAccountLabel": "team=x"},
    }
    for cause, body in slips.items():
        assert cause in refusal(adopt(admin, **body), 400, "invalid")
    assert "gold" in preview(admin, namespaces=["shop"], plans={"shop": "gold"})["shop"]["blocked"]
    assert "no label owner" in preview(admin, namespaces=["shop"], billingAccountLabel="owner")["shop"]["notes"][0]


def test_selectors_choose_what_the_api_server_does(real_cluster, control_plane):
    for name, labels in {"a": {"team": "x", "env": "prod"}, "b": {"team": "y"}, "c": {"team": ""}, "d": {}}.items():
        Namespace(real_cluster, name).make(labels=labels)
    every = list(real_cluster.list(kinds.NAMESPACE))
    valid = ["team", "!team", "team=x", "team==", " team != x ", "team in (x, y),!env", "team notin (x),team"]

    for text in valid:
        theirs = control_plane.http.get("/api/v1/namespaces", params={"labelSelector": text}).json()["items"]
        assert [raw for raw in every if parse_selector(text).matches(raw["metadata"]["labels"])] == [
            raw for raw in every if raw["metadata"]["name"] in {item["metadata"]["name"] for item in theirs}
        ], text
    for text in ("team in x", "=x", "team=a b", "team,,env"):
        assert control_plane.http.get("/api/v1/namespaces", params={"labelSelector": text}).status_code == 400
        with pytest.raises(BadInput):
            parse_selector(text)


def test_what_finance_has_said_about_who_pays_stands_or_is_shown(admin, teams):
    body = {"selector": "team", "billingAccountLabel": "team"}
    accepted(adopt(admin, **body))
    run_pass()
    admin.put(f"{CLUSTER}/tenants/shop/billing-account", {"account": None})
    accepted(admin.send("DELETE", f"{CLUSTER}/tenants/lab"))
    run_pass()

    assert "It stays in the account lab." in preview(admin, namespaces=["lab"])["lab"]["notes"]
    adopt(admin, **body)
    assert admin.read("/v1/billing-accounts/web-team")["tenants"] == []


def test_the_preview_notes_labels_that_share_an_account_and_a_plan_that_cannot_be_used(admin, teams, corp):
    team_namespace(corp.cluster, "blog", "web.team")

    row = preview(admin, namespaces=["shop"], billingAccountLabel="team")["shop"]

    assert row["notes"] == ["It shares the account web-team with team=web.team."]
    assert row["warnings"] == ["The quota own is tighter than the plan: requests.memory 2Gi."]
    assert "warnings" not in preview(admin, namespaces=["shop"], takeOverQuotas=True)["shop"]


def test_a_few_namespaces_are_read_one_by_one_and_come_to_the_same(admin, teams, monkeypatch):
    together = preview(admin, selector="team")
    monkeypatch.setattr(snapshot, "MAX_SHARE_ONE_BY_ONE", 1)

    assert preview(admin, selector="team") == together
    assert preview(admin, namespaces=["lab"]) == {"lab": together["lab"]}
