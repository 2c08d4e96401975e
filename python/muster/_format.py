"""What a client and a worker agree on: the form of a call, and of what it gives back.

A call is three words: a label for people, the function, and the arguments. The last two are
base64. What is large, and the values of dependencies, come on standard input instead, each behind
its size: first the inputs of the arguments, and then those of the function, which a process that
has the function need not read.

A call's standard output is its value in that same form, or a Failure if its status is not 0. So
all that it prints goes to standard error, where marks set sys.stdout and the traceback apart.
"""

from __future__ import annotations

import struct

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any, Optional, Union

    # The bytes themselves, or the index of the input that has them.
    Data = Union[bytes, int]
    # A pickle, its out-of-band buffers, and the inputs that are its dependencies.
    Part = tuple[Data, list[int], Sequence[int]]
    # One of the user's modules or packages: its name, its digest, and its compressed Sources.
    Package = tuple[str, bytes, Data]
    # By a module's name: its path, whether it is a package, and its code if it is Python.
    Sources = dict[str, tuple[str, bool, Optional[bytes]]]
    # The digests of its inputs, its packages, the initializer, the function unless that is the
    # first argument, and whether one copy of it may serve every call.
    Function = tuple[list[bytes], list[Package], Optional[Part], Optional[Part], bool]
    # The number of its inputs, its packages, the small values by their places, the parts with
    # theirs, the keywords of the last values, and the seconds that the call may take.
    Arguments = tuple[
        int, list[Package], dict[int, object], list[tuple[Sequence[int], Part]], list[str], float
    ]
    # The exception's pickle, its traceback, and whether the initializer raised it.
    Failure = tuple[bytes, str, bool]
    # The values of a batch's first calls, which of those are pickles, and the next call's failure.
    BatchResult = tuple[list[object], list[int], Optional[Failure]]

SIZE = struct.Struct("<Q")
PROTOCOL = 5
VERSION = 1  # of a value's form. It is in each recipe, so older values are never loaded.

# These cannot change, and need no module, so they take the shortest way.
ATOMS = frozenset((type(None), bool, int, float, complex, str, bytes))

# The first byte of the arguments' word, unless it is just a tuple of atoms.
GENERAL, BATCH = b"=", b"*"

STDOUT_BEGIN, STDOUT_END, TRACEBACK = b"\x02\x01", b"\x03\x01", b"\x04\x01"

# The client's Python and its sys.path; and "1" if the executor has a name.
PATH_VARIABLE, NAMED_VARIABLE = "MUSTER_PYTHON_PATH", "MUSTER_PYTHON_NAMED"

# Of the part that is being loaded.
dependencies: list[object] = []


def dependency(index: int) -> object:
    return dependencies[index]


def main_class(name: str, copy: bytes) -> object:
    """A class of the script is this process's own where it has one, so that isinstance works."""
    import pickle
    import sys

    own = getattr(sys.modules["__main__"], name, None)
    return own if isinstance(own, type) else pickle.loads(copy)


def bare_exception(kind: type[BaseException], args: tuple[object, ...]) -> BaseException:
    """For an exception whose __init__ does not take its own args."""
    exception = kind.__new__(kind)
    exception.args = args
    return exception


def cached_function(function: Any, parameters: dict[str, Any]) -> object:
    import functools

    return functools.lru_cache(**parameters)(function)


def register(function: Any, registry: dict[type, object]) -> None:
    for kind, implementation in registry.items():
        function.register(kind, implementation)


def module_member(module: str, name: str) -> object:
    import importlib

    return getattr(importlib.import_module(module), name)


def limit_threads(count: int) -> None:
    import os

    for library in ("OMP", "OPENBLAS", "MKL", "BLIS", "NUMBA", "NUMEXPR"):
        os.environ.setdefault(f"{library}_NUM_THREADS", str(count))


def shell(command: str | list[str], stdin: str | bytes | None, text: bool) -> object:
    import subprocess

    return subprocess.run(
        command,
        shell=isinstance(command, str),
        input=stdin,
        capture_output=True,
        check=True,
        encoding="utf-8" if text else None,
        errors="surrogateescape" if text else None,
    )
