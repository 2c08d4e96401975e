"""Calls, their futures, and what comes back."""

from __future__ import annotations

import asyncio
import concurrent.futures
import itertools
import os
import pickle
import signal
import subprocess
import sys
import threading
import time
import types
from pathlib import Path
from typing import Any

import pytest
from support import ON_POOL, PLACE, Gate, eventually

import muster


class PickyError(Exception):
    def __init__(self, code: int, *, reason: str) -> None:
        super().__init__(f"code {code}: {reason}")
        self.code = code


class Counter:
    count = 0

    def step(self) -> int:
        self.count += 1
        return self.count


class NotesItsLoading:
    def __init__(self, gate: Gate) -> None:
        self.gate = gate

    def __setstate__(self, state: dict[str, Gate]) -> None:
        self.gate = state["gate"]
        self.gate.note(os.getpid())


def raise_picky() -> None:
    raise PickyError(7, reason="too late")


def occupy(executor: muster.Executor, gate: Gate) -> list[concurrent.futures.Future[object]]:
    holders = [executor.submit(gate.hold, "held") for _ in range(2)]
    eventually(lambda: gate.log == ["held", "held"])
    return holders


def test_lambdas_closures_and_keywords_run_in_warm_processes(executor: muster.Executor) -> None:
    offset = 10
    assert executor.slots == 2
    assert executor.submit(lambda x, *, y: x + y + offset, 1, y=2).result() == 13
    pids = {future.result() for future in [executor.submit(os.getpid) for _ in range(3000)]}
    assert len(pids) <= 2
    assert os.getpid() not in pids


def test_many_short_calls_each_get_their_own_result(executor: muster.Executor) -> None:
    futures = [executor.submit(divmod, 1000, i % 700) for i in range(5000)]
    for i, future in enumerate(futures):
        if i % 700:
            assert future.result() == divmod(1000, i % 700)
        else:
            assert isinstance(future.exception(), ZeroDivisionError)


def test_a_function_has_what_it_held_at_each_submit(executor: muster.Executor) -> None:
    number, numbers = 0, [0]

    def read() -> int:
        return number

    def read_list() -> int:
        return numbers[0]

    futures = []
    for number in range(3):
        numbers[0] = number
        futures += [executor.submit(read), executor.submit(read_list)]
    assert [future.result() for future in futures] == [0, 0, 1, 1, 2, 2]


def test_each_call_gets_its_own_objects_which_share_what_they_shared(
    executor: muster.Executor,
) -> None:
    counter, shared = Counter(), [1]
    assert [executor.submit(counter.step).result() for _ in range(5)] == [1] * 5
    assert executor.submit(lambda a, b: a is b[0], shared, [shared]).result()
    assert executor.submit(shared.__eq__, shared).result()
    assert set(executor.map(list.pop, [[1, 2]] * 3000)) == {2}


def test_an_exception_comes_back_as_itself_with_its_traceback(executor: muster.Executor) -> None:
    with pytest.raises(PickyError, match=r"^code 7: too late$") as raised:
        executor.submit(raise_picky).result()
    assert raised.value.code == 7
    assert isinstance(raised.value.__cause__, muster.RemoteTraceback)
    assert "in raise_picky\n    raise PickyError(7" in str(raised.value.__cause__)
    assert isinstance(executor.submit(sys.exit, 3).exception(), SystemExit)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        ((os._exit, 3), "status 3"),
        ((os._exit, 0), "status 0"),
        ((signal.raise_signal, signal.SIGKILL), "signal 9"),
    ],
)
def test_a_crash_fails_that_call_alone(executor: muster.Executor, call: Any, words: str) -> None:
    futures = [executor.submit(*call) if i == 300 else executor.submit(abs, -i) for i in range(600)]
    with pytest.raises(muster.WorkerError, match=words):
        futures.pop(300).result()
    assert [future.result() for future in futures] == [i for i in range(600) if i != 300]


