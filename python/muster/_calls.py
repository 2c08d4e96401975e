"""Turns a function and its arguments into a task, in the form that _format.py describes."""

from __future__ import annotations

import concurrent.futures
import hashlib
import itertools
import operator
import os
import pickle
import sys
import threading
import weakref
import zlib
from binascii import b2a_base64
from collections import deque
from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from types import CodeType, FunctionType, ModuleType
from typing import TYPE_CHECKING, Any, Union

from muster import _code, _format, _frames
from muster._format import ATOMS, PROTOCOL, SIZE
from muster._future import Future
from muster._modules import Modules, Package, imports_of
from muster._pickling import Pickler, is_copied_class

if TYPE_CHECKING:
    from muster._engine import Engine

# What is larger goes through the store. A task's words may take 128 KiB.
FUNCTION_BYTES = 8 << 10
ARGUMENT_BYTES = 48 << 10

_KEPT_FUNCTIONS = 32
_KEPT_FILE_BYTES = 256 << 20
_LABEL_CHARACTERS = 100
_SORTED_VALUES = 64  # a call with more has them all in one pickle


_Bytes = Union[bytes, memoryview]


class _Pieces(list[_Bytes]):
    """Takes a pickle without copying the large strings of bytes in it."""

    def write(self, data: Any) -> None:
        self.append(data if type(data) is bytes else pickle.PickleBuffer(data).raw())


class _File:
    """An input, which is on disk for as long as a call or a function refers to it."""

    def __init__(self, path: str, digest: bytes, pieces: Sequence[_Bytes]) -> None:
        self.path, self.digest, self.size = path, digest, sum(map(len, pieces))
        weakref.finalize(self, _remove, path, os.getpid()).atexit = False
        with open(path, "wb") as file:
            file.writelines([SIZE.pack(self.size), *pieces])


def _remove(path: str, pid: int) -> None:
    if os.getpid() == pid and os.path.exists(path):
        os.unlink(path)


class _Files:
    """Has one file for each content."""

    def __init__(self, directory: str) -> None:
        self._paths = (os.path.join(directory, str(number)) for number in itertools.count())
        self._lock = threading.Lock()
        self._files: weakref.WeakValueDictionary[bytes, _File] = weakref.WeakValueDictionary()
        self._recent: deque[_File] = deque()  # which a call that is yet to come may use again
        self._recent_bytes = 0

    def add(self, pieces: Sequence[_Bytes]) -> _File:
        hasher = hashlib.sha256()
        for piece in pieces:
            hasher.update(piece)
        digest = hasher.digest()
        with self._lock:
            file = self._files.get(digest)
            if not file:
                while self._recent_bytes > _KEPT_FILE_BYTES:
                    self._recent_bytes -= self._recent.popleft().size
                file = self._files[digest] = _File(next(self._paths), digest, pieces)
                self._recent.append(file)
                self._recent_bytes += file.size
            return file


_Input = Union[_File, Future[Any]]


class _CallPickler(Pickler):
    """Notes the modules, the classes that go by value and the futures that it meets."""

    def __init__(self, stream: _Pieces, word: _Word, buffers: list[int]) -> None:
        super().__init__(stream, PROTOCOL, partial(word.take_buffer, buffers))
        self._word = word
        self.classes: list[type] = []
        self.futures: list[Future[Any]] = []
        self.has_code = False

    def reducer_override(self, thing: Any) -> Any:
        if isinstance(thing, concurrent.futures.Future):
            if isinstance(thing, Future) and thing.engine is self._word.engine and thing.seq:
                self.futures.append(thing)
                return _format.dependency, (len(self.futures) - 1,)
            return operator.getitem, ([thing.result()], 0)
        if isinstance(thing, CodeType):
            self.has_code = True
            self._word.modules.update(imports_of(thing))
            return NotImplemented
        module = thing.__name__ if isinstance(thing, ModuleType) else None
        module = getattr(thing, "__module__", None) if callable(thing) else module
        if isinstance(module, str):
            self._word.modules.add(module.partition(".")[0])
        if is_copied_class(thing):
            self.classes.append(thing)
        return super().reducer_override(thing)


def _probe() -> None:
    """With the script's globals, it shows a worker where their copy is."""


