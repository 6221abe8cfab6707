"""The installed `gentian-console`, run as its users run it."""

import os
import shutil
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx

from tests.support.processes import Process, free_port, http_client
from tests.support.shared_folders import built_once

BIN = Path(sys.executable).parent


class Console:
    timeout = 300  # seconds, for a command

    def __init__(self, folder, program=BIN / "gentian-console", **settings):
        self.folder, self.data = folder, folder / "console-data"
        self.program = program if isinstance(program, list) else [program]
        inherited = {name: os.environ[name] for name in ("PATH", "GOMAXPROCS") if name in os.environ}
        self.env = inherited | {"HOME": str(folder), "GENTIAN_DATA_DIR": str(self.data), **settings}

    def attempt(self, *arguments, stdin=""):
        command = [*self.program, *arguments]
        return subprocess.run(
            command,
            env=self.env,
            cwd=self.folder,
            input=stdin,
            text=True,
            capture_output=True,
            timeout=self.timeout,
            check=False,
        )

    def run(self, *arguments, stdin=""):
        done = self.attempt(*arguments, stdin=stdin)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def administrator(self):
        """Returns Ada's token. A new SQLite database is copied from the first, since migrating takes seconds."""
        database = self.data / "console.sqlite3"
        if "GENTIAN_DATABASE_URL" in self.env or database.exists():
            return self._add_administrator()
        first = Console(built_once(_console_with_administrator))
        self.data.mkdir(exist_ok=True)
        shutil.copy(first.data / database.name, database)
        return (first.folder / "token").read_text()

    def _add_administrator(self):
        self.run("adduser", "ada", "--email", "ada@example.com", "--group", "gentian:platform:admin")
        return self.run("token", "ada").removesuffix("\n")

    @contextmanager
    def running(self, part, celery=(BIN / "celery",)):
        """A worker, a beat or the watch."""
        job = [*celery, "-A", "gentian_console", part, *["-n", self.folder.name] * (part == "worker")]
        command = [*self.program, part] if part == "watch" else job
        process = Process(command, self.folder / f"{part}.log", env=self.env, cwd=self.folder)
        try:
            yield process
        finally:
            process.kill()

    @contextmanager
    def serving(self, *command, token=None, port=None):
        port = port or free_port()
        arguments = [*self.program, *(command or ["serve"]), "--port", port]
        self.process = Process(arguments, self.folder / f"console-{port}.log", env=self.env, cwd=self.folder)
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        try:
            with http_client(f"http://127.0.0.1:{port}", headers=headers, timeout=60) as http:

                def healthy():
                    with suppress(httpx.TransportError):
                        return http.get("/healthz").is_success

                self.process.await_ready(healthy)
                yield http
        finally:
            self.process.kill()


def _console_with_administrator(folder):
    (folder / "token").write_text(Console(folder)._add_administrator())
