"""cloudpickle, with what both a client and a worker add to it."""

from __future__ import annotations

import functools
import io
import os
import pickle
import sys
import weakref
from importlib.util import find_spec
from types import FunctionType
from typing import Any, NamedTuple, cast

from muster import _format
from muster._errors import WorkerError

if not find_spec("cloudpickle"):
    # A wheel carries a copy, for machines that cannot install one.
    sys.path.append(os.path.join(os.path.dirname(__file__), "_bundled"))

import cloudpickle

_CACHED_FUNCTION: Any = type(functools.lru_cache(len))

_DISPATCHING = cast(Any, functools.singledispatch(len)).__code__

# Each process has its own of these. A copy of a global generator would repeat its numbers, and
# dataclasses knows its markers by their identity.
_OWN_OBJECTS = {
    "random": ("_inst",),
    "numpy.random.mtrand": ("_rand",),
    "dataclasses": (
        *("MISSING", "KW_ONLY", "_HAS_DEFAULT_FACTORY"),
        *("_FIELD", "_FIELD_CLASSVAR", "_FIELD_INITVAR"),
    ),
}

_class_copies: weakref.WeakKeyDictionary[type, bytes] = weakref.WeakKeyDictionary()


def is_importable(thing: Any) -> bool:
    """Whether a function or a class is pickled by its name."""
    module = thing.__module__
    if module == "__main__":
        return False
    found = sys.modules.get(module)
    for name in thing.__qualname__.split("."):
        found = getattr(found, name, None)
    return found is thing


def is_copied_class(thing: object) -> bool:
    return isinstance(thing, type) and thing.__module__ != "builtins" and not is_importable(thing)


def is_main_class(thing: object) -> bool:
    return (
        isinstance(thing, type) and thing.__module__ == "__main__" and "." not in thing.__qualname__
    )


def reduce_specially(thing: Any) -> tuple[object, ...] | None:
    """For what cloudpickle refuses, or would copy though only the original will do."""
    kind = type(thing)
    for name in _OWN_OBJECTS.get(kind.__module__, ()):
        if getattr(sys.modules.get(kind.__module__), name, None) is thing:
            return _format.module_member, (kind.__module__, name)
    if isinstance(thing, functools.cached_property):
        return kind, (thing.func,), {"attrname": thing.attrname}
    if isinstance(thing, _CACHED_FUNCTION) and not is_importable(thing):
        return _format.cached_function, (thing.__wrapped__, thing.cache_parameters())
    if kind is FunctionType and thing.__code__ is _DISPATCHING and not is_importable(thing):
        registry = dict(thing.registry)
        return functools.singledispatch, (registry[object],), registry, None, None, _format.register
    return None


class Pickler(cloudpickle.CloudPickler):  # type: ignore[misc]
    def reducer_override(self, thing: Any) -> Any:
        if special := reduce_specially(thing):
            return special
        reduced = super().reducer_override(thing)
        if isinstance(thing, type) and isinstance(reduced, tuple) and issubclass(thing, tuple):
            # cloudpickle 2.2.0 would derive it from NamedTuple, which cannot be done at run time.
            bases = vars(thing).get("__orig_bases__", ())
            if NamedTuple in bases:
                arguments = tuple(thing.__bases__ if it is bases else it for it in reduced[1])
                return (reduced[0], arguments, *reduced[2:])
        return reduced


class _ValuePickler(Pickler):
    def reducer_override(self, thing: Any) -> Any:
        if not is_main_class(thing):
            return super().reducer_override(thing)
        if thing not in _class_copies:
            stream = io.BytesIO()
            Pickler(stream, _format.PROTOCOL).dump(thing)
            _class_copies[thing] = stream.getvalue()
        return _format.main_class, (thing.__name__, _class_copies[thing])


def dump_value(value: object) -> bytes:
    stream = io.BytesIO()
    _ValuePickler(stream, _format.PROTOCOL).dump(value)
    return stream.getvalue()


class _BareException:
    def __init__(self, error: BaseException, *, whole: bool) -> None:
        self._kind = type(error)
        self._args = error.args if whole else (str(error),)
        self._attributes = vars(error) if whole else None

    def __reduce__(self) -> tuple[object, ...]:
        return _format.bare_exception, (self._kind, self._args), self._attributes


def dump_exception(error: BaseException, node: str) -> bytes:
    """Takes the first form that comes back as the same exception."""
    for form in (error, _BareException(error, whole=True), _BareException(error, whole=False)):
        try:
            data = dump_value(form)
            copy = pickle.loads(data)
            same_text = str(copy) == str(error) or " at 0x" in str(error)
        except Exception:
            continue
        if type(copy) is type(error) and same_text:
            return data
    name = type(error).__qualname__
    return pickle.dumps(WorkerError(f"{name} was raised on {node}, and cannot be pickled: {error}"))
