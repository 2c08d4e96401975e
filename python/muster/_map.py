"""Executor.map(). Calls that prove very short go in batches, since a task costs more than they do.

A worker gives back the rest of a batch that turns out slow, so no call waits long behind another.
A batch whose process dies is submitted again as single calls, of which only the guilty one fails.
"""

from __future__ import annotations

import concurrent.futures
import itertools
import pickle
import threading
import time
from binascii import b2a_base64
from collections import deque
from collections.abc import Callable, Generator, Iterator
from functools import partial
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from muster import _format
from muster._calls import ARGUMENT_BYTES, Calls, Function, Options, are_atoms
from muster._future import Future

if TYPE_CHECKING:
    from muster._format import BatchResult

T = TypeVar("T")
Row = tuple[object, ...]

_SHORT_CALL_US = 200
_BATCH_US = 4000
_MAX_BATCH = 8192
_GROWTH = 16
# So many tasks are out at first. The window widens while calls are long, and at once if none has
# ended after a moment.
_FIRST_WINDOW, _WIDE_WINDOW, _WIDEST_WINDOW = 32, 4096, 1 << 16
_MOMENT_SECONDS = 0.25


class _Run:
    """Consecutive calls that are yet to be submitted: rows[at:], of which the first is number."""

    def __init__(self, number: int, rows: list[Row], *, singly: bool = False) -> None:
        self.number, self.rows, self.singly, self.at = number, rows, singly, 0


