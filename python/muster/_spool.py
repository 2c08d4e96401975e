"""Gathers a task's output that comes in chunks. A large value waits in a file with no name, so one
that only passes between calls takes none of the script's memory.
"""

from __future__ import annotations

import io
import pickle
import tempfile
import weakref
from typing import IO, Any

from muster._format import SIZE

_MEMORY_BYTES = 4 << 20
_MOST_FILES = 128  # since each takes a descriptor; further values stay in memory

_on_disk: weakref.WeakSet[Spool] = weakref.WeakSet()


class Spool:
    def __init__(self) -> None:
        self.err: list[bytes] = []
        self._out: IO[bytes] = io.BytesIO()

    def add(self, out: bytes, err: bytes) -> None:
        self.err.append(err)
        self._out.write(out)
        memory = self._out
        if (
            isinstance(memory, io.BytesIO)
            and memory.tell() > _MEMORY_BYTES
            and len(_on_disk) < _MOST_FILES
        ):
            self._out = tempfile.TemporaryFile()  # noqa: SIM115
            weakref.finalize(self, self._out.close).atexit = False
            _on_disk.add(self)
            self._out.write(memory.getbuffer())

    def read(self) -> bytes:
        self._out.seek(0)
        return self._out.read()

    def load(self) -> Any:
        self._out.seek(SIZE.size)
        return pickle.load(self._out)
