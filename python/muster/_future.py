"""The future of one task. It is unpickled only when it is asked for its value, so a value that just
passes from one call to the next is never loaded here.
"""

from __future__ import annotations

import concurrent.futures
import os
import pickle
import signal
import subprocess
import threading
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, TypeVar

from muster import _frames
from muster._errors import RemoteTraceback, WorkerError
from muster._format import SIZE

if TYPE_CHECKING:
    from muster._engine import Engine
    from muster._format import BatchResult, Failure
    from muster._modules import Package
    from muster._spool import Spool

T = TypeVar("T")


class Future(concurrent.futures.Future[T]):
    # The base class's own.
    _condition: threading.Condition
    _state: str
    _result: T
    _exception: BaseException | None

    engine: Engine
    label: str
    seq = 0  # its task's number, or 0 if it has none
    recipe = b""
    packages: Sequence[Package] = ()  # that its value may need
    # Until it is done: its dependencies, and the files of its inputs.
    inputs: Sequence[object] = ()
    timeout = 0.0
    runtime_us = 0
    batch: BatchResult | None = None  # what a failed task has sent
    _pickle: bytes | Spool | None = None

    def _load(self) -> None:
        with self._condition:
            if self._pickle is None:
                return
            try:
                if isinstance(self._pickle, bytes):
                    self._result = pickle.loads(self._pickle[SIZE.size :])
                else:
                    self._result = self._pickle.load()
            except Exception as error:
                self._exception = _name_unloadable(f"the result of {self.label}", error)
            self._pickle = None

    def result(self, timeout: float | None = None) -> T:
        try:
            if self._state != "FINISHED":
                super().exception(timeout)
            self._load()
            return self._result if self._exception is None else super().result()
        finally:
            del self  # or the exception's traceback would keep it in a cycle

    def exception(self, timeout: float | None = None) -> BaseException | None:
        super().exception(timeout)
        self._load()
        return self._exception

    def cancel(self) -> bool:
        """If this is True, the call has not begun, and never will."""
        if self._state == "PENDING":
            self.engine.withdraw([self])
        return self.cancelled()

    def running(self) -> bool:
        if self._state == "PENDING":
            self.engine.inquire(self)
        return super().running()

    def note_running(self) -> None:
        with self._condition:
            if self._state == "PENDING":
                self.set_running_or_notify_cancel()

    def note_cancelled(self) -> None:
        """Any thread may call this, any number of times."""
        with self._condition:
            if self._state == "RUNNING":
                self._state = "PENDING"  # `muster cancel` has killed it
        super().cancel()
        with self._condition:
            if self._state == "CANCELLED":
                self.set_running_or_notify_cancel()

    def succeed(self, value: bytes | Spool, runtime_us: int) -> None:
        self._pickle = value
        self.runtime_us = runtime_us
        self.set_result(None)  # type: ignore[arg-type]
        self.inputs = ()

    def blame(self) -> BaseException | None:
        """What the calls that depend on it fail with, if it has ended without success."""
        if self.cancelled():
            return concurrent.futures.CancelledError(f"the call of {self.label} was cancelled")
        return self._exception

    def fail(self, error: BaseException) -> None:
        self.set_exception(error)
        self.inputs = ()

    def take_failure(self, piece: _frames.Piece) -> None:
        if piece.cause == _frames.CANCELLED:
            self.note_cancelled()
        elif piece.cause == _frames.BLOCKED:
            causes = (it.blame() for it in self.inputs if isinstance(it, Future))
            self.fail(next((it for it in causes if it is not None), WorkerError(piece.trouble)))
        elif piece.out[: SIZE.size] == SIZE.pack(max(len(piece.out) - SIZE.size, 0)) and (
            piece.exit_code > 0
        ):
            self.batch = pickle.loads(piece.out[SIZE.size :])
            assert self.batch
            assert self.batch[2]
            self.fail(self._raised(self.batch[2], piece.node))
        else:
            self.fail(self._describe_death(piece))

    def _raised(self, failure: Failure, node: str) -> BaseException:
        data, text, by_initializer = failure
        error: BaseException
        try:
            error = pickle.loads(data)
        except Exception as cause:
            error = _name_unloadable(f"the exception that {self.label} raised on {node}", cause)
        error.__cause__ = RemoteTraceback(f'on {node}\n"""\n{text}"""')
        if not by_initializer:
            return error
        broken = concurrent.futures.BrokenExecutor(f"the initializer failed on {node}: {error!r}")
        broken.__cause__ = error
        self.engine.abort(broken)
        return broken

    def _describe_death(self, piece: _frames.Piece) -> Exception:
        where = f"{self.label} on {piece.node}"
        if piece.signal == signal.SIGALRM and self.timeout:
            return concurrent.futures.TimeoutError(f"{where} took more than {self.timeout:g} s")
        if piece.never_started:
            last_line = os.fsdecode(piece.err).strip().rpartition("\n")[2]
            return WorkerError(f"{self.label} cannot run on {piece.node}: {last_line}")
        if piece.trouble:
            return WorkerError(f"the call of {where} failed: {piece.trouble}")
        if piece.signal:
            name = signal.strsignal(piece.signal)
            return WorkerError(
                f"the process of {where} was killed by signal {piece.signal} ({name})"
            )
        if piece.exit_code < 0:
            return concurrent.futures.TimeoutError(f"{where} passed its job's time-out")
        return WorkerError(f"the process of {where} exited with status {piece.exit_code}")


class ShellFuture(Future[Any]):
    """A command that fails is a failed task, though its future has a result."""

    _error: BaseException | None = None

    def blame(self) -> BaseException | None:
        return self._error or super().blame()

    def fail(self, error: BaseException) -> None:
        if not isinstance(error, subprocess.CalledProcessError) or not self.batch:
            super().fail(error)
            return
        self._error = error
        self.set_result(
            subprocess.CompletedProcess(error.cmd, error.returncode, error.stdout, error.stderr)
        )
        self.inputs = ()


def _name_unloadable(what: str, cause: Exception) -> Exception:
    error = pickle.UnpicklingError(f"{what} cannot be loaded on {os.uname().nodename}: {cause!r}")
    error.__cause__ = cause
    return error
