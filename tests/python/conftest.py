"""tests/e2e/python.bats runs these tests, and says in $EXECUTOR_PLACE where their calls run."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

import pytest
from support import PLACE, Gate, Script

import muster


@pytest.fixture(scope="module")
def executor() -> Iterator[muster.Executor]:
    """It has two slots, wherever it is."""
    with muster.Executor(**PLACE) as shared:
        yield shared


@pytest.fixture()
def gate(tmp_path: Path) -> Iterator[Gate]:
    closed = Gate(tmp_path)
    yield closed
    closed.open()


@pytest.fixture()
def script(tmp_path: Path) -> Iterator[Script]:
    fresh = Script(tmp_path)
    yield fresh
    fresh.kill_all()
