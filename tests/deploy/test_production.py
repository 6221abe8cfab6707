"""PostgreSQL, Redis and a real API server, with web, worker and beat as processes of their own."""

import json
import re
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import pytest

from gentian_console.kube.kinds import TENANT
from tests.support.console import BIN, Console
from tests.support.processes import Process, eventually
from tests.support.programs import ROOT
from tests.support.remote import tenant_files
from tests.support.servers import start_redis

MOVE = "/v1/clusters/test/tenants/{}/resources"
PLANS = ["base", "nodes-2", "nodes-4", "nodes-8", "nodes-16"]


@pytest.fixture
def replica(postgres, real_cluster, remote, settings, tmp_path):
    """Makes consoles that share the database, the repository and the cluster, and nothing else."""
    shared = {
        "GENTIAN_DATABASE_URL": postgres.create("console"),
        "GENTIAN_REPO": settings.GENTIAN_REPO,
        "KUBECONFIG": settings.KUBECONFIG,
        "GENTIAN_CLUSTER": "test",
        "GENTIAN_MODE": "standalone",
        "GENTIAN_SECRET_KEY": "shared by all replicas",
        "GENTIAN_LOG_FORMAT": "json",
    }

    def replica(name, **own):
        (tmp_path / name).mkdir()
        return Console(tmp_path / name, **shared | own)

    return replica


@pytest.fixture
def events(postgres):
    sql = "SELECT to_plan FROM tenants_planevent, tenants_tenant t WHERE t.id = tenant_id AND name = %s ORDER BY number"
    return lambda tenant="corp": [plan for (plan,) in postgres.query("console", sql, tenant)]


def test_replicas_share_the_work_and_outlast_each_part_going_down(replica, events, postgres, remote, tmp_path):
    names = [f"t{number}" for number in range(20)]
    remote.push({path: text for name in names for path, text in tenant_files(name).items()})
    redis, broker = start_redis(tmp_path)
    with ExitStack() as stack:
        stack.callback(redis.kill)
        own = {"GENTIAN_BROKER_URL": broker, "GENTIAN_SAMPLER_INTERVAL": "5s"}
        consoles = [replica(name, **own) for name in ("one", "two")]
        token = consoles[0].administrator()
        web = [stack.enter_context(console.serving(token=token)) for console in consoles]
        for console, part in ((console, part) for console in consoles for part in ("worker", "beat")):
            command = [
                BIN / "celery",
                "-A",
                "gentian_console",
                part,
                *(["-n", console.folder.name] * (part == "worker")),
            ]
            stack.callback(Process(command, console.folder / f"{part}.log", env=console.env, cwd=console.folder).kill)

        # 20 moves at once from two replicas, and a push from outside.
        def handles():
            pid = consoles[0].process.child.pid
            (worker,) = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
            assert not any(file.read_text() for file in Path(f"/proc/{worker}/task").glob("*/children"))
            return sum("pipe" in str(fd.readlink()) for fd in Path(f"/proc/{worker}/fd").iterdir())

        def move(number):
            for _ in range(3):  # on a loaded machine the queue outlasts a write's patience, and it says "Try again"
                answer = web[number % 2].put(MOVE.format(names[number]), json={"plan": "base"})
                if "Try again" not in answer.text:
                    break
            return answer

        before, commits = handles(), len(remote.log())
        with ThreadPoolExecutor(20) as pool:
            answers = pool.map(move, range(20))
            eventually(lambda: remote.try_push({"notes.md": "From outside"}), 60)
            assert [answer.status_code for answer in answers] == [202] * 20
        assert (len(remote.log()), handles()) == (commits + 21, before)
        eventually(lambda: all(events(name) == ["base"] for name in names), 90)

        redis.kill()
        assert web[0].put(MOVE.format("t0"), json={"plan": "nodes-2"}).status_code == 202
        redis.start()

        postgres.stop()
        down = web[1].put(MOVE.format("t1"), json={"plan": "nodes-2"})
        assert (down.status_code, down.json()["code"], web[1].get("/readyz").status_code) == (503, "database", 503)
        postgres.process.start()
        postgres.await_ready()
        eventually(lambda: all(each.get("/readyz").is_success for each in web), 60)

        remote.path.rename(tmp_path / "away")
        assert web[1].put(MOVE.format("t1"), json={"plan": "nodes-2"}).json()["code"] == "git"
        (tmp_path / "away").rename(remote.path)
        assert web[1].put(MOVE.format("t1"), json={"plan": "nodes-2"}).status_code == 202

        eventually(lambda: events("t0") == events("t1") == ["base", "nodes-2"], 120)
        assert len(remote.log()) == commits + 23
        # Two beats have fired each slot, and the samples go on after the outages.
        slots = "SELECT count(DISTINCT slot), count(*) FROM tenants_sample WHERE plan = 'nodes-2' GROUP BY tenant_id"
        assert all(each == rows for each, rows in eventually(lambda: postgres.query("console", slots), 60))

        metrics = web[0].get("/metrics").text
        assert 'gentian_tenant_fullness{resource="limits.cpu",tenant="t0"} 0.0' in metrics
        alerted = set(re.findall(r"gentian_\w+", (ROOT / "deploy/alerts.yaml").read_text()))
        assert alerted <= set(re.findall(r"# TYPE (\w+)", metrics))
        assert web[0].get("/metrics", headers={"Authorization": ""}).status_code == 401
        log = consoles[1].process.log.read_text()
        lines = [json.loads(line) for line in log.splitlines() if line.startswith("{")]
        assert any(line.get("request_id") == down.json()["request_id"] for line in lines)
        assert not [secret for secret in (token, "hunter2") if secret in log]


