"""The child process that carries out an executor's job: `muster embedded executor`.

Tasks go to it and results come back on one socket, and questions about tasks and their answers on
another. A thread reads the results and settles the futures. The child ends when the job is sealed
and done, and notices by itself if this process dies.
"""

from __future__ import annotations

import atexit
import concurrent.futures
import contextlib
import itertools
import os
import select
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterable
from typing import Any

from muster import _frames, _program
from muster._frames import SIZE
from muster._future import Future
from muster._printer import Printer
from muster._spool import Spool

_MUSTER = os.path.join(os.path.dirname(os.path.abspath(__file__)), "bin", "muster")

_FEW_TASKS = 16  # while no more are out, each is sent at once
_OFFER_TASKS = 256
_OFFER_DELAY_MS = 1
_READ_BYTES = 1 << 18
_ASKED_TASKS = 4000  # in one question
_ANSWER_SECONDS = 5.0
_ARRIVAL_SECONDS = 0.25
_RECALL_SECONDS = 0.002

_engines: set[Engine] = set()


def _name_script() -> str:
    """For lists of jobs. The worker ignores it."""
    script = os.path.basename(getattr(sys.modules["__main__"], "__file__", None) or "interactive")
    return "".join(it if it.isalnum() or it in ".-" else "_" for it in script)


