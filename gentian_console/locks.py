"""Locks that end with the process that holds them."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.conf import settings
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
        raise Unavailable(f"The {name} lock was busy for {seconds:g} s. Try again.", code="busy") from None
    try:
        yield
    finally:
        lock.release()