DYING = """
import os, signal, sys, django
from pkgutil import resolve_name
django.setup()
from gentian_console.access.actors import operator
from tenants.changes.moves import move_tenant
from tenants.cluster import passes

place, _, name = sys.argv[1].rpartition(".")
step = getattr(resolve_name(place), name)

def die_after(*args, **kwargs):
    step(*args, **kwargs)
    os.kill(os.getpid(), signal.SIGKILL)

setattr(resolve_name(place), name, die_after)
move_tenant(operator(), "corp", sys.argv[2])
passes.run("corp")
"""
STEPS = [
    "tenants.changes.patches.put_on_plan",
    "gentian_console.gitops.head.Head._commit",
    "gentian_console.gitops.head.Head.publish",
    "tenants.cluster.git_mirror._store_folder",  # inside the mirror's transaction
    "tenants.cluster.sync.apply",
    "tenants.cluster.reconciler.enforce",
    "tenants.history.recorder.Recorder._write",  # inside the event's transaction
    "tenants.cluster.reconciler.note_plan",
]


def test_kill_9_at_each_step_of_a_move_and_a_reconcile_loses_and_doubles_nothing(replica, events, remote):
    console, expected = replica("one"), []
    console.run("sync")
    console.run("reconcile")
    env, commits = console.env | {"DJANGO_SETTINGS_MODULE": "gentian_console.settings"}, len(remote.log())
    for number, step in enumerate(STEPS):
        expected.append(plan := PLANS[number % len(PLANS)])
        # The second run is the retry. It ends at a step that this work never reaches, and so in peace.
        runs = [
            subprocess.run([sys.executable, "-c", DYING, at, plan], env=env, check=False)
            for at in (step, "tenants.history.samples.prune")
        ]
        assert [run.returncode for run in runs] == [-signal.SIGKILL, 0], step
        assert (events(), len(remote.log()) - commits) == (expected, number + 1), step


def test_a_restored_backup_catches_up_with_what_happened_since(replica, events, postgres, real_cluster, tmp_path):
    console = replica("one")
    with console.serving(token=console.administrator()) as http:
        for plan in ("base", "nodes-2"):
            subprocess.run(
                [postgres.bin / "pg_dump", "-Fc", "-f", tmp_path / "dump", postgres.url("console")], check=True
            )
            eventually(lambda: real_cluster.get(TENANT, "corp"))
            http.put(MOVE.format("corp"), json={"plan": plan}).raise_for_status()
            eventually(lambda plan=plan: events()[-1:] == [plan])
        before = http.get("/v1/tenants/corp/resources/events").json()["events"]

    subprocess.run([postgres.bin / "pg_restore", "-d", postgres.create("console"), tmp_path / "dump"], check=True)
    assert events() == ["base"]
    with replica("new").serving(token=http.headers["Authorization"].split()[1]) as restored:
        eventually(lambda: restored.get("/v1/tenants/corp/resources/events").json()["events"] == before)
