"""Looks into the functions that are pickled by value: what they hold, and what they amount to."""

from __future__ import annotations

import concurrent.futures
import contextlib
import dis
import hashlib
import sys
from functools import lru_cache, partial
from types import BuiltinFunctionType, CodeType, FunctionType, ModuleType
from typing import Any, TypeVar

from muster._format import ATOMS, PROTOCOL
from muster._future import Future
from muster._pickling import Pickler, is_copied_class, is_importable, reduce_specially

_GLOBAL_STEPS = ("LOAD_GLOBAL", "STORE_GLOBAL", "DELETE_GLOBAL", "LOAD_NAME")
_UNSET = "<unset>"
_MAX_HELD = 512  # past this many things, pickling a function anew is as quick as checking it

# What Python adds to a class as it goes, or takes from its place in the file.
_INCIDENTAL = frozenset(
    ("__dict__", "__weakref__", "__slotnames__", "__firstlineno__", "_abc_impl")
)


@lru_cache(maxsize=1024)
def _global_names(code: CodeType) -> tuple[str, ...]:
    names = {step.argval for step in dis.get_instructions(code) if step.opname in _GLOBAL_STEPS}
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            names.update(_global_names(inner))
    return tuple(sorted(names))


def _held_by(function: FunctionType) -> list[object]:
    namespace = function.__globals__
    held = [namespace.get(name, _UNSET) for name in _global_names(function.__code__)]
    held += (function.__defaults__, function.__name__, function.__qualname__, function.__doc__)
    for cell in function.__closure__ or ():
        try:
            held.append(cell.cell_contents)
        except ValueError:
            held.append(_UNSET)
    for named in (function.__kwdefaults__, function.__dict__):
        for item in named.items() if named else ():
            held += item
    return held


def constants_of(function: object) -> list[Any] | None:
    """All that its pickle depends on, or None if any of that can change in place.

    While the list has the same objects, an earlier pickle of the function is still right.
    """
    things: list[Any] = [function]
    seen = set()
    for thing in things:
        kind = type(thing)
        if kind in ATOMS or kind is CodeType or kind is ModuleType or id(thing) in seen:
            continue
        seen.add(id(thing))
        if kind is FunctionType:
            if not is_importable(thing):
                things.append(thing.__code__)
                things += _held_by(thing)
        elif kind is tuple or kind is frozenset:
            things += thing
        elif kind is partial:
            things += (thing.func, thing.args, *thing.keywords, *thing.keywords.values())
        elif kind is BuiltinFunctionType:
            things.append(thing.__self__)
        elif not (isinstance(thing, type) and is_importable(thing)):
            return None
        if len(things) > _MAX_HELD:
            return None
    return things


class _Digester(Pickler):
    """Pickles into a hash, in a form that is the same in each run and is never loaded.

    It leaves out file names, line numbers, the ids that cloudpickle gives to classes, the order of
    sets, and whether equal strings are one object.
    """

    def __init__(self, engine: object, open_sets: frozenset[int]) -> None:
        self._engine = engine
        self.hash = hashlib.sha256()
        self._open_sets = open_sets
        super().__init__(_Sink(self.hash), PROTOCOL)

    def persistent_id(self, thing: Any) -> bytes | None:
        kind = type(thing)
        if kind is str:
            return b"s" + str.encode(thing, errors="surrogatepass")
        if kind is set or kind is frozenset:
            inner = self._open_sets | {id(thing)}
            members = () if id(thing) in self._open_sets else thing
            digests = sorted(digest(member, self._engine, inner) for member in members)
            return kind.__name__.encode().upper() + b"".join(digests)
        if not isinstance(thing, concurrent.futures.Future):
            return None
        if isinstance(thing, Future) and thing.engine is self._engine and thing.recipe:
            return b"f" + thing.recipe
        return b"v" + digest(thing.result(), self._engine)

    def reducer_override(self, thing: Any) -> Any:
        state: object
        if special := reduce_specially(thing):
            return special
        if isinstance(thing, CodeType):
            state = [
                getattr(thing, "co_" + name, None)
                for name in (
                    *("code", "consts", "names", "varnames", "freevars", "cellvars", "name"),
                    *("argcount", "posonlyargcount", "kwonlyargcount", "flags", "exceptiontable"),
                )
            ]
        elif isinstance(thing, FunctionType) and not is_importable(thing):
            state = [thing.__code__, _held_by(thing), thing.__annotations__]
        elif is_copied_class(thing):
            members = [item for item in vars(thing).items() if item[0] not in _INCIDENTAL]
            state = [thing.__qualname__, type(thing), thing.__bases__, members]
        elif isinstance(thing, TypeVar):
            state = repr(thing)
        elif isinstance(thing, ModuleType) and sys.modules.get(thing.__name__) is not thing:
            state = [item for item in vars(thing).items() if not item[0].startswith("__")]
        else:
            return super().reducer_override(thing)
        return list, (), state  # as state, since that may refer to the thing itself


class _Sink:
    def __init__(self, hasher: Any) -> None:
        self._hasher = hasher

    def write(self, data: Any) -> None:
        with contextlib.suppress(AttributeError):
            data = data.raw()  # of an array in Fortran's order
        self._hasher.update(data)


def digest(thing: object, engine: object, open_sets: frozenset[int] = frozenset()) -> bytes:
    """A future of that engine counts by its recipe, and any other by its value."""
    digester = _Digester(engine, open_sets)
    digester.dump(thing)
    return digester.hash.digest()
