"""Lets a request that only reads ask the database once for what many of its parts need."""

from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import wraps
from typing import Any, TypeVar, cast

Function = TypeVar("Function", bound=Callable[..., Any])

_results: ContextVar[dict[Hashable, Any] | None] = ContextVar("results_of_this_read", default=None)


@contextmanager
def reading() -> Iterator[None]:
    """Writes and jobs never run inside this, so they always see the present rows."""
    token = _results.set({})
    try:
        yield
    finally:
        _results.reset(token)


def is_reading() -> bool:
    return _results.get() is not None


def once_per_read(function: Function) -> Function:
    """Its arguments are positional and hashable. Callers share the result, and must not change it."""

    @wraps(function)
    def remembering(*arguments: Hashable) -> Any:
        results = _results.get()
        if results is None:
            return function(*arguments)
        if (function, arguments) not in results:
            results[function, arguments] = function(*arguments)
        return results[function, arguments]

    return cast(Function, remembering)