class Engine:
    def __init__(self, options: list[str], variables: dict[str, str], *, asks_user: bool) -> None:
        """asks_user says that the child may need the terminal, as for a password."""
        self.directory = tempfile.mkdtemp(prefix="muster-python-")
        # Maps that have calls yet to submit. Each one's value stops it.
        self.maps: dict[object, Callable[[], None]] = {}
        self.closed = False
        self._broken: BaseException | None = None
        self._lock = threading.Lock()  # of the next five
        self._last_seq = 0
        self._queue: list[bytes] = []
        self._unsent = bytearray()
        self._awake = False  # the thread will send what is queued
        self._sealed = False
        self._pending: dict[int, Future[Any]] = {}
        self._asking = threading.RLock()
        self._questions = itertools.count(1)
        self._printer = Printer()
        self._spool: Spool | None = None
        self._ended = threading.Event()
        self._start(options, variables, asks_user=asks_user)

    def _start(self, options: list[str], variables: dict[str, str], *, asks_user: bool) -> None:
        self._tasks, far_tasks = socket.socketpair()
        self._messages, far_messages = socket.socketpair()
        self._control, far_control = socket.socketpair(type=socket.SOCK_SEQPACKET)
        self._bell, self._ringer = socket.socketpair()
        program = os.path.join(self.directory, "python")
        try:
            _program.write(program)
            with far_tasks, far_messages, far_control:
                self._child = subprocess.Popen(
                    [
                        *(_MUSTER, "embedded", "executor", str(far_control.fileno())),
                        *(self.directory, "--plain", *options, "--env", ",".join(variables)),
                        *("--source", program, "--function", f"./python:{_name_script()}"),
                    ],
                    stdin=far_tasks.fileno(),
                    stdout=far_tasks.fileno(),
                    stderr=far_messages.fileno(),
                    pass_fds=[far_control.fileno()],
                    env={**os.environ, **variables},
                    # So that Ctrl-C in a notebook or at a prompt stops only the waiting.
                    start_new_session=not asks_user,
                )
        except BaseException:
            self._release()
            raise
        for end in (self._tasks, self._messages, self._bell, self._ringer):
            end.setblocking(False)
        self._control.settimeout(_ANSWER_SECONDS)
        self._said: list[bytes] = []
        self._ready = False
        self._thread = threading.Thread(target=self._run, name="muster", daemon=True)
        _engines.add(self)
        self._thread.start()
        try:
            while not self._ask(_frames.INQUIRE, []):
                if self._ended.wait(_RECALL_SECONDS):
                    self.check_open()
        except BaseException:
            self.interrupt()
            raise
        self._ready = True
        self._ring()

    def _release(self) -> None:
        self.close_sockets()
        shutil.rmtree(self.directory, ignore_errors=True)

    def close_sockets(self) -> None:
        for end in (self._tasks, self._messages, self._control, self._bell, self._ringer):
            end.close()

    # Sending tasks.

    @property
    def is_open(self) -> bool:
        return not (self.closed or self._broken)

    def check_open(self) -> None:
        if self._broken:
            raise concurrent.futures.BrokenExecutor(*self._broken.args) from self._broken.__cause__
        if self.closed:
            raise RuntimeError("cannot schedule new futures after shutdown")

    def add(self, future: Future[Any], task: bytes) -> None:
        with self._lock:
            if self._sealed or self._broken:
                self.check_open()
            try:
                future.seq = self._last_seq = self._last_seq + 1
                self._pending[future.seq] = future
                self._queue.append(task)
                if len(self._pending) <= _FEW_TASKS or len(self._queue) >= _OFFER_TASKS:
                    self._send()
                if not self._awake and (self._queue or self._unsent):
                    self._awake = True
                    self._ring()
            except BaseException:
                # There is no telling what was sent, and results must never reach other futures.
                self.abort(concurrent.futures.BrokenExecutor("a submit was interrupted"))
                raise

    def _send(self) -> None:
        if self._queue:
            self._unsent += _frames.offer(self._queue)
            self._queue.clear()
        try:
            del self._unsent[: self._tasks.send(self._unsent, socket.MSG_NOSIGNAL)]
        except BlockingIOError:
            pass
        except OSError:
            self._unsent.clear()  # the child has ended, and will be found to have

    def _ring(self) -> None:
        with contextlib.suppress(OSError):
            self._ringer.send(b"!", socket.MSG_NOSIGNAL)

    def end_map(self, mapping: object) -> None:
        self.maps.pop(mapping, None)
        if self.closed:
            self._ring()

    # Questions.

    def _ask(self, action: int, seqs: list[int]) -> _frames.Verdict | None:
        with self._asking, contextlib.suppress(OSError):
            question = next(self._questions)
            self._control.send(_frames.steer(question, action, seqs), socket.MSG_NOSIGNAL)
            while answer := self._control.recv(_READ_BYTES):
                verdict = _frames.Verdict(answer)
                if verdict.question == question:
                    return None if verdict.refusal else verdict
        return None

    def slots(self) -> int:
        verdict = self._ask(_frames.INQUIRE, [])
        return max(verdict.slots, 1) if verdict else 1

    def inquire(self, future: Future[Any]) -> None:
        verdict = self._ask(_frames.INQUIRE, [future.seq])
        if verdict and verdict.begun:
            future.note_running()

    def withdraw(self, futures: Iterable[Future[Any]]) -> None:
        """Cancels those whose calls have not begun. One that is on loan is asked for again, until
        its worker has either begun it or given it back."""
        asked = {future.seq: future for future in futures if future.seq and not future.done()}
        waiting, deadline = sorted(asked), time.monotonic() + _ANSWER_SECONDS
        cancelled: list[int] = []
        while waiting and not self._broken:
            seqs, waiting = waiting[-_ASKED_TASKS:], waiting[:-_ASKED_TASKS]
            verdict = self._ask(_frames.WITHDRAW, seqs)
            if not verdict:
                break
            for seq in verdict.begun:
                asked[seq].note_running()
            cancelled += set(seqs) - verdict.begun - verdict.lent
            if verdict.lent and time.monotonic() < deadline:
                waiting = sorted([*waiting, *verdict.lent])
                time.sleep(_RECALL_SECONDS)
        for seq in sorted(cancelled):
            if self._pending.pop(seq, None):
                asked[seq].note_cancelled()
            elif not asked[seq].done():  # the thread is just settling it
                concurrent.futures.wait([asked[seq]], _ANSWER_SECONDS)

    # Ending.

    def close(self, *, cancel: bool = False) -> None:
        """The job ends once it has done what it was given. A finalizer may call this."""
        self.closed = True
        if cancel:
            for stop in list(self.maps.values()):
                stop()
            futures = list(self._pending.values())
            self.withdraw(futures[1:])
            if futures:
                self._let_begin(futures[0])
                self.withdraw(futures[:1])
        self._ring()

    def _let_begin(self, future: Future[Any]) -> None:
        """With the standard executors, a call that has found a free slot has begun at once."""
        start = time.monotonic()
        while not future.done():
            verdict = self._ask(_frames.INQUIRE, [future.seq])
            patience = _ANSWER_SECONDS if verdict and verdict.lent else _ARRIVAL_SECONDS
            if not verdict or verdict.begun or time.monotonic() - start > patience:
                return
            time.sleep(_RECALL_SECONDS)

    def abort(self, why: BaseException) -> None:
        self._broken = self._broken or why
        self._child.terminate()

    def interrupt(self) -> None:
        """Kills the calls that run, and waits until they are gone."""
        self.closed = True
        self.abort(concurrent.futures.BrokenExecutor("the executor was interrupted"))
        if threading.current_thread() is not self._thread:
            self._ended.wait()

    def wait(self) -> None:
        try:
            if threading.current_thread() is not self._thread:
                self._ended.wait()
        except KeyboardInterrupt:
            self.interrupt()
            raise

    def disown(self) -> None:
        """In a forked process, whose copies of the sockets would hide this one's death."""
        self._lock, self._asking = threading.Lock(), threading.RLock()
        self._broken = RuntimeError("an executor works only in the process that made it")
        self._ended = threading.Event()
        self._ended.set()
        self._child.returncode = 0
        self.close_sockets()

    # The thread.

    def _take_piece(self, piece: _frames.Piece) -> None:
        spool = None
        if self._spool or not piece.seq:
            spool = self._spool = self._spool or Spool()
            spool.add(piece.out, piece.err)
            if not piece.seq:
                return
            self._spool = None
            piece.err = b"".join(spool.err)
            if piece.failed or len(piece.lines()) > 3:
                piece.out, spool = spool.read(), None
        if piece.is_chunk:
            self._printer.print_chunk(piece)
            return
        self._printer.print_result(piece)
        take = self._pending.pop
        if piece.failed:
            if future := take(piece.seq, None):
                future.take_failure(piece)
            return
        lines, out, at = piece.lines(), piece.out, 0
        for seq, runtime_us, size in zip(itertools.count(piece.seq), lines[::3], lines[1::3]):
            if future := take(seq, None):
                future.succeed(spool or out[at : at + size], runtime_us)
            at += size

    def _take_frames(self, received: bytearray) -> None:
        at = 0
        while len(received) - at >= SIZE.size:
            end = at + SIZE.size + SIZE.unpack_from(received, at)[0]
            if end > len(received):
                break
            self._take_piece(_frames.Piece(bytes(received[at + SIZE.size : end])))
            at = end
        del received[:at]

    def _send_due(self) -> int:
        """Returns the events to wait for on the socket of tasks."""
        with self._lock:
            self._awake = bool(self._queue)
            if self.closed and not self.maps and not self._sealed:
                self._sealed = True
                self._unsent += _frames.offer(self._queue, seal=True)
                self._queue.clear()
            if self._queue or self._unsent:
                self._send()
            return select.POLLIN | (select.POLLOUT if self._unsent else 0)

    def _exchange(self) -> None:
        poller, received, said = select.poll(), bytearray(), 0
        ends = {end.fileno(): end for end in (self._tasks, self._messages, self._bell)}
        for fd in ends:
            poller.register(fd, select.POLLIN)
        while len(ends) > 1:
            if self._tasks.fileno() in ends:
                poller.modify(self._tasks, self._send_due())
            for fd, events in poller.poll(_OFFER_DELAY_MS if self._awake else None):
                data = b""
                if events == select.POLLOUT:
                    continue
                with contextlib.suppress(ConnectionError):
                    data = ends[fd].recv(_READ_BYTES)
                if not data:
                    poller.unregister(ends.pop(fd))
                elif ends[fd] is self._tasks:
                    received += data
                    self._take_frames(received)
                elif ends[fd] is self._messages:
                    self._said.append(data)
            if self._tasks.fileno() not in ends and self._child.poll() is not None:
                with contextlib.suppress(OSError):  # an ssh that stays may hold the other end
                    self._said.append(self._messages.recv(_READ_BYTES))
                return
            while self._ready and said < len(self._said):
                self._printer.print(self._said[said])
                said += 1
            self._awake = self._awake or self._tasks.fileno() not in ends

    def _explain_end(self) -> BaseException:
        status = self._child.wait()
        lines = os.fsdecode(b"".join(self._said)).strip().splitlines()
        why = "; ".join(line.removeprefix("muster: ") for line in lines[-3:])
        if status < 0:
            why = f"muster was ended by signal {-status}"
        return concurrent.futures.BrokenExecutor(why or "the job has ended")

    def _run(self) -> None:
        try:
            self._exchange()
        except BaseException as error:
            broken = concurrent.futures.BrokenExecutor(f"the executor has failed: {error!r}")
            broken.__cause__ = error
            self.abort(broken)
        why = self._explain_end()
        with self._lock:
            if self._pending or not self._sealed:
                self._broken = self._broken or why
        while self._pending:
            with contextlib.suppress(KeyError, concurrent.futures.InvalidStateError):
                self._pending.popitem()[1].fail(self._broken or why)
        with self._asking, self._lock:
            self._release()
        _engines.discard(self)
        self._ended.set()


@atexit.register
def _finish_all() -> None:
    """As with the standard executors, the calls of a script that ends are first made."""
    engines = list(_engines)
    try:
        if getattr(sys, "last_type", None) is not KeyboardInterrupt:
            for engine in engines:
                engine.close()
                engine.wait()
    finally:
        for engine in list(_engines):
            engine.interrupt()


def _disown_all() -> None:
    while _engines:
        _engines.pop().disown()


os.register_at_fork(after_in_child=_disown_all)
