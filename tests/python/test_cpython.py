"""The tests of CPython's own concurrent.futures that apply to any executor.

They take a call that sleeps for seconds as one that has not ended. Here such a call lasts until its
test is over, so they neither wait for it nor depend on the machine's load.
"""

from __future__ import annotations

import functools
import tempfile
import time
import types
import unittest
from pathlib import Path
from typing import Any
from unittest import mock

from support import Gate
from test import test_concurrent_futures as suite

import muster

# These wait out a time within which another call must end, so their processes start beforehand.
TIMED = ("test_first_exception", "test_timeout", "test_map_timeout", "test_cancel_futures")
# These wait for the sleeping call.
PATIENT = ("test_20369", "test_duplicate_futures")


class OnMuster(suite.ExecutorMixin, unittest.TestCase):  # type: ignore[misc]
    executor_type = muster.Executor
    worker_count = 3

    def setUp(self) -> None:
        super().setUp()
        directory = tempfile.TemporaryDirectory()
        self.addCleanup(directory.cleanup)
        self.gate = Gate(Path(directory.name))
        if self._testMethodName in TIMED:
            list(self.executor.map(self.gate.meet, [self.worker_count] * 3, [suite.mul] * 3))
        if self._testMethodName in PATIENT:
            self.gate.open()
        stretch = 5 if self._testMethodName == "test_cancel_futures" else 0
        clock = types.SimpleNamespace(
            sleep=functools.partial(self.gate.sleep, stretch), monotonic=time.monotonic
        )
        patch = mock.patch.object(suite, "time", clock)
        patch.start()
        self.addCleanup(patch.stop)

    def tearDown(self) -> None:
        self.gate.open()
        super().tearDown()


def cases(name: str, *left_out: str) -> Any:
    members = dict.fromkeys(left_out)
    return type(name, (getattr(suite, name), OnMuster), members)


TestExecutor = cases("ExecutorTest")
TestWait = cases("WaitTests")
TestAsCompleted = cases("AsCompletedTests")
TestInitializer = cases("InitializerMixin")
# These three start a Python that imports the executor from concurrent.futures.
TestShutdown = cases(
    "ExecutorShutdownTest",
    "test_interpreter_shutdown",
    "test_submit_after_interpreter_shutdown",
    "test_hang_gh83386",
)