class _Word:
    """Gathers the parts of the function's word, or of the arguments', and their inputs."""

    def __init__(self, engine: Engine, files: _Files, room: int, *, shares_globals: bool) -> None:
        self.engine = engine
        self.inputs: list[_Input] = []
        self.modules: set[str] = set()
        self._files = files
        self._room = room
        self._shares_globals = shares_globals

    def add_input(self, item: _Input) -> int:
        self.inputs.append(item)
        return len(self.inputs) - 1

    def place(self, pieces: Sequence[_Bytes]) -> _format.Data:
        size = sum(map(len, pieces))
        if size > self._room:
            return self.add_input(self._files.add(pieces))
        self._room -= size
        return b"".join(pieces)

    def take_buffer(self, buffers: list[int], buffer: pickle.PickleBuffer) -> bool:
        """A large array is an input of its own, so it travels once in whatever company."""
        if buffer.raw().nbytes <= ARGUMENT_BYTES:
            return True
        buffers.append(self.add_input(self._files.add([buffer.raw()])))
        return False

    def dump(self, value: object) -> _format.Part:
        stream = _Pieces()
        buffers: list[int] = []
        pickler = _CallPickler(stream, self, buffers)
        pickler.dump(value)
        probe = None
        if self._shares_globals and pickler.has_code:
            probe = FunctionType(_probe.__code__, vars(sys.modules["__main__"]))
        pickler.dump((list(pickler.classes), probe))
        futures = range(len(self.inputs), len(self.inputs) + len(pickler.futures))
        self.inputs += pickler.futures
        return self.place(stream), buffers, futures or ()

    def pack(self, packages: Sequence[Package]) -> list[_format.Package]:
        return [(it.name, it.digest, self.place([it.packed])) for it in packages]


class Function:
    """A function that is ready to be sent."""

    def __init__(
        self, label: str, word: bytes, inputs: list[_Input], packages: list[Package]
    ) -> None:
        self.label = label
        self.word = word
        self.args = self.args_with(label)
        self.inputs = inputs
        self.packages = packages
        self.digest = b""
        self.constants: list[Any] | None = None

    def args_with(self, label: str) -> bytes:
        """A task's args as far as the last word. See src/wire/args.h."""
        return b"r" + label.encode(errors="replace") + b"\0d" + self.word + b"\0d"


class Options:
    def __init__(self, spec: bytes = b"", timeout: float = 0) -> None:
        self.spec = spec
        self.timeout = timeout


@lru_cache(maxsize=_KEPT_FUNCTIONS)
def _compress(data: bytes) -> bytes:
    return b2a_base64(zlib.compress(data), newline=False)


def label_of(function: Any) -> str:
    while isinstance(function, partial):
        function = function.func
    name = getattr(function, "__qualname__", None)
    return clean_label(name if isinstance(name, str) else type(function).__qualname__)


def clean_label(text: str) -> str:
    return text.rpartition("<locals>.")[2][:_LABEL_CHARACTERS].replace("\0", "") or "?"


def are_atoms(values: Sequence[object]) -> bool:
    return ATOMS.issuperset(map(type, values))


def are_short(atoms: Sequence[object]) -> bool:
    """A quick guess, which spares a long string from being pickled in vain."""
    return sum(map(sys.getsizeof, atoms)) <= 4 * ARGUMENT_BYTES


def _is_small_atom(value: Any) -> bool:
    kind = type(value)
    if kind is str or kind is bytes:
        return len(value) <= 256
    return kind in ATOMS and (kind is not int or value.bit_length() <= 2048)


