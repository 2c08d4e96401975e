"""The package's own exceptions."""

from __future__ import annotations


class WorkerError(RuntimeError):
    """A call gave no result, as when its process crashed. Other calls are not affected."""

    __module__ = "muster"


class RemoteTraceback(Exception):  # noqa: N818
    """The cause of each exception that a call has raised. Its text is the worker's traceback."""

    __module__ = "muster"
