"""Changes that go to git."""

import statistics
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from itertools import cycle

from gentian_console.external.kube import kinds
from plans.answers import plan_answer
from tests.benchmark import baselines
from tests.benchmark.figures import Figure, beside, race, seconds
from tests.benchmark.fleet import OTHER_PLAN, PLAN
from tests.benchmark.jobs import await_quiet
from tests.support.teams import add_teams

READ_BY_ADOPTION = "namespaces,pods,resourcequotas,limitranges,persistentvolumeclaims,deployments,statefulsets,cronjobs"


def everything(shape):
    # The baselines' commits go to copies, or each would be one more for the console to read.
    by_hand = [cluster.new_remote(shape.folder / "copies") for cluster in shape.clusters]
    yield moves(shape, by_hand[0])
    yield from adoption(shape)
    yield adoption_preview(shape)
    added = [shape.http.put(f"{shape.first.routes}/tenants/new{number}", json={}) for number in range(5)]
    yield Figure("Adding a tenant", statistics.median(answer.elapsed.total_seconds() for answer in added))
    yield from new_quotas(shape, by_hand)


def moves(shape, by_hand):
    tenants, moved = iter(shape.first.tenants[2:]), []

    def move(tenant, plan):
        answer = shape.http.put(f"{shape.first.routes}/tenants/{tenant}/resources", json={"plan": plan.name})
        assert answer.json()["commit"]
        return tenant

    def ours():
        moved.append(move(next(tenants), OTHER_PLAN))

    figure = race("A move", ours, lambda: baselines.move_by_hand(by_hand), goal=1.7, rounds=11)
    for tenant in moved:
        move(tenant, PLAN)
    return figure


def adoption(shape):
    if not shape.fleet.has_teams:
        add_teams(shape.first.plane, [f"team{number}" for number in range(20)])
        shape.fleet.has_teams = True
    body = {"selector": "team", "takeOverQuotas": True, "billingAccountLabel": "team"}
    preview = shape.http.post(f"{shape.first.routes}/adoptions", json=body | {"dryRun": True})
    commit = shape.http.post(f"{shape.first.routes}/adoptions", json=body)
    assert (commit.status_code, len(commit.json()["namespaces"])) == (202, 60)
    yield Figure("Adopting 60 namespaces: the preview", preview.elapsed.total_seconds())
    yield Figure("… and the commit", commit.elapsed.total_seconds())


def adoption_preview(shape):
    if not shape.fleet.has_strays:
        for number in range(200):
            name, http = f"stray{number}", shape.first.plane.http
            http.post(kinds.NAMESPACE.path(), json={"metadata": {"name": f"tenant-{name}", "labels": {"stray": "yes"}}})
            shape.first.add_pod(name, "app")
        shape.fleet.has_strays = True
    await_quiet(shape)

    def preview():
        answer = shape.http.post(f"{shape.first.routes}/adoptions", json={"selector": "stray", "dryRun": True})
        assert len(answer.json()["namespaces"]) == 200

    def list_what_it_reads():
        baselines.kubectl_get(shape, shape.first, READ_BY_ADOPTION, "-A")

    return race("The preview of adopting 200 namespaces", preview, list_what_it_reads, goal=1, rounds=2)


def new_quotas(shape, by_hand):
    def add_cores(cores):
        plan = plan_answer(replace(PLAN, ceiling=PLAN.ceiling | {"limits.cpu": PLAN.ceiling["limits.cpu"] + cores}))
        for cluster in shape.clusters:
            edit = shape.http.put(f"{cluster.routes}/resource-plans/{PLAN.name}", json=plan).json()
            assert len(edit["tenants"]) >= len(cluster.tenants)

    def baseline():
        for remote, cluster in zip(by_hand, shape.clusters, strict=True):
            baselines.render_all_and_push(remote, cluster)

    await_quiet(shape)
    theirs = seconds(baseline)
    for work, cores in (("Higher quotas for a plan that every tenant is on", 2), ("… and then lower ones", 1)):
        yield beside(work, [seconds(partial(add_cores, cores))], [theirs], goal=3)
    yield from moves_meanwhile(shape, partial(add_cores, 3))


def moves_meanwhile(shape, edit_plan):
    """Of a tenant that is on other plans, with a second's pause between two."""

    def move(plan):
        try:
            shape.http.put(f"{shape.first.routes}/tenants/new0/resources", json={"plan": plan})
        except AssertionError as refusal:  # on few cores, the edit can starve the API server
            print(refusal, file=sys.stderr)
            refused.append(plan)

    waits, refused, plans = [], [], cycle(["nodes-8", OTHER_PLAN.name])
    with ThreadPoolExecutor(1) as thread:
        edit = thread.submit(edit_plan)
        while not waits or not edit.done():
            time.sleep(1)
            waits.append(seconds(partial(move, next(plans))))
        edit.result()
    yield Figure("A move of another plan's tenant meanwhile", statistics.median(waits), at_most=1)
    yield Figure("… the longest of those", max(waits), at_most=1)
    yield Figure("… and those that were refused", len(refused), at_most=0, unit=f"of {len(waits)}")