def test_what_cannot_be_pickled_or_imported_is_named_with_its_node(
    executor: muster.Executor, monkeypatch: pytest.MonkeyPatch
) -> None:
    here = os.uname().nodename
    node = "(one|two)" if ON_POOL else here
    with pytest.raises(pickle.PicklingError, match=f"argument of id .* on {here}.*_thread.lock"):
        executor.submit(id, threading.Lock()).result()
    with pytest.raises(pickle.PicklingError, match=f"result of <lambda>, a lock, .* on {node}"):
        executor.submit(lambda: threading.Lock()).result()  # noqa: PLW0108
    module = types.ModuleType("only_here")
    monkeypatch.setitem(sys.modules, "only_here", module)
    with pytest.raises(ModuleNotFoundError, match=f"'only_here' on {node}"):
        executor.submit(lambda: module.__name__).result()


def test_a_future_is_a_dependency_whose_value_is_not_loaded_here(
    executor: muster.Executor, gate: Gate
) -> None:
    first = executor.submit(NotesItsLoading, gate)
    name = executor.submit(lambda it: type(it).__name__, first)
    assert name.result() == "NotesItsLoading"
    assert len(gate.log) == 1
    assert gate.log != [str(os.getpid())]
    parts = [executor.submit(abs, -i) for i in range(100)]
    concurrent.futures.wait(parts[:50])
    assert (
        executor.submit(lambda x, it: x + sum(it["all"]), parts[7], it={"all": parts}).result()
        == 4957
    )
    link = executor.submit(int)
    for _ in range(100):
        link = executor.submit(lambda x: x + 1, link)
    assert executor.submit(lambda: link).result() == 100  # type: ignore[comparison-overlap]


def test_a_failure_passes_to_what_depends_on_it(executor: muster.Executor, gate: Gate) -> None:
    failed = executor.submit(raise_picky)
    last = executor.submit(gate.note, executor.submit(gate.note, failed))
    assert last.exception() is failed.exception()
    assert not gate.log
    foreign: concurrent.futures.Future[int] = concurrent.futures.Future()
    foreign.set_result(-4)
    assert executor.submit(abs, foreign).result() == 4


def test_large_values_go_both_ways_and_between_calls(executor: muster.Executor) -> None:
    data, table = os.urandom(3 << 20), list(range(100_000))
    doubled = executor.submit(lambda it, i: it * 2 + bytes(table[i:3]), data, 1)
    assert executor.submit(lambda a, b: a.count(b), doubled, data).result() == 2
    assert doubled.result() == data * 2 + b"\1\2"
    assert executor.submit(max, *table).result() == table[-1]
    assert list(executor.map(lambda i: table[i], range(100))) == table[:100]


def test_cancel_is_true_only_of_a_call_that_never_runs(
    executor: muster.Executor, gate: Gate
) -> None:
    list(executor.map(abs, range(200)))  # so that calls are lent ahead of the slots
    holders = occupy(executor, gate)
    waiting = [executor.submit(gate.note, i) for i in range(20)]
    behind = executor.submit(gate.note, waiting[0])
    eventually(lambda: all(holder.running() for holder in holders))
    assert not any(holder.cancel() for holder in holders)
    assert not waiting[1].running()
    assert all(future.cancel() for future in waiting[::2])
    assert not concurrent.futures.wait(waiting[::2], timeout=0).not_done
    with pytest.raises(concurrent.futures.TimeoutError):
        waiting[1].result(timeout=0.01)
    gate.open()
    assert [future.result() for future in waiting[1::2]] == list(range(1, 20, 2))
    assert isinstance(behind.exception(), concurrent.futures.CancelledError)
    assert sorted(map(int, gate.log[2:])) == list(range(1, 20, 2))


def test_cancels_that_race_with_starts_tell_the_truth(
    executor: muster.Executor, gate: Gate
) -> None:
    ran = []
    for batch in range(10):
        futures = {i: executor.submit(gate.note, i) for i in range(batch * 10, batch * 10 + 10)}
        time.sleep(batch / 2000)
        ran += [future.result() for future in futures.values() if not future.cancel()]
    list(executor.map(abs, range(10)))
    assert sorted(map(int, gate.log)) == ran


