"""Runs Python functions on this machine, on a pool or on SSH hosts, with results that last.

    with muster.Executor() as here:
        squares = list(here.map(pow, range(1000), [2] * 1000))

Scheduling, retries, transfer and the keeping of results are the work of the `muster` program,
which each executor starts as a child.
"""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from muster._errors import RemoteTraceback, WorkerError
    from muster._executor import Executor

__all__ = ["Executor", "RemoteTraceback", "WorkerError"]


def __getattr__(name: str) -> object:
    """Imports the client at its first use, since a worker starts sooner without it."""
    if name not in __all__:
        raise AttributeError(f"module 'muster' has no attribute '{name}'")
    from muster import _errors, _executor

    return getattr(_executor if name == "Executor" else _errors, name)


def __dir__() -> list[str]:
    return __all__
