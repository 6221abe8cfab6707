"""The two shapes in which people run the console."""

import json
import os
import re
import sqlite3
import subprocess
import sys
from contextlib import ExitStack, closing
from pathlib import Path

import httpx
import psycopg

from tests.support.console import BIN, Console
from tests.support.programs import ROOT
from tests.support.servers import start_redis

TIMEOUT_SECONDS = 1800
SIGN_IN = """
from django.test import Client
from gentian_console.access.models import User
client = Client()
client.force_login(User.objects.get(username="ada"), "django.contrib.auth.backends.ModelBackend")
print(client.session.session_key)
"""


class Shape(ExitStack):
    def __init__(self, fleet):
        super().__init__()
        self.fleet, self.clusters, self.first = fleet, fleet.clusters, fleet.clusters[0]
        self.folder = fleet.folder / type(self).__name__
        self.parts = {}  # the id of each process, by its name
        self.servers = []  # the ids of the database and the broker

    def __enter__(self):
        super().__enter__()
        repos = [str(cluster.new_remote(self.folder).path) for cluster in self.clusters]
        settings = {"KUBECONFIG": self.first.plane.kubeconfig, "GENTIAN_CLUSTER": "test", "GENTIAN_REPO": repos[0]}
        further = [
            {"name": cluster.name, "kubeconfig": cluster.plane.kubeconfig, "mode": "enforce", "repo": repo}
            for cluster, repo in zip(self.clusters[1:], repos[1:], strict=True)
        ]
        if further:
            (self.folder / "clusters.yaml").write_text(json.dumps(further))
            settings["GENTIAN_CLUSTERS_FILE"] = str(self.folder / "clusters.yaml")
        settings |= self.prepare()
        self.console = Console(
            self.folder, GENTIAN_MODE="enforce", GENTIAN_REQUESTS="true", PYTHONPATH=str(ROOT), **settings
        )
        self.console.timeout = TIMEOUT_SECONDS
        self.token = self.console.administrator()
        return self

    def __exit__(self, kind, *details):
        if kind:  # the logs go with the folder, and a run is too long to repeat for them
            for log in self.folder.glob("*.log"):
                print(f"The end of {log.name}:", *log.read_text().splitlines()[-15:], sep="\n", file=sys.stderr)
        return super().__exit__(kind, *details)

    def prepare(self):
        """Returns the shape's own settings."""
        return {}

    def start(self):
        """`http` then has a token, and `browser` a session."""
        self.http = self.enter_context(self.console.serving(token=self.token))
        self.http.timeout = TIMEOUT_SECONDS
        cookies = {"sessionid": self.inside(SIGN_IN).strip()}
        self.browser = self.enter_context(httpx.Client(base_url=self.http.base_url, cookies=cookies, trust_env=False))
        self.browser.timeout = TIMEOUT_SECONDS
        for client in (self.http, self.browser):
            client.event_hooks["response"].append(_require_success)
        (self.parts["web"],) = self.console.process.children()

    def inside(self, code, **settings):
        console = Console(self.folder, **self.console.env | settings)
        console.timeout = TIMEOUT_SECONDS
        return console.run("shell", "-v0", "-c", code)

    def gentian(self, *arguments, stdin=""):
        login = {"GENTIAN_SERVER": str(self.http.base_url), "GENTIAN_TOKEN": self.token}
        env = self.console.env | ({} if arguments[0] in ("login", "logout") else login)
        command = [BIN / "kubectl-gentian", *arguments]
        done = subprocess.run(command, env=env, input=stdin, capture_output=True, text=True, check=False)
        assert done.returncode in (0, 3), f"{arguments}: {done.stderr}"  # 3: a report with a gap
        return done.stdout

    def cpu_seconds(self):
        """Of the console's processes, with git and all else that they have run."""
        return cpu_seconds_of([self.console.process.child.pid, *self.parts.values()])

    def servers_cpu_seconds(self):
        return cpu_seconds_of(self.servers)

    def peak_bytes(self, part):
        return peak_bytes_of(self.parts[part])


class OneServe(Shape):
    title = "one serve on SQLite"

    def start(self):
        super().start()
        (self.parts["jobs"],) = _children(self.parts["web"])

    def query(self, sql, rows=None):
        with closing(sqlite3.connect(self.console.data / "console.sqlite3", timeout=60)) as db, db:
            return db.executemany(sql, rows) if rows else db.execute(sql).fetchall()


class AtScale(Shape):
    title = "PostgreSQL and Redis"

    def prepare(self):
        redis, broker = start_redis(self.folder)
        self.callback(redis.kill)
        self.servers += [redis.child.pid, self.fleet.postgres.process.child.pid]
        return {"GENTIAN_DATABASE_URL": self.fleet.postgres.create("console"), "GENTIAN_BROKER_URL": broker}

    def start(self):
        super().start()
        for part in ("worker", "beat", "watch"):
            self.parts[part] = self.enter_context(self.console.running(part)).child.pid

    def query(self, sql, rows=None):
        with psycopg.connect(self.fleet.postgres.url("console"), options="-c timezone=UTC") as db:
            if rows:
                return db.cursor().executemany(sql.replace("?", "%s"), rows)
            cursor = db.execute(sql)
            return cursor.fetchall() if cursor.description else None


def _require_success(answer):
    assert not answer.is_error, f"{answer.request.method} {answer.url}: {answer.read()[:500]}"


def peak_bytes_of(pid):
    return 1024 * int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1])


def cpu_seconds_of(roots):
    processes = {pid for root in roots for pid in _with_descendants(root)}
    return sum(map(own_cpu_seconds, processes))


def own_cpu_seconds(pid):
    return _ticks(pid) / os.sysconf("SC_CLK_TCK")


def _children(pid):
    return [child for task in Path(f"/proc/{pid}/task").glob("*") for child in _read(task / "children").split()]


def _with_descendants(pid):
    return [str(pid), *(descendant for child in _children(pid) for descendant in _with_descendants(child))]


def _ticks(pid):
    """User and system time, its own and that of its ended children."""
    return sum(map(int, _read(Path(f"/proc/{pid}/stat")).rpartition(")")[2].split()[11:15]))


def _read(path):
    try:
        return path.read_text()
    except OSError:  # it has just ended
        return ""