class Calls:
    """The calls of one executor."""

    def __init__(self, engine: Engine, name: str | None, initializer: object) -> None:
        self.engine = engine
        self.name = name
        self._files = _Files(engine.directory)
        self._modules = Modules()
        self._functions: dict[int, Function] = {}
        self._repeats: dict[bytes, int] = {}
        self._lock = threading.Lock()
        self._start = _Word(engine, self._files, FUNCTION_BYTES, shares_globals=bool(initializer))
        self._initializer = self._dump(self._start, initializer, "the initializer or its arguments")
        context = (name, _format.VERSION, sys.version_info[:2], initializer)
        self._seed = self._digest(context, ()) if name else b""

    def _word(self, room: int) -> _Word:
        return _Word(self.engine, self._files, room, shares_globals=bool(self._initializer))

    @staticmethod
    def _dump(word: _Word, value: object, what: str) -> _format.Part | None:
        try:
            return None if value is None else word.dump(value)
        except (pickle.PickleError, TypeError, AttributeError, RecursionError) as error:
            raise pickle.PicklingError(
                f"{what} cannot be pickled on {os.uname().nodename}: {error}"
            ) from error

    def _digest(self, value: object, packages: Sequence[Package]) -> bytes:
        return _code.digest((value, [package.digest for package in packages]), self.engine)

    def _encode(self, function: object, label: str, *, lasts: bool) -> Function | None:
        """None if it holds a future. With None for the function, that is the first argument."""
        word = self._word(FUNCTION_BYTES)
        word.inputs += self._start.inputs
        part = self._dump(word, function, f"the function {label}")
        if part and part[2]:
            return None
        packages = self._modules.reach(word.modules | self._start.modules)
        packed = word.pack(packages)
        digests = [file.digest for file in word.inputs if isinstance(file, _File)]
        whole: _format.Function = (digests, packed, self._initializer, part, lasts)
        encoded = Function(label, _compress(pickle.dumps(whole, PROTOCOL)), word.inputs, packages)
        if self.name:
            encoded.digest = self._seed + self._digest(function, packages)
        return encoded

    def function(self, function: Callable[..., object], *, alone: bool) -> Function | None:
        """None if it must be pickled with the arguments, since they may share objects with it.

        alone says that the arguments are atoms.
        """
        constants = _code.constants_of(function)
        known = self._functions.get(id(function))
        if (
            known
            and known.constants
            and constants
            and len(constants) == len(known.constants)
            and all(map(operator.is_, constants, known.constants))
            and (not known.packages or all(map(Package.is_current, known.packages)))
        ):
            return known
        lasts = bool(constants) or isinstance(function, (FunctionType, type))
        if not lasts and not alone:
            return None
        encoded = self._encode(function, label_of(function), lasts=lasts)
        if encoded and constants:
            encoded.constants = constants
            with self._lock:
                self._functions[id(function)] = encoded
                if len(self._functions) > _KEPT_FUNCTIONS:
                    del self._functions[next(iter(self._functions))]
        return encoded

    def arguments(
        self, function: Function, values: Sequence[object], keywords: list[str], timeout: float
    ) -> tuple[bytes, list[_Input], list[Package]]:
        """Returns the pickle of the Arguments, their inputs, and their packages.

        Objects are pickled together, so that they share what they shared. Atoms are kept out of
        that pickle, so a large object travels once beside numbers that differ.
        """
        word = self._word(ARGUMENT_BYTES)
        kept: dict[int, object] = {}
        together: list[int] = []
        groups: list[Sequence[int]] = [together]
        for place, value in enumerate(values if len(values) <= _SORTED_VALUES else ()):
            if _is_small_atom(value):
                kept[place] = value
            elif isinstance(value, (str, bytes)) and len(value) > ARGUMENT_BYTES:
                groups.append([place])
            else:
                together.append(place)
        parts = []
        for places in groups if len(values) <= _SORTED_VALUES else [range(len(values))]:
            group = [values[place] for place in places]
            if part := self._dump(word, group or None, f"an argument of {function.label}"):
                parts.append((places, part))
        for future in word.inputs:
            if isinstance(future, Future):
                word.modules.update(package.name for package in future.packages)
        packages = [it for it in self._modules.reach(word.modules) if it not in function.packages]
        packed = word.pack(packages)
        whole: _format.Arguments = (len(word.inputs), packed, kept, parts, keywords, timeout)
        return pickle.dumps(whole, PROTOCOL), word.inputs, packages

    def _recipe(self, digest: bytes) -> bytes:
        """Equal calls are told apart by their order, since each may be another random sample."""
        key = hashlib.sha256(digest).digest()
        with self._lock:
            count = self._repeats[key] = self._repeats.get(key, 0) + 1
        return hashlib.sha256(key + SIZE.pack(count)).digest()

    def send(self, future: Future[Any], function: Function, args: bytes, options: Options) -> None:
        """args are the task's, and the future has the arguments' inputs."""
        spec = options.spec
        if function.inputs or future.inputs or future.recipe:
            inputs: list[Any] = [*future.inputs, *function.inputs]
            future.inputs = inputs
            sources = (it.path if isinstance(it, _File) else it.seq for it in inputs)
            spec += _frames.flow(sources, future.recipe)
        self.engine.add(future, _frames.task(args, spec))

    def submit(
        self,
        future: Future[Any],
        call: Callable[..., object],
        args: tuple[object, ...],
        kwargs: dict[str, object],
        options: Options,
        function: Function | None = None,
        label: str | None = None,
    ) -> None:
        """A call that cannot be encoded fails its future. function is call's, if that is known."""
        future.engine = self.engine
        values = (*args, *kwargs.values()) if kwargs else args
        plain = are_atoms(values)
        try:
            function = function or self.function(call, alone=plain)
            if not function:
                function = self._encode(None, label_of(call), lasts=False)
                values, plain = (call, *values), False
                assert function
            future.label = label or function.label
            future.packages = function.packages
            kind, data = b"", b""
            if plain and not kwargs and not options.timeout and are_short(args):
                data = pickle.dumps(args, PROTOCOL)
            if not data or len(data) > ARGUMENT_BYTES:
                kind, future.timeout = _format.GENERAL, options.timeout
                data, future.inputs, packages = self.arguments(
                    function, values, list(kwargs), options.timeout
                )
                future.packages = function.packages + packages
            if self.name:
                digest = self._digest((values, list(kwargs)), future.packages)
                future.recipe = self._recipe(function.digest + digest)
        except Exception as error:
            future.label = label_of(call)
            future.fail(error)
            return
        start = function.args_with(label) if label else function.args
        self.send(future, function, start + kind + b2a_base64(data, newline=False) + b"\0", options)
