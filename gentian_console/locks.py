"""Locks that end with the process that holds them."""

from collections.abc import Iterator
from contextlib import contextmanager

import psycopg
from django.conf import settings
from django.db import connection
from filelock import FileLock, Timeout

from gentian_console.errors import Unavailable


@contextmanager
def file_lock(name: str, seconds: float) -> Iterator[None]:
    """Excludes every thread and process that shares the data folder."""
    folder = settings.GENTIAN_DATA_DIR / "locks"
    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / f"{name}.lock")
    try:
        lock.acquire(timeout=seconds, poll_interval=0.01)
    except Timeout:
        raise _busy(name, seconds) from None
    try:
        yield
    finally:
        lock.release()


@contextmanager
def shared_lock(name: str, seconds: float) -> Iterator[None]:
    """Excludes everything that shares the database."""
    if connection.vendor != "postgresql":
        with file_lock(name, seconds):
            yield
        return
    # On a connection of its own, outside the pool, so that the lock lasts exactly as long as that does.
    with connection.wrap_database_errors, psycopg.connect(**connection.get_connection_params(), autocommit=True) as db:
        db.execute("SELECT set_config('lock_timeout', %s, false)", [f"{seconds * 1000:.0f}"])
        try:
            db.execute("SELECT pg_advisory_lock(hashtext(%s))", [f"gentian-console {name}"])
        except psycopg.errors.LockNotAvailable:
            raise _busy(name, seconds) from None
        yield


def _busy(name: str, seconds: float) -> Unavailable:
    return Unavailable(f"The {name} lock was busy for {seconds:g} s. Try again.", code="busy")
