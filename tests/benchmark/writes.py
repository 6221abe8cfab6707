"""Changes that go to git."""

import statistics
from dataclasses import replace
from functools import partial

from plans.answers import plan_answer
from tests.benchmark import baselines
from tests.benchmark.figures import Figure, beside, race, seconds
from tests.benchmark.fleet import OTHER_PLAN, PLAN
from tests.benchmark.jobs import await_quiet
from tests.support.teams import add_teams


def everything(shape):
    # The baselines' commits go to copies, or each would be one more for the console to read.
    by_hand = [cluster.new_remote(shape.folder / "copies") for cluster in shape.clusters]
    yield moves(shape, by_hand[0])
    yield from adoption(shape)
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
