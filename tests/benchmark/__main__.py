"""`make bench`. docs/performance.md has the method and the current figures."""

import os
import sqlite3
import statistics
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import django

os.environ["DJANGO_SETTINGS_MODULE"] = "tests.settings"
django.setup()

from billing.months import Month  # noqa: E402
from gentian_console.kube import kinds  # noqa: E402
from gentian_console.kube.quantity import spell_all  # noqa: E402
from plans.quotas import manifest_fields  # noqa: E402
from plans.seed import ladder  # noqa: E402
from tests.support import programs  # noqa: E402
from tests.support.console import Console  # noqa: E402
from tests.support.control_plane import ControlPlane  # noqa: E402
from tests.support.objects import container  # noqa: E402
from tests.support.processes import eventually  # noqa: E402

TENANTS = int(os.environ.get("TENANTS", "1000"))
PODS_EACH = 10
PLAN = ladder().find("nodes-2")


def show(work, figure):
    print(f"{work:<58}{figure}", flush=True)


def populate(http):
    def add(number):
        name, namespace = f"t{number}", f"tenant-t{number}"
        http.post(kinds.NAMESPACE.path(), json={"metadata": {"name": namespace}}).raise_for_status()
        environment = [{"name": f"SETTING_{n}", "value": "x" * 40} for n in range(20)]  # to the size of a real pod
        for pod in range(PODS_EACH):
            containers = [container("100m", "128Mi", "500m", "512Mi", env=environment) for _ in range(2)]
            body = {"metadata": {"name": f"p{pod}"}, "spec": {"nodeName": f"n{number % 100}", "containers": containers}}
            http.post(kinds.POD.path(namespace), json=body).raise_for_status()
        tenant = kinds.TENANT.manifest(name) | {"spec": {"quotas": manifest_fields(PLAN.ceiling)}}
        http.post(kinds.TENANT.path(), json=tenant).raise_for_status()

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(add, range(TENANTS)))


def job(console, command, work):
    started = time.monotonic()
    child = subprocess.Popen([console.program, command], env=console.env, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    assert status == 0
    show(work, f"{time.monotonic() - started:6.1f} s, peak {usage.ru_maxrss / 1024:.0f} MB")


def reactions(kube, path, patch_for, expected_for):
    """Seconds from each of 15 edits until the quota's spec is right."""
    quota, seconds = f"{kinds.QUOTA.path('tenant-t0')}/tenant-quota", []
    for turn in range(15):
        started = time.monotonic()
        kube.patch(path or quota, json=patch_for(turn), headers={"Content-Type": "application/merge-patch+json"})
        eventually(lambda turn=turn: kube.get(quota).json()["spec"]["hard"]["limits.cpu"] == expected_for(turn), 120)
        seconds.append(time.monotonic() - started)
        time.sleep(4)  # so that the edits span a full pass
    return f"median {statistics.median(seconds):.2f} s, worst {max(seconds):.2f} s"


def close_a_month(http, database):
    """With each record moved two months back, so that last month is a whole one."""
    with closing(sqlite3.connect(database, timeout=60)) as db, db:
        db.execute(
            "UPDATE tenants_stay SET start = datetime(start, '-2 months'), watched_from = datetime(start, '-2 months')"
        )
        db.execute("UPDATE tenants_planevent SET occurred_at = datetime(occurred_at, '-2 months')")
    price = {"productSku": PLAN.sku, "amount": "80.00", "validFrom": "2020-01-01"}
    http.post("/v1/clusters/default/prices", json=price).raise_for_status()
    closed = http.post(f"/v1/clusters/default/statements/{Month.present() + -1}/close")
    assert len(closed.json()["issued"]) == TENANTS, closed.text[:300]
    show("Closing a month, over HTTP", f"{closed.elapsed.total_seconds():6.1f} s")


def main():
    programs.put_tools_on_path()
    with tempfile.TemporaryDirectory() as folder, ControlPlane(Path(folder)) as plane:
        kube = plane.http
        print(f"Making {TENANTS:,} tenants with {TENANTS * PODS_EACH:,} pods", flush=True)
        populate(kube)
        console = Console(Path(folder), KUBECONFIG=plane.kubeconfig, GENTIAN_MODE="enforce")
        token = console.administrator()
        job(console, "reconcile", "First pass, which makes every quota")
        last = f"{kinds.QUOTA.path(f'tenant-t{TENANTS - 1}')}/tenant-quota"
        eventually(lambda: kube.get(last).json()["status"].get("hard") == spell_all(PLAN.ceiling), 300)
        console.run("reconcile")
        job(console, "reconcile", "Full pass, with nothing to change")
        job(console, "sample", "Sampler pass")

        with console.serving(token=token) as http:
            time.sleep(45)  # the passes that a start sets off
            assert len(http.get("/v1/clusters/default/resources").json()["tenants"]) == TENANTS
            close_a_month(http, console.data / "console.sqlite3")
            edit = reactions(kube, None, lambda _: {"spec": {"hard": {"limits.cpu": "99"}}}, lambda _: "16")
            show("Watch: a hand-edited quota is put back", edit)
            tenant = f"{kinds.TENANT.path()}/t0"
            change = reactions(kube, tenant, lambda n: {"spec": {"quotas": {"cpu": 20 + n}}}, lambda n: str(20 + n))
            show("Watch: a changed Tenant is enforced", change)


main()
