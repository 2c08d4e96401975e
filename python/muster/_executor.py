"""muster.Executor."""

from __future__ import annotations

import concurrent.futures
import itertools
import operator
import os
import re
import shlex
import sys
import time
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from subprocess import CompletedProcess
from types import TracebackType
from typing import Any, Literal, TypeVar

from muster import _format, _frames
from muster._calls import Calls, Options, clean_label
from muster._engine import Engine
from muster._future import Future, ShellFuture
from muster._map import Mapping, Results

T = TypeVar("T")

_MAX_NEED = 1 << 62


def _count(name: str, value: int, least: int, most: int) -> int:
    if not least <= operator.index(value) <= most:
        raise ValueError(f"{name} must be from {least} to {most}, not {value}")
    return value


def _bytes_of(size: int | str) -> int:
    """As in `muster run --mem`, capitals are powers of 1,024 and small letters of 1,000."""
    if not isinstance(size, str):
        return _count("mem", size, 1, _MAX_NEED)
    match = re.fullmatch(r"\s*(\d+\.?\d*)\s*(?:([kmgtKMGT])(i?))?[bB]?\s*", size)
    if not match:
        raise ValueError(f"mem must be a number of bytes or a size such as '4G', not {size!r}")
    number, unit, binary = match.groups("")
    base = 1024 if unit.isupper() or binary else 1000
    return _count("mem", int(float(number) * base ** " kmgt".index(unit.lower())), 1, _MAX_NEED)


def _path_variables(*, named: bool) -> dict[str, str]:
    path = [os.path.abspath(place) for place in sys.path]
    return {
        _format.PATH_VARIABLE: os.pathsep.join([sys.executable, *path]),
        _format.NAMED_VARIABLE: "1" if named else "",
    }


