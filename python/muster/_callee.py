"""Makes one call in a worker's process: loads its function and arguments, and pickles what comes of
it. It keeps the functions and the modules that it has loaded.
"""

from __future__ import annotations

import io
import os
import pickle
import signal
import sys
import zlib
from binascii import a2b_base64
from time import perf_counter
from types import FunctionType, ModuleType

from muster import _format, _importer
from muster._format import ATOMS, PROTOCOL, SIZE

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Mapping
    from typing import Any

    from muster._format import Arguments, BatchResult, Data, Failure, Function, Package, Part

_KEPT_FUNCTIONS = 32
_BATCH_SECONDS = 0.02  # after which the rest of a batch goes back
_FAILED, _NOT_FOUND = 1, 127  # the latter has the coordinator try another node


def _node() -> str:
    return os.environ.get("MUSTER_NODE", "").strip(":") or os.uname().nodename


def _read_inputs(stream: io.BufferedReader | None, count: int) -> list[bytearray]:
    inputs = []
    for _ in range(count):
        assert stream
        inputs.append(bytearray(SIZE.unpack(stream.read(SIZE.size))[0]))
        if stream.readinto(inputs[-1]) != len(inputs[-1]):
            raise EOFError(f"an input was cut short on {_node()}")
    return inputs


def _bytes_of(data: Data, inputs: list[bytearray]) -> bytes | bytearray:
    return inputs[data] if isinstance(data, int) else data


def _dump_value(label: bytes, value: object) -> bytes:
    from muster._pickling import dump_value

    try:
        return dump_value(value)
    except Exception as error:
        raise pickle.PicklingError(
            f"the result of {label.decode()}, a {type(value).__qualname__}, "
            f"cannot be pickled on {_node()}: {error}"
        ) from error


class _Loaded:
    """A function's word. Without a function, it has what it takes to load one for each call."""

    def __init__(self, part: Part | None, inputs: list[bytearray]) -> None:
        self.part = part
        self.inputs = inputs
        self.function: Callable[..., object] | None = None
        # cloudpickle has one class for all its versions, so each function restores its own.
        self.classes: dict[type, dict[str, object]] = {}


