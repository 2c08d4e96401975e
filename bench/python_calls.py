"""python_calls.py SYSTEM FIGURE COUNT: prints the microseconds that COUNT empty calls take.

SYSTEM is muster, standard or ray, on two processes, which are warm. FIGURE is submit, map, single
or chain; or start, which is from the import to the first result.
"""

from __future__ import annotations

import os
import sys
import time
from collections.abc import Callable
from typing import Any


def nothing(_: object) -> None:
    pass


class Ray:
    """As much of an executor as the figures need."""

    def __init__(self) -> None:
        if os.listdir("/sys/class/net") != ["lo"] or os.getenv("RAY_USAGE_STATS_ENABLED") != "0":
            sys.exit("Ray probes outside addresses, so it runs only as bench/python.bash starts it")
        import ray

        ray.init(num_cpus=2, include_dashboard=False, _node_ip_address="127.0.0.1")
        self.get = ray.get
        self.shutdown = ray.shutdown
        self._remote = ray.remote(nothing).remote

    def submit(self, _: object, argument: object) -> Any:
        return self._remote(argument)


def open_executor(system: str) -> Any:
    if system == "muster":
        import muster

        return muster.Executor(2)
    if system == "standard":
        from concurrent.futures import ProcessPoolExecutor

        return ProcessPoolExecutor(2)
    return Ray()


def make_calls(executor: Any, collect: Callable[[list[Any]], Any], figure: str, count: int) -> None:
    if figure == "submit":
        collect([executor.submit(nothing, i) for i in range(count)])
    elif figure == "map":
        assert sum(1 for _ in executor.map(nothing, range(count))) == count
    elif figure == "single":
        for i in range(count):
            collect([executor.submit(nothing, i)])
    else:
        last = None
        for _ in range(count):
            last = executor.submit(nothing, last)
        collect([last])


def main(system: str, figure: str, count: int) -> None:
    start_ns = time.monotonic_ns()
    executor = open_executor(system)
    collect = getattr(executor, "get", lambda futures: [it.result() for it in futures])
    make_calls(executor, collect, "single", 1)
    if figure != "start":
        make_calls(executor, collect, "submit", 500)
        start_ns = time.monotonic_ns()
        make_calls(executor, collect, figure, count)
    print((time.monotonic_ns() - start_ns) // 1000)
    executor.shutdown()


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], int(sys.argv[3]))
