"""Writes and reads the few protobuf messages that pass between an executor and `muster embedded`.

The numbers are those of src/wire/*.proto. On the stream of tasks and results, each message follows
its size.
"""

from __future__ import annotations

import os
import struct
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import Any

SIZE = struct.Struct("<I")

WITHDRAW, INQUIRE = 280, 281  # Steer.Action
BLOCKED, CANCELLED = 4, 5  # Result.Cause
_NOT_FOUND = 127


def _varint(value: int) -> bytes:
    digits = bytearray()
    while value > 127:
        digits.append(value & 127 | 128)
        value >>= 7
    digits.append(value)
    return bytes(digits)


@lru_cache(maxsize=4096)
def _head(field: int, size: int) -> bytes:
    return _varint(field << 3 | 2) + _varint(size)


def _bytes(field: int, data: bytes) -> bytes:
    return _head(field, len(data)) + data


def _number(field: int, value: int) -> bytes:
    return _varint(field << 3) + _varint(value)


@lru_cache(maxsize=4096)
def _bare_task_head(size: int) -> bytes:
    args = _head(3, size)
    return _head(2, len(args) + size) + args


def task(args: bytes, spec: bytes) -> bytes:
    """One of an offer's tasks. Without a spec it may travel in a range."""
    if not spec:
        return _bare_task_head(len(args)) + args
    return _bytes(2, _bytes(3, args) + _bytes(15, spec))


def resources(needs: dict[str, int], tries: int) -> bytes:
    """A part of a task's spec."""
    amounts = (_bytes(1, name.encode()) + _number(2, amount) for name, amount in needs.items())
    return b"".join(_bytes(2, amount) for amount in amounts) + (_number(3, tries) if tries else b"")


def flow(inputs: Iterable[int | str], recipe: bytes) -> bytes:
    """A part of a task's spec. Each input is the number of an earlier task, or a file's path."""
    fields = b"".join(
        _bytes(1, _number(1, it) if isinstance(it, int) else _bytes(3, _bytes(2, os.fsencode(it))))
        for it in inputs
    )
    if recipe:
        fields += _number(4, 1) + _bytes(5, recipe)
    return _bytes(250, fields)


def offer(tasks: list[bytes], *, seal: bool = False) -> bytes:
    message = _bytes(4, b"".join(tasks) + (_number(3, 1) if seal else b""))
    return SIZE.pack(len(message)) + message


def steer(question: int, action: int, seqs: Sequence[int]) -> bytes:
    """The seqs are in ascending order."""
    spans: list[list[int]] = []
    for seq in seqs:
        if spans and spans[-1][1] == seq - 1:
            spans[-1][1] = seq
        else:
            spans.append([seq, seq])
    fields = (_bytes(110, _number(1, first) + _number(2, last)) for first, last in spans)
    return _bytes(5, _number(2, action) + b"".join(fields) + _number(280, question))


def _read_varint(data: bytes, at: int) -> tuple[int, int]:
    value = shift = 0
    while data[at] > 127:
        value |= (data[at] & 127) << shift
        shift += 7
        at += 1
    return value | data[at] << shift, at + 1


def _fields(data: bytes) -> Iterator[tuple[int, Any]]:
    at, end = 0, len(data)
    while at < end:
        key, value = data[at], data[at + 1]
        if key | value < 128:
            at += 2
        else:
            key, at = _read_varint(data, at)
            value, at = _read_varint(data, at)
        if key & 7:
            yield key >> 3, data[at : at + value]
            at += value
        else:
            yield key >> 3, value


class Verdict:
    """A Steered: what has become of the tasks that were asked about. The rest have not begun."""

    def __init__(self, message: bytes) -> None:
        self.question = self.slots = 0
        self.refusal = ""
        self.begun: set[int] = set()
        self.lent: set[int] = set()
        for field, value in _fields(dict(_fields(message))[15]):
            if field == 1:
                self.refusal = value.decode(errors="replace")
            elif field == 280:
                self.question = value
            elif field == 283:
                self.slots = value
            else:
                span = dict(_fields(value))
                (self.begun if field == 281 else self.lent).update(range(span[1], span[2] + 1))


class Piece:
    """The result of one task or of a range, or else some of a task's output."""

    def __init__(self, message: bytes) -> None:
        piece = dict(_fields(dict(_fields(message))[7]))
        self.seq: int = dict(_fields(piece.get(2, b""))).get(2, 0)
        self.is_chunk = 4 in piece
        self._fields = fields = dict(_fields(piece[4 if self.is_chunk else 3]))
        out, err = (6, 7) if self.is_chunk else (12, 13)
        self.out: bytes = dict(_fields(fields[out]))[1] if out in fields else b""
        self.err: bytes = dict(_fields(fields[err]))[1] if err in fields else b""

    def _signed(self, field: int) -> int:
        value: int = self._fields.get(field, 0)
        return value >> 1 ^ -(value & 1)

    def _text(self, field: int) -> str:
        return os.fsdecode(self._fields.get(field, b""))

    @property
    def failed(self) -> bool:
        return 9 in self._fields or 10 in self._fields

    @property
    def is_first(self) -> bool:
        """Of a chunk: whether it begins an attempt."""
        return 5 in self._fields

    @property
    def continues(self) -> bool:
        """Whether chunks of this attempt have come before its result."""
        return 15 in self._fields

    @property
    def never_started(self) -> bool:
        """Whether the node lacks the right Python, which it then says on standard error."""
        return self.exit_code == _NOT_FOUND and bool(self.trouble and self.err)

    @property
    def exit_code(self) -> int:
        return self._signed(9)

    @property
    def signal(self) -> int:
        return self._signed(10)

    @property
    def cause(self) -> int:
        return int(self._fields.get(45, 0))

    @property
    def trouble(self) -> str:
        return self._text(11)

    @property
    def node(self) -> str:
        host = self._text(18)
        return os.uname().nodename if host in ("", ":") else host

    def lines(self) -> list[int]:
        """For each task, its microseconds and the sizes of its two outputs."""
        lines: bytes | None = self._fields.get(23)
        if lines is None:
            return [self._fields.get(8, 0), len(self.out), len(self.err)]
        if lines.isascii():
            return list(lines)
        numbers, at = [], 0
        while at < len(lines):
            number, at = _read_varint(lines, at)
            numbers.append(number)
        return numbers