class Executor(concurrent.futures.Executor):
    """Makes calls in lasting processes: on this machine, unless `pool` or `hosts` is given.

    slots: how many calls run at once on each machine; by default one for each core.
    pool: use this home's pool, as `muster run --pool` does.
    hosts: SSH logins, as for `muster run -S`.
    name: keep the results under this name. A script that is run again gets the result of each
        finished call whose function and arguments are the same.
    initializer, initargs: what each process calls before its first call.
    max_workers: the same as slots.
    """

    __module__ = "muster"

    def __init__(
        self,
        slots: int | None = None,
        *,
        pool: bool = False,
        hosts: str | Sequence[str] | None = None,
        name: str | None = None,
        initializer: Callable[..., object] | None = None,
        initargs: Iterable[object] = (),
        max_workers: int | None = None,
    ) -> None:
        options = ["--pool"] if pool else []
        if max_workers is not None and max_workers <= 0:
            raise ValueError("max_workers must be greater than 0")
        slots = max_workers if slots is None else slots
        if slots is not None:
            options += ["--jobs", str(_count("slots", slots, 1, 4096))]
        if hosts is not None and (pool or not hosts):
            raise ValueError("hosts must name a host, and cannot be combined with pool=True")
        logins = [hosts] if isinstance(hosts, str) else list(hosts or ())
        for login in logins:
            options += ["--sshlogin", login]
        host_count = sum(len(re.split("[,\n]", login)) for login in logins)
        self._expected_slots = host_count * (slots or os.cpu_count() or 1)
        if name is not None:
            options += ["--name", name]
        if initializer is not None and not callable(initializer):
            raise TypeError("initializer must be a callable")
        self._engine = Engine(options, _path_variables(named=bool(name)), asks_user=bool(hosts))
        try:
            start = None if initializer is None else (initializer, tuple(initargs))
            self._calls = Calls(self._engine, name, start)
        except BaseException:
            self._engine.interrupt()
            raise
        self._options = Options()
        self._settings: dict[str, Any] = {}
        self._origin: Executor | None = None
        weakref.finalize(self, self._engine.close).atexit = False

    @property
    def slots(self) -> int:
        """How many calls can run at once, on all the machines that are there now."""
        return self._engine.slots()

    @property
    def _max_workers(self) -> int:
        """Dask and joblib keep so many calls going. Hosts count before they have answered."""
        return max(self.slots, self._expected_slots)

    def options(
        self,
        *,
        cpus: float | None = None,
        mem: int | str | None = None,
        gpus: int | None = None,
        retries: int | None = None,
        timeout: float | None = None,
    ) -> Executor:
        """Returns a view of this executor whose calls have these options.

        cpus, mem, gpus: what each call reserves. mem is in bytes, or a size such as "4G".
        retries: how often a call that fails is tried again.
        timeout: the seconds after which a call is killed, and fails with TimeoutError.
        """
        given = {"cpus": cpus, "mem": mem, "gpus": gpus, "retries": retries, "timeout": timeout}
        settings = {**self._settings, **{k: v for k, v in given.items() if v is not None}}
        needs = {}
        if "cpus" in settings:
            if not 0.001 <= settings["cpus"] <= 1e6:
                raise ValueError(f"cpus must be from 0.001 to 1000000, not {cpus}")
            needs["cpus"] = round(settings["cpus"] * 1000)
        if "mem" in settings:
            needs["mem"] = _bytes_of(settings["mem"])
        if _count("gpus", settings.get("gpus", 0), 0, 64):
            needs["gpus"] = settings["gpus"]
        again = _count("retries", settings.get("retries", 0), 0, 1 << 30)
        if timeout is not None and not 0 < timeout < 1e9:
            raise ValueError(f"timeout must be a number of seconds above 0, not {timeout}")
        view = object.__new__(type(self))
        vars(view).update(vars(self), _origin=self, _settings=settings)
        view._options = Options(
            _frames.resources(needs, again + 1 if again else 0), settings.get("timeout", 0)
        )
        return view

    def submit(
        self, fn: Callable[..., T], /, *args: Any, **kwargs: Any
    ) -> concurrent.futures.Future[T]:
        """Schedules fn(*args, **kwargs). A future among the arguments stands for its result."""
        self._engine.check_open()
        future: Future[T] = Future()
        self._calls.submit(future, fn, args, kwargs, self._options)
        return future

    def map(
        self,
        fn: Callable[..., T],
        *iterables: Iterable[Any],
        timeout: float | None = None,
        chunksize: int = 1,
        buffersize: int | None = None,
    ) -> Iterator[T]:
        """As the built-in map(). chunksize has no effect, since short calls are batched anyway.

        With buffersize, at most so many items are taken ahead of the results that have been read,
        so the iterables may be endless.
        """
        if chunksize < 1:
            raise ValueError("chunksize must be >= 1.")
        if buffersize is not None and not isinstance(buffersize, int):
            raise TypeError("buffersize must be an integer or None")
        if buffersize is not None and buffersize < 1:
            raise ValueError("buffersize must be None or > 0")
        self._engine.check_open()
        deadline = None if timeout is None else time.monotonic() + timeout
        rest = zip(*iterables)
        rows = list(itertools.islice(rest, buffersize))
        mapping = Mapping(self._calls, fn, self._options, self)
        mapping.add(rows)
        if buffersize:
            return mapping.results(deadline, rest, buffersize)
        return Results(mapping.results(deadline, None, 0), len(rows))

    def shell(
        self,
        command: str | Sequence[str | os.PathLike[str]],
        *,
        input: str | bytes | concurrent.futures.Future[Any] | None = None,  # noqa: A002
        text: bool = True,
        check: bool = False,
    ) -> concurrent.futures.Future[CompletedProcess[Any]]:
        """Runs a line of `sh` or a list of words, as subprocess.run() does."""
        self._engine.check_open()
        words = command if isinstance(command, str) else [os.fspath(word) for word in command]
        label = clean_label(words if isinstance(words, str) else shlex.join(words))
        future: Future[CompletedProcess[Any]] = Future() if check else ShellFuture()
        self._calls.submit(
            future, _format.shell, (words, input, text), {}, self._options, None, label
        )
        return future

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        self._engine.close(cancel=cancel_futures)
        if wait:
            self._engine.wait()

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> Literal[False]:
        if isinstance(error, KeyboardInterrupt):
            self._engine.interrupt()
        else:
            self.shutdown()
        return False

    def __reduce__(self) -> tuple[Any, ...]:
        raise TypeError("cannot pickle a muster.Executor; a call cannot submit to its own executor")