class Mapping:
    def __init__(
        self, calls: Calls, call: Callable[..., object], options: Options, executor: object
    ) -> None:
        self._executor = executor  # which would shut down if nothing referred to it
        self._calls, self._call, self._options = calls, call, options
        self._function: Function | None = None
        self._takes_objects = False  # the function is the same whatever the arguments are
        # Each call of a named executor is kept by itself, and options apply to each call.
        self._batches = not (calls.name or options.spec or options.timeout)
        self._window = _FIRST_WINDOW if self._batches else 1 << 62
        self._size = 1
        self._changed = threading.Condition()
        self._runs: deque[_Run] = deque()
        self._out: set[Future[Any]] = set()
        self._done: dict[int, tuple[Future[Any] | None, BatchResult | None]] = {}
        self._count = 0
        self._measured = self._stopped = self._submitting = False
        try:
            self._function = calls.function(call, alone=False)
            self._takes_objects = bool(self._function)
            self._function = self._function or calls.function(call, alone=True)
        except Exception:
            self._function = None  # so each call fails as it would by submit()

    def add(self, rows: list[Row]) -> None:
        engine = self._calls.engine
        with self._changed:
            engine.maps[self] = self.stop
            try:
                engine.check_open()
                self._runs.append(_Run(self._count, rows))
                self._count += len(rows)
            finally:
                self._submit()
            if self._runs and self._count == len(rows):
                timer = threading.Timer(_MOMENT_SECONDS, self._widen)
                timer.daemon = True
                timer.start()

    def _widen(self) -> None:
        with self._changed:
            if not self._measured:
                self._window = max(_WIDE_WINDOW, 2 * self._calls.engine.slots())
                self._submit()

    def _pack(self, rows: list[Row]) -> tuple[int, bytes]:
        """Returns how many of the rows make a batch, and its pickle."""
        function = self._function
        assert function
        if are_atoms(list(itertools.chain.from_iterable(rows))):
            while len(rows) > 1:
                data = pickle.dumps(rows, _format.PROTOCOL)
                if len(data) <= ARGUMENT_BYTES:
                    return len(rows), data
                rows = rows[: len(rows) * ARGUMENT_BYTES // len(data) * 7 // 8]
            return 0, b""
        packed: list[bytes] = []
        room = ARGUMENT_BYTES
        for row in rows if self._takes_objects else ():
            try:
                data, inputs, _ = self._calls.arguments(function, row, [], 0)
            except Exception:
                break
            room -= len(data) + 8
            if inputs or room < 0:
                break
            packed.append(data)
        return len(packed), pickle.dumps(packed, _format.PROTOCOL)

    def _submit_next(self, run: _Run) -> None:
        future: Future[Any] = Future()
        function, count, data = self._function, 0, b""
        if function and self._size > 1 and not run.singly:
            rows = run.rows[run.at : run.at + self._size]
            count, data = self._pack(rows)
            self._size = max(count, 1) if count < len(rows) else self._size
        rows = run.rows[run.at : run.at + max(count, 1)]
        if function and count > 1:
            future.engine, future.label = self._calls.engine, function.label
            start = function.args_with(f"{function.label} ({count} calls)") + _format.BATCH
            args = start + b2a_base64(data, newline=False) + b"\0"
            self._calls.send(future, function, args, self._options)
        else:
            known = function if self._takes_objects or are_atoms(rows[0]) else None
            self._calls.submit(future, self._call, rows[0], {}, self._options, known)
        self._out.add(future)
        number = run.number + run.at
        run.at += len(rows)
        future.add_done_callback(partial(self._take, number, rows))

    def _submit(self) -> None:
        if self._submitting:
            return
        self._submitting = True
        try:
            while self._runs and len(self._out) < self._window and not self._stopped:
                if self._runs[0].at == len(self._runs[0].rows):
                    self._runs.popleft()
                else:
                    self._submit_next(self._runs[0])
        except RuntimeError as error:  # the executor is broken
            failed: Future[Any] = Future()
            failed.set_exception(error)
            for run in self._runs:
                if run.at < len(run.rows):
                    self._done[run.number + run.at] = failed, None
            self._runs.clear()
            self._changed.notify_all()
        finally:
            self._submitting = False
        if not self._runs and not self._out:
            self._calls.engine.end_map(self)

    def _learn(self, count: int, runtime_us: int) -> None:
        self._measured = True
        call_us = max(runtime_us, 1) / count
        if call_us < _SHORT_CALL_US and self._batches:
            most = min(max(count * _GROWTH, self._size), _MAX_BATCH)
            self._size = min(int(_BATCH_US / call_us), most)
        else:
            self._size = 1
            self._window += self._window < _WIDEST_WINDOW

    def _take(self, number: int, rows: list[Row], future: Any) -> None:
        with self._changed:
            self._out.discard(future)
            succeeded = future.blame() is None
            count = len(rows)
            if count == 1 or future.cancelled():
                self._done[number] = future, None
            elif batch := future.result() if succeeded else future.batch:
                count = len(batch[0]) + (not succeeded)
                self._done[number] = None if succeeded else future, batch
            else:
                count = 0
            if succeeded:
                self._learn(count, future.runtime_us)
            if count < len(rows) and not self._stopped:
                # After a slow call or a failure, the next few show whether the rest are short.
                split = count + _FIRST_WINDOW if count else len(rows)
                self._runs.appendleft(_Run(number + split, rows[split:]))
                self._runs.appendleft(_Run(number + count, rows[count:split], singly=True))
            self._submit()
            self._changed.notify_all()

    def stop(self) -> None:
        with self._changed:
            self._stopped = True
            self._runs.clear()
            out = list(self._out)
            self._calls.engine.end_map(self)
            self._changed.notify_all()
        self._calls.engine.withdraw(out)

    def _await(
        self, number: int, deadline: float | None
    ) -> tuple[Future[Any] | None, BatchResult | None]:
        with self._changed:
            while number not in self._done:
                if self._stopped and not self._out:
                    raise concurrent.futures.CancelledError
                if not self._changed.wait(
                    None if deadline is None else deadline - time.monotonic()
                ):
                    raise concurrent.futures.TimeoutError
            return self._done.pop(number)

    def results(
        self, deadline: float | None, rest: Iterator[Row] | None, bound: int
    ) -> Generator[Any, None, None]:
        """rest has the rows that are not yet added, of which so many may be ahead of the reader."""
        number = 0
        try:
            while True:
                room = bound - (self._count - number)
                if rest and room >= max(min(self._size, bound // 4), 1):
                    rows = list(itertools.islice(rest, room))
                    rest = rest if len(rows) == room else None
                    if rows:
                        self.add(rows)
                if number == self._count:
                    return
                future, batch = self._await(number, deadline)
                if batch:
                    number += len(batch[0])
                    yield from _values_of(batch)
                if future:
                    number += 1
                    values = [future.result()]
                    del future  # so that nothing here keeps the value alive
                    yield values.pop()
        finally:
            self.stop()


def _values_of(batch: BatchResult) -> Iterator[Any]:
    values: list[Any] = batch[0]
    pickled = batch[1]
    if not pickled:
        return iter(values)
    places = set(pickled)
    return (pickle.loads(it) if place in places else it for place, it in enumerate(values))


class Results(Generic[T]):
    """A map's results, with their number, which a progress bar takes as its total."""

    def __init__(self, results: Generator[T, None, None], count: int) -> None:
        self._results, self._count = results, count

    def __iter__(self) -> Iterator[T]:
        return self._results

    def __next__(self) -> T:
        return next(self._results)

    def __len__(self) -> int:
        return self._count

    def close(self) -> None:
        self._results.close()
