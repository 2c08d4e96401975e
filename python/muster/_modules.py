"""Finds the user's own modules that a call can reach. They travel with it, and count in its recipe.

A module is the user's unless it is Python's own or installed. A package is taken whole. Each is
read when it is first needed, and again only after importlib.reload().
"""

from __future__ import annotations

import dis
import hashlib
import marshal
import os
import re
import sys
import zlib
from collections.abc import Iterable, Iterator
from functools import cache, lru_cache
from importlib.machinery import EXTENSION_SUFFIXES, ModuleSpec
from importlib.util import find_spec
from types import CodeType
from typing import TYPE_CHECKING

from muster._importer import is_installed_directory

if TYPE_CHECKING:
    from muster._format import Sources

MAX_PACKAGE_BYTES = 64 << 20

# Stands for every module beside the script, where code computes the name of what it imports.
_ANY = "*"
_COMPUTING = frozenset(("import_module", "__import__"))
_CARRIED = frozenset(("__main__", "muster", "cloudpickle", "builtins", ""))
_IMPORT = (
    rb"\bfrom(?:[ \t]|\\\r?\n)+([\w\x80-\xff.]+)(?:[ \t]|\\\r?\n)+import\b"
    rb"|\bimport\b((?:\\\r?\n|[^\r\n#;])+)"
)


def _script_directory() -> str:
    script: str | None = getattr(sys.modules["__main__"], "__file__", None)
    return os.path.dirname(os.path.realpath(script)) if script else os.getcwd()


def _list(directory: str) -> list[str]:
    try:
        return sorted(os.listdir(directory))
    except OSError:
        return []


@cache
def _is_users_directory(directory: str) -> bool:
    """Whether the modules directly in that absolute path are the user's."""
    is_beside_script = os.path.realpath(directory) == _script_directory()
    return is_beside_script or not is_installed_directory(directory)


@lru_cache(maxsize=1024)
def imports_of(code: CodeType) -> frozenset[str]:
    """The top-level names that the code imports when it runs."""
    names = {_ANY} if _COMPUTING.intersection(code.co_names) else set()
    if dis.opmap["IMPORT_NAME"] in code.co_code[::2]:
        steps = dis.get_instructions(code)
        names.update(it.argval.partition(".")[0] for it in steps if it.opname == "IMPORT_NAME")
    return frozenset(names).union(
        *(imports_of(inner) for inner in code.co_consts if isinstance(inner, CodeType))
    )


def _imports_in(source: bytes) -> Iterator[str]:
    """It may name too many, as from comments. Compiling a large package would take seconds."""
    if any(name.encode() in source for name in _COMPUTING):
        yield _ANY
    for origin, names in re.findall(_IMPORT, source):
        for name in (origin or names).replace(b"\\", b" ").split(b","):
            yield "".join(name.decode(errors="replace").split()[:1]).partition(".")[0]


def _module_name(file_name: str) -> str | None:
    stem, dot, suffix = file_name.partition(".")
    return stem if stem.isidentifier() and dot + suffix in (".py", *EXTENSION_SUFFIXES) else None


def _walk(name: str, directory: str, above: frozenset[str]) -> Iterator[tuple[str, str, bool]]:
    """Gives the name and the path of each module of a package, and whether it is a package."""
    real = os.path.realpath(directory)
    if real in above or os.path.exists(os.path.join(directory, "pyvenv.cfg")):
        return
    found: list[tuple[str, str, bool]] = []
    for entry in _list(directory):
        path, stem = os.path.join(directory, entry), _module_name(entry)
        if stem and os.path.isfile(path):
            found.append(
                (name if stem == "__init__" else f"{name}.{stem}", path, stem == "__init__")
            )
        elif entry.isidentifier() and entry != "__pycache__" and os.path.isdir(path):
            found += _walk(f"{name}.{entry}", path, above | {real})
    if found and all(module != name for module, _, _ in found):
        found.append((name, os.path.join(directory, ""), True))  # a namespace package
    yield from found


def _spec_of(name: str) -> ModuleSpec | None:
    return getattr(sys.modules.get(name), "__spec__", None)


class Package:
    """One top-level module or package of the user's, as it was read."""

    def __init__(self, name: str, files: Iterable[tuple[str, str, bool]]) -> None:
        self.name = name
        self.imports: set[str] = set()
        sources: Sources = {}
        digest, size = hashlib.sha256(), 0
        for module, path, is_package in files:
            content = b""
            if not path.endswith(os.sep):
                with open(path, "rb") as file:
                    content = file.read()
            digest.update(f"{module} {len(content)} ".encode() + content)
            is_compiled = path.endswith(tuple(EXTENSION_SUFFIXES))
            if module not in sources or is_compiled or is_package:
                sources[module] = (path, is_package, None if is_compiled else content)
            if not is_compiled:
                size += len(content)
                self.imports.update(_imports_in(content))
        if size > MAX_PACKAGE_BYTES:
            raise ValueError(
                f"the package {name} has over {MAX_PACKAGE_BYTES >> 20} MiB of Python, which is "
                "too much to send; install it on the workers and here"
            )
        self.digest = digest.digest()
        self.packed = zlib.compress(marshal.dumps(sources, 2))
        self._specs = {module: _spec_of(module) for module in sources}

    def is_current(self) -> bool:
        for module, spec in self._specs.items():
            now = _spec_of(module)
            if spec is None:
                self._specs[module] = now
            elif now is not spec:
                return False
        return True


def _read(name: str) -> Package | None:
    spec = _spec_of(name) if name in sys.modules else find_spec(name)
    places = [os.path.abspath(it) for it in (spec and spec.submodule_search_locations) or ()]
    files = [
        file
        for place in places
        if _is_users_directory(os.path.dirname(place))
        for file in _walk(name, place, frozenset())
    ]
    if spec and spec.has_location and spec.origin and not places:
        path = os.path.abspath(spec.origin)
        if os.path.isfile(path) and _is_users_directory(os.path.dirname(path)):
            files.append((name, path, False))
    return Package(name, files) if files else None


def _beside_script() -> Iterator[str]:
    directory = _script_directory()
    script = os.path.basename(getattr(sys.modules["__main__"], "__file__", None) or "")
    for entry in _list(directory):
        if os.path.exists(os.path.join(directory, entry, "__init__.py")):
            yield entry
        elif entry != script:
            yield _module_name(entry) or ""


class Modules:
    def __init__(self) -> None:
        self._known: dict[tuple[str, bool], Package | None] = {}

    def _find(self, name: str) -> Package | None:
        key = name, name in sys.modules  # once it is imported, it may be another one
        package = self._known.get(key)
        if key not in self._known or (package and not package.is_current()):
            package = self._known[key] = _read(name)
        return package

    def reach(self, names: Iterable[str]) -> list[Package]:
        """The user's packages among those top-level names, with all that they import."""
        waiting, seen, found = list(names), set(_CARRIED), []
        while waiting:
            name = waiting.pop()
            if name in seen:
                continue
            seen.add(name)
            if name == _ANY:
                waiting += _beside_script()
            elif name.isidentifier() and (package := self._find(name)):
                found.append(package)
                waiting += package.imports
        return sorted(found, key=lambda package: package.name)