def test_shutdown_can_cancel_what_has_not_begun(gate: Gate) -> None:
    own = muster.Executor(**PLACE)
    holders = occupy(own, gate)
    waiting = [own.submit(abs, i) for i in range(4200)]
    own.shutdown(wait=False, cancel_futures=True)
    assert all(future.cancelled() for future in waiting)
    gate.open()
    own.shutdown()
    assert [holder.result() for holder in holders] == gate.log == ["held", "held"]


def test_asyncio(executor: muster.Executor) -> None:
    async def gather() -> list[int]:
        loop = asyncio.get_running_loop()
        return list(
            await asyncio.gather(*(loop.run_in_executor(executor, abs, -i) for i in range(5)))
        )

    assert asyncio.run(gather()) == list(range(5))


def test_map_keeps_order_through_batches_and_stops_at_a_failure(executor: muster.Executor) -> None:
    assert list(executor.map(divmod, range(20_000), itertools.repeat(7))) == [
        divmod(i, 7) for i in range(20_000)
    ]
    for guilty, kind in ((lambda: 1 // 0, ZeroDivisionError), (os.abort, muster.WorkerError)):
        results = executor.map(lambda i, bad=guilty: bad() if i == 3000 else i, range(4000))
        assert list(itertools.islice(results, 3000)) == list(range(3000))
        with pytest.raises(kind):
            next(results)


def test_map_spreads_slow_calls_that_follow_short_ones(
    executor: muster.Executor, tmp_path: Path
) -> None:
    directory = str(tmp_path)

    def call(i: int) -> int:
        if i >= 5000:  # a process's second slow call waits until the other has begun one
            mark = Path(directory, str(os.getpid()))
            eventually(lambda: not mark.exists() or len(os.listdir(directory)) == 2)
            mark.touch()
            time.sleep(0.025)
        return i

    assert list(executor.map(call, range(5010))) == list(range(5010))


def test_map_takes_an_endless_iterable_within_its_bound(executor: muster.Executor) -> None:
    taken = itertools.count()
    results = executor.map(abs, taken, buffersize=500)
    assert list(itertools.islice(results, 20_000)) == list(range(20_000))
    assert next(taken) <= 20_500


def test_map_makes_every_call_though_nobody_reads_its_results(gate: Gate) -> None:
    with muster.Executor(**PLACE) as own:
        own.map(gate.note, range(300))
    assert sorted(map(int, gate.log)) == list(range(300))


def test_options_retry_and_time_out(executor: muster.Executor, gate: Gate) -> None:
    def flaky() -> int:
        gate.note("try")
        return 1 // (len(gate.log) // 3)

    assert executor.options(retries=2, cpus=1, mem="1M").submit(flaky).result() == 1
    assert gate.log == ["try"] * 3
    with pytest.raises(concurrent.futures.TimeoutError, match=r"sleep on .* more than 0.05 s"):
        executor.options(timeout=0.05).submit(time.sleep, 600).result()
    with pytest.raises(ValueError, match="mem must be"):
        executor.options(mem="lots")


def test_shell(executor: muster.Executor) -> None:
    done = executor.shell("tr a-z A-Z; echo oops >&2; exit 3", input=executor.submit(str, "x"))
    assert (done.result().stdout, done.result().stderr, done.result().returncode) == (
        "X",
        "oops\n",
        3,
    )
    assert executor.shell(["echo", "$HOME; {}"]).result().stdout == "$HOME; {}\n"
    with pytest.raises(subprocess.CalledProcessError):
        executor.shell("false", check=True).result()


def test_print_reaches_the_user_while_the_call_runs(
    executor: muster.Executor, gate: Gate, capsys: pytest.CaptureFixture[str]
) -> None:
    def talk() -> None:
        print("é" * 5000)
        print("warning", file=sys.stderr)
        gate.hold("held")
        print("no newline", end="")
        raise ValueError

    seen = ["", ""]

    def has_warned() -> bool:
        seen[:] = [old + new for old, new in zip(seen, capsys.readouterr())]
        return "warning" in seen[1]

    future = executor.submit(talk)
    eventually(has_warned)
    gate.open()
    assert isinstance(future.exception(), ValueError)
    has_warned()
    assert seen == ["é" * 5000 + "\nno newline", "warning\n"]