class Callee:
    def __init__(self) -> None:
        self._functions: dict[bytes, _Loaded] = {}
        self._last_word = b""
        self._last = _Loaded(None, [])
        self._initialized = False
        self._initializing = False
        self._lacks_module = False
        self._shared: dict[str, object] = {}  # the script's globals that the initializer has set
        self._shared_members: dict[type, dict[str, object]] = {}  # and the same of classes

    def _install(self, packages: list[Package], inputs: list[bytearray]) -> None:
        for name, digest, data in packages:
            if _importer.install(name, digest, _bytes_of(data, inputs)):
                self._functions.clear()
                self._last_word = b""
                self._initialized = False

    def _load(self, part: Part, inputs: list[bytearray]) -> tuple[Any, list[type], dict[str, Any]]:
        """Returns the value, the classes that came with it, and its functions' globals."""
        data, buffers, dependencies = part
        stream = io.BytesIO(_bytes_of(data, inputs))
        unpickler = pickle.Unpickler(stream, buffers=[inputs[i] for i in buffers])
        try:
            _format.dependencies = [pickle.loads(inputs[i]) for i in dependencies]
            value = unpickler.load()
        except ModuleNotFoundError as error:
            self._lacks_module = True
            raise ModuleNotFoundError(
                f"{error} on {_node()}, whose Python is {sys.executable}", name=error.name
            ) from error
        finally:
            _format.dependencies = []
        classes, probe = unpickler.load()
        _restore({kind: self._shared_members.get(kind, {}) for kind in classes})
        namespace = probe.__globals__ if probe else {}
        namespace.update(self._shared)
        return value, classes, namespace

    def _initialize(self, part: Part, inputs: list[bytearray]) -> None:
        self._initializing = True
        self._shared, self._shared_members = {}, {}
        (initializer, args), classes, namespace = self._load(part, inputs)
        before = [_take_stock(members) for members in (namespace, *map(vars, classes))]
        initializer(*args)
        self._shared = _find_changes(before[0], namespace)
        for kind, stock in zip(classes, before[1:]):
            self._shared_members[kind] = _find_changes(stock, vars(kind))
        self._initializing = False
        self._initialized = True

    def _switch(self, word: bytes, stream: io.BufferedReader | None) -> None:
        self._last_word = b""
        loaded = self._functions.pop(word, None)
        if not loaded:
            function: Function = pickle.loads(zlib.decompress(a2b_base64(word)))
            digests, packages, initializer, part, lasts = function
            inputs = _read_inputs(stream, len(digests))
            self._install(packages, inputs)
            if initializer and not self._initialized:
                self._initialize(initializer, inputs)
            loaded = _Loaded(part, [] if lasts else inputs)
            if part and lasts:
                loaded.function, classes, _ = self._load(part, inputs)
                loaded.classes = {kind: dict(vars(kind)) for kind in classes}
        _restore(loaded.classes)
        if loaded.function:
            self._functions[word] = loaded
        if len(self._functions) > _KEPT_FUNCTIONS:
            del self._functions[next(iter(self._functions))]
        self._last, self._last_word = loaded, word

    def _function(self, word: bytes, stream: io.BufferedReader | None) -> Any:
        if word != self._last_word:
            self._switch(word, stream)
        last = self._last
        if last.function or not last.part:
            return last.function
        inputs = [bytearray(data) for data in last.inputs]
        return self._load(last.part, inputs)[0]

    def _call_general(self, word: bytes, data: bytes, stream: io.BufferedReader | None) -> object:
        arguments: Arguments = pickle.loads(data)
        count, packages, placed, parts, keywords, seconds = arguments
        inputs = _read_inputs(stream, count)
        self._install(packages, inputs)
        function = self._function(word, stream)
        for places, part in parts:
            placed.update(zip(places, self._load(part, inputs)[0]))
        del inputs
        values: list[Any] = [placed[place] for place in range(len(placed))]
        if function is None:
            function = values.pop(0)
        split = len(values) - len(keywords)
        if seconds:
            signal.setitimer(signal.ITIMER_REAL, seconds)
        try:
            return function(*values[:split], **dict(zip(keywords, values[split:])))
        finally:
            if seconds:
                signal.setitimer(signal.ITIMER_REAL, 0)

    def _call_batch(
        self, label: bytes, word: bytes, rows: list[Any], stream: io.BufferedReader | None
    ) -> BatchResult:
        """Each row is a tuple of atoms, or the pickle of a call's Arguments."""
        self._function(word, stream)
        function = self._last.function
        values: list[object] = []
        pickled: list[int] = []
        deadline = perf_counter() + _BATCH_SECONDS
        try:
            for row in rows:
                if type(row) is bytes:
                    value = self._call_general(word, row, None)
                else:
                    value = (function or self._function(word, None))(*row)
                if type(value) not in ATOMS:
                    value = _dump_value(label, value)
                    pickled.append(len(values))
                values.append(value)
                if perf_counter() > deadline:
                    break
        except BaseException as error:
            return values, pickled, self._describe(error)
        return values, pickled, None

    def _describe(self, error: BaseException) -> Failure:
        """Also prints the traceback, for `muster status` and the other views."""
        import traceback

        from muster._pickling import dump_exception

        frames = error.__traceback__
        while frames and frames.tb_frame.f_globals is globals():
            frames = frames.tb_next
        text = "".join(traceback.format_exception(type(error), error, frames))
        for stream in (sys.stdout, sys.stderr):
            if stream and not stream.closed:
                stream.flush()
        with open(2, "wb", closefd=False) as errors:
            errors.write(_format.TRACEBACK + b"\n" + text.encode(errors="backslashreplace"))
        return dump_exception(error, _node()), text, self._initializing

    def call(
        self, label: bytes, word: bytes, arguments: bytes, stream: io.BufferedReader | None
    ) -> tuple[int, bytes]:
        """Returns the task's status, and the pickle for its standard output."""
        try:
            kind = arguments[:1]
            if kind == _format.BATCH:
                result = self._call_batch(
                    label, word, pickle.loads(a2b_base64(arguments[1:])), stream
                )
                return _FAILED if result[2] else 0, pickle.dumps(result, PROTOCOL)
            if kind == _format.GENERAL:
                value = self._call_general(word, a2b_base64(arguments[1:]), stream)
            else:
                value = self._function(word, stream)(*pickle.loads(a2b_base64(arguments)))
            if type(value) in ATOMS:
                return 0, pickle.dumps(value, PROTOCOL)
            return 0, _dump_value(label, value)
        except BaseException as error:
            if isinstance(error, ModuleNotFoundError) and not self._lacks_module:
                error.msg += f" on {_node()}"
            failure: BatchResult = ([], [], self._describe(error))
            status = _NOT_FOUND if self._lacks_module else _FAILED
            self._lacks_module = False
            return status, pickle.dumps(failure, PROTOCOL)


def _restore(classes: dict[type, dict[str, object]]) -> None:
    """Gives classes those members, and makes the script's classes this process's own."""
    for kind, members in classes.items():
        for name, member in members.items():
            if name not in vars(kind) or vars(kind)[name] is not member:
                setattr(kind, name, member)
        if kind.__module__ == "__main__" and "." not in kind.__qualname__:
            setattr(sys.modules["__main__"], kind.__name__, kind)


def _digest_contents(value: object) -> bytes | None:
    """Of a value that may change in place. None if it cannot be pickled."""
    if type(value) in ATOMS or isinstance(value, (type, FunctionType, ModuleType)):
        return b""
    import hashlib

    from muster._pickling import dump_value

    try:
        return hashlib.sha256(dump_value(value)).digest()
    except Exception:
        return None


def _take_stock(members: Mapping[str, object]) -> dict[str, tuple[object, bytes | None]]:
    return {
        name: (value, _digest_contents(value))
        for name, value in list(members.items())
        if not name.startswith("__")
    }


def _find_changes(
    stock: dict[str, tuple[object, bytes | None]], members: Mapping[str, object]
) -> dict[str, object]:
    """What has been assigned, or changed in place."""
    return {
        name: value
        for name, value in list(members.items())
        if not name.startswith("__")
        and (
            name not in stock
            or stock[name][0] is not value
            or stock[name][1] != _digest_contents(value)
        )
    }
