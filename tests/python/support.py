"""What the tests share. It travels to the workers as one of the user's modules."""

from __future__ import annotations

import os
import subprocess
import sys
import textwrap
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

ON_POOL = os.environ.get("EXECUTOR_PLACE") == "pool"
PLACE: dict[str, Any] = {"pool": True} if ON_POOL else {"slots": 2}
PATIENCE_SECONDS = 40


def eventually(condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)


def is_gone(pid: int) -> bool:
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] == "Z"
    except OSError:
        return True


class Gate:
    """Logs the calls that reach it, and holds them until it is opened."""

    def __init__(self, directory: Path) -> None:
        self._log, self._open = directory / "log", directory / "open"

    def note(self, word: object) -> object:
        with self._log.open("a") as log:
            log.write(f"{word}\n")
        return word

    def hold(self, word: object) -> object:
        self.note(word)
        eventually(self._open.exists)
        return word

    def meet(self, count: int, _loaded: object) -> None:
        self.note("here")
        eventually(lambda: len(self.log) >= count)

    def sleep(self, stretch: float, seconds: float) -> None:
        if seconds >= 1:
            self.hold("held")
        else:
            time.sleep(seconds * stretch)

    def open(self) -> None:
        self._open.touch()

    @property
    def log(self) -> list[str]:
        return self._log.read_text().split() if self._log.exists() else []


class Script:
    """A user's script, whose functions are those of __main__. It has note(), hold() and PLACE, and
    NAME is a name of its own."""

    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self.gate = Gate(directory)
        self._started: list[subprocess.Popen[str]] = []

    def write(self, name: str, text: str) -> None:
        path = self.directory / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text))

    def start(self, text: str, **variables: str) -> subprocess.Popen[str]:
        prelude = f"""
            import os, sys, time, muster
            PLACE, NAME = {PLACE!r}, {self.directory.name!r}
            def note(word):
                with open({str(self.directory / "log")!r}, "a") as log:
                    log.write(f"{{word}}\\n")
                return word
            def hold(word):
                note(word)
                for _ in range({PATIENCE_SECONDS * 200}):
                    if os.path.exists({str(self.directory / "open")!r}):
                        return word
                    time.sleep(0.01)
            """
        self.write("script.py", textwrap.dedent(prelude) + textwrap.dedent(text))
        process = subprocess.Popen(
            [sys.executable, "script.py"],
            cwd=self.directory,
            env={**os.environ, **variables},
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )
        self._started.append(process)
        return process

    def finish(self, process: subprocess.Popen[str]) -> list[str]:
        out, err = process.communicate(timeout=PATIENCE_SECONDS)
        assert process.returncode == 0, err
        return out.splitlines()

    def run(self, text: str, **variables: str) -> list[str]:
        """Returns the lines that it prints."""
        return self.finish(self.start(text, **variables))

    def kill_all(self) -> None:
        self.gate.open()
        for process in self._started:
            process.kill()
            process.communicate()
