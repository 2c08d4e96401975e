"""A worker's lasting process. It is the Python end of src/host/guardian/function_process.h, as
src/host/function/runtime.c is the C end. Its real standard output is descriptor 4: see _program.py.
"""

from __future__ import annotations

import io
import os
import socket
import struct
import sys
from fcntl import ioctl
from termios import FIONREAD
from time import perf_counter_ns

from muster import _format, _importer
from muster._callee import Callee

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

_PROTOCOL = "2"
_SOCKET, _VALUES = 3, 4
_PACKET_BYTES = 1 << 18
_BURST_OUTPUT_BYTES = 32768
_ATOMIC_BYTES = 4000  # that one write to a pipe keeps together
_FIELDS_OF_CALL = 7  # when split at NULs: its count makes three, and it has four words
_REQUEST, _REPLY = struct.Struct("IIQ"), struct.Struct("qQ")


class _MarkedOutput(io.FileIO):
    def write(self, data: Any) -> int:
        part = bytes(data[:_ATOMIC_BYTES])
        super().write(_format.STDOUT_BEGIN + part + _format.STDOUT_END)
        return len(part)


class _Bursts:
    """The status that is shared with the guardian, as 32-bit numbers.

    A call may start only if an atomic step takes the count of started calls on from a number other
    than 0. Python has no such step, but sem_post() is an atomic addition, and the guardian has
    cut the burst off first exactly if the sum is 1.
    """

    def __init__(self, fd: int) -> None:
        import ctypes
        import mmap

        self._post: Any = ctypes.PyDLL(None).sem_post
        trial = ctypes.create_string_buffer(struct.pack("i59x", 1))
        self._post(trial)
        if trial.raw != struct.pack("i60x", 2):
            raise OSError("this C library has another kind of semaphore")
        memory = mmap.mmap(fd, 0)
        self._started = ctypes.byref(ctypes.c_int32.from_buffer(memory))
        self._numbers = memoryview(memory).cast("i")
        self._piped = memoryview(bytearray(4)).cast("i")
        self._errors = os.dup(2)

    def go_on(self, started: int, runtime_us: int, value_bytes: int) -> bool:
        numbers, line = self._numbers, 3 * started - 1
        ioctl(self._errors, FIONREAD, self._piped)
        error_bytes = self._piped[0]
        if max(value_bytes, error_bytes) > _BURST_OUTPUT_BYTES or numbers[0] != started:
            return False
        numbers[line] = runtime_us
        numbers[line + 1] = value_bytes
        numbers[line + 2] = error_bytes
        self._post(self._started)
        return numbers[0] != 1


class _Worker:
    def __init__(self) -> None:
        self._callee = Callee()
        self._bursts: _Bursts | None = None
        self._variables: list[bytes] = []
        self._pid = os.getpid()

    def _set_variables(self, variables: list[bytes]) -> None:
        for variable in self._variables:
            os.environb.pop(variable.partition(b"=")[0], None)
        for variable in variables:
            name, _, value = variable.partition(b"=")
            os.environb[name] = value
        self._variables = variables

    def _calls(self, packet: bytes) -> Iterator[tuple[bytes, bytes, bytes]]:
        at = 0
        while at < len(packet):
            size = _REQUEST.unpack_from(packet, at)[0]
            at += _REQUEST.size + size
            fields = packet[at - size : at].split(b"\0")
            if fields[0]:
                os.chdir(fields[0])
            end = fields.index(b"", 1)
            if fields[1:end] != self._variables:
                self._set_variables(fields[1:end])
            yield from zip(*(fields[end + word :: _FIELDS_OF_CALL] for word in (5, 6, 7)))

    def _share_status(self, fd: int) -> None:
        try:
            self._bursts = _Bursts(fd)
        except (ImportError, OSError):
            self._bursts = None  # so each packet has only its first call made
        os.close(fd)

    def _answer(self, packet: bytes, inputs: io.BufferedReader | None) -> tuple[int, int]:
        """Returns the status and the time of the last call that it makes."""
        status = runtime_us = value_bytes = 0
        call, bursts = self._callee.call, self._bursts
        last_ns = perf_counter_ns()
        for started, words in enumerate(self._calls(packet)):
            if started and (
                status or not bursts or not bursts.go_on(started, runtime_us, value_bytes)
            ):
                break
            status, value = call(*words, inputs)
            try:
                sys.stdout.flush()
                sys.stderr.flush()
            except (AttributeError, ValueError):
                _open_streams()
            if os.getpid() != self._pid:
                os._exit(0)  # the call has forked, and only one copy may answer
            value_bytes += _write_value(value)
            now_ns = perf_counter_ns()
            runtime_us, last_ns = (now_ns - last_ns) // 1000, now_ns
        return status, runtime_us

    def serve(self) -> None:
        link = socket.socket(fileno=_SOCKET)
        reply = (-1, 0)
        while True:
            link.send(_REPLY.pack(*reply))
            packet, fds, flags, _ = socket.recv_fds(link, _PACKET_BYTES, 1)
            if not packet:
                return
            if flags & socket.MSG_CTRUNC:
                sys.exit("muster: the calls have left no descriptor for the next call's inputs")
            size, calls, _ = _REQUEST.unpack_from(packet)
            if fds and calls == 1 and _REQUEST.size + size == len(packet):
                os.set_inheritable(fds[0], False)
                with open(fds[0], "rb") as inputs:
                    reply = self._answer(packet, inputs)
                continue
            if fds:
                self._share_status(fds[0])
            reply = self._answer(packet, None)


def _write_value(value: bytes) -> int:
    head = _format.SIZE.pack(len(value))
    size = len(head) + len(value)
    written = os.writev(_VALUES, (head, value))
    while written < size:
        written += os.write(_VALUES, memoryview(value)[written - len(head) :])
    return size


def _open_streams() -> None:
    """Replaces them, also after a call has closed one."""
    for name, raw in (
        ("stdout", _MarkedOutput(1, "w", closefd=False)),
        ("stderr", io.FileIO(2, "w", closefd=False)),
    ):
        stream = io.TextIOWrapper(
            io.BufferedWriter(raw), "utf-8", "backslashreplace", line_buffering=True
        )
        setattr(sys, name, stream)


def _take_path() -> None:
    """The client's places come first if they are of this Python."""
    executable, *path = os.environ.pop(_format.PATH_VARIABLE, "").split(os.pathsep)
    own = [place for place in sys.path if place not in path]
    sys.path[:] = path + own if executable == sys.executable else own + path
    if os.environ.pop(_format.NAMED_VARIABLE, ""):
        _importer.refuse_unsent_modules()


def main() -> None:
    if os.environ.pop("MUSTER_CALLS", None) != _PROTOCOL:
        sys.exit("muster: this package and the worker are of different versions of Muster")
    for fd in (_SOCKET, _VALUES):
        os.set_inheritable(fd, False)
    with open(os.devnull, "rb") as nothing:
        os.dup2(nothing.fileno(), 0)
    _open_streams()
    _take_path()
    _Worker().serve()
