"""Passes on what calls have printed, to this process's sys.stdout and sys.stderr."""

from __future__ import annotations

import codecs
import contextlib
import sys
import zlib

from muster._format import STDOUT_BEGIN, STDOUT_END, TRACEBACK
from muster._frames import Piece


class _Shown:
    """What has come so far of one attempt that is running."""

    def __init__(self) -> None:
        self.size = self.checksum = 0
        self.held = b""  # a traceback, or text whose marks are not yet whole


class Printer:
    def __init__(self) -> None:
        self._shown: dict[int, _Shown] = {}
        self._decoders = {
            name: codecs.getincrementaldecoder("utf-8")("replace") for name in ("stdout", "stderr")
        }

    def _write(self, name: str, data: bytes) -> None:
        stream = getattr(sys, name)
        if data and stream:
            with contextlib.suppress(OSError, ValueError):
                stream.write(self._decoders[name].decode(data))
                stream.flush()

    def print(self, output: bytes) -> None:
        first, *marked = output.partition(TRACEBACK)[0].split(STDOUT_BEGIN)
        out, err = [], [first]
        for part in marked:
            printed, _, rest = part.partition(STDOUT_END)
            out.append(printed)
            err.append(rest)
        self._write("stdout", b"".join(out))
        self._write("stderr", b"".join(err))

    def print_chunk(self, piece: Piece) -> None:
        if piece.is_first or piece.seq not in self._shown:
            self._shown[piece.seq] = _Shown()
        shown = self._shown[piece.seq]
        shown.size += len(piece.err)
        shown.checksum = zlib.crc32(piece.err, shown.checksum)
        output = shown.held + piece.err
        end = output.find(TRACEBACK)
        if end < 0 and output.rfind(STDOUT_BEGIN) > output.rfind(STDOUT_END):
            end = output.rfind(STDOUT_BEGIN)
        elif end < 0:
            end = len(output) - output.endswith((STDOUT_BEGIN[:1], TRACEBACK[:1]))
        shown.held = output[end:]
        self.print(output[:end])

    def print_result(self, piece: Piece) -> None:
        """A pool's result has only what no chunk has brought, and a local run's has it all."""
        output, shown = piece.err, self._shown.pop(piece.seq, None)
        if shown and piece.continues:
            output = shown.held + output
        elif shown and zlib.crc32(output[: shown.size]) == shown.checksum:
            output = shown.held + output[shown.size :]
        if output and not piece.never_started:
            self.print(output)
