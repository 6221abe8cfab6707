"""Servers on free loopback ports, and waiting for what they do."""

import os
import signal
import socket
import ssl
import subprocess
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import httpx
from filelock import FileLock, Timeout

# Below the range that the kernel hands to outgoing connections, one of which could take a port before its server does.
_PORTS = range(12_000, 32_000)
_CLAIMS = Path(tempfile.gettempdir(), f"gentian-test-ports-{os.getuid()}")
_claimed = []


def free_port():
    """It is this process's until that ends, so no other test gets it while its server starts or restarts."""
    _CLAIMS.mkdir(exist_ok=True)
    for port in _PORTS:
        claim = FileLock(_CLAIMS / str(port), thread_local=False)
        with suppress(Timeout, OSError):
            claim.acquire(timeout=0)
            _claimed.append(claim)
            socket.create_server(("127.0.0.1", port)).close()
            return port
    raise RuntimeError("No port is free.")


def http_client(base_url, **options):
    """For plain HTTP on loopback. It trusts no authority, since loading the system's is slow."""
    no_trust = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    return httpx.Client(base_url=base_url, trust_env=False, verify=no_trust, **options)


def eventually(check, seconds=20):
    """Returns the check's first true result. An AssertionError counts as "not yet"."""
    began = time.monotonic()
    while (waited := time.monotonic() - began) < seconds:
        with suppress(AssertionError):
            if result := check():
                return result
        time.sleep(min(0.05 + waited / 5, 0.5))  # each check takes CPU time from the work that it waits for
    result = check()
    assert result, f"still not so after {seconds} s"
    return result


def children_of(pid):
    """Those that its main thread has started."""
    with suppress(FileNotFoundError):
        return Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    return []


def has_ended(pid):
    with suppress(FileNotFoundError):
        return "zombie" in Path(f"/proc/{pid}/status").read_text()
    return True


class Process:
    def __init__(self, command, log, **options):
        self.command, self.log, self.options = [str(part) for part in command], log, options
        self.start()

    def start(self):
        with self.log.open("a") as log:
            self.child = subprocess.Popen(
                self.command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True, **self.options
            )

    def kill(self):
        """With its children, and with no chance to clean up."""
        with suppress(ProcessLookupError):
            os.killpg(self.child.pid, signal.SIGKILL)
        self.child.wait()

    def children(self):
        return children_of(self.child.pid)

    def await_ready(self, check, seconds=90):
        def ready():
            if self.child.poll() is not None:
                raise RuntimeError(f"{self.command[0]} ended:\n{self.log.read_text()[-3000:]}")
            return check()

        eventually(ready, seconds)
