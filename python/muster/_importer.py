"""Lets a worker's process import the user's modules that have come with its calls."""

from __future__ import annotations

import marshal
import os
import sys
import zlib
from importlib.machinery import ExtensionFileLoader, ModuleSpec, PathFinder, SourceFileLoader

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from types import CodeType, FrameType

    from muster._format import Sources

_digests: dict[str, bytes] = {}
_sources: dict[str, Sources] = {}
_first_path: set[str] = set()


class _Loader(SourceFileLoader):
    def __init__(self, name: str, path: str, source: bytes) -> None:
        super().__init__(name, path)
        self._source = source

    def get_data(self, path: str) -> bytes:
        return self._source if path == self.path else super().get_data(path)

    def get_code(self, fullname: str) -> CodeType:  # noqa: ARG002
        code: CodeType = compile(self._source, self.path, "exec", dont_inherit=True)
        return code


class _Finder:
    @staticmethod
    def find_spec(name: str, _path: object = None, _target: object = None) -> ModuleSpec | None:
        found = _sources.get(name.partition(".")[0], {}).get(name)
        if not found:
            return None
        path, is_package, source = found
        loader = ExtensionFileLoader(name, path) if source is None else _Loader(name, path, source)
        spec = ModuleSpec(name, loader, origin=path)
        spec.has_location = True
        if is_package:
            spec.submodule_search_locations = [os.path.dirname(path)]
        return spec


def is_installed_directory(directory: str) -> bool:
    """Whether the modules directly in that absolute path are Python's own, or installed."""
    if (directory + os.sep).startswith(os.path.dirname(os.__file__) + os.sep):
        return True
    try:
        return not {"site-packages", "dist-packages"}.isdisjoint(directory.split(os.sep)) or any(
            name.endswith(".dist-info") for name in os.listdir(directory)
        )
    except OSError:
        return True  # as an archive is


def _is_library_importing(frame: FrameType | None) -> bool:
    """Whether the import that has led to that frame is in installed code."""
    while frame and "importlib" in frame.f_globals.get("__name__", ""):
        frame = frame.f_back
    spec = frame.f_globals.get("__spec__") if frame else None
    return spec is not None and not isinstance(spec.loader, _Loader)


class _Refuser:
    """It comes just before the search of sys.path."""

    @staticmethod
    def find_spec(name: str, path: Sequence[str] | None = None, _target: object = None) -> None:
        parent = sys.modules.get(name.rpartition(".")[0])
        if getattr(parent, "__file__", None):
            return  # its package has passed
        spec = PathFinder.find_spec(name, path)
        if not spec or not spec.origin:
            return  # a namespace package has no code
        root = os.path.abspath(spec.origin)
        for _ in range(name.count(".") + 1 + bool(spec.submodule_search_locations)):
            root = os.path.dirname(root)
        # A library may write a module to a directory of its own and import it, as PyTorch does.
        if root not in _first_path and _is_library_importing(sys._getframe(1)):
            return
        if not is_installed_directory(root):
            raise ImportError(
                f"{spec.origin} has not come with this call, so a named executor could not tell "
                "when it changes; put its directory on the script's sys.path, and import it in "
                "the function",
                name=name,
            )


def refuse_unsent_modules() -> None:
    """They are in no recipe, so an edit of one would get the old result."""
    _first_path.update(map(os.path.abspath, sys.path))
    sys.meta_path.insert(sys.meta_path.index(PathFinder), _Refuser)


def install(name: str, digest: bytes, packed: bytes | bytearray) -> bool:
    """Returns whether this replaces another version, for which all such modules are forgotten."""
    if _digests.get(name) == digest:
        return False
    if not _digests:
        sys.meta_path.insert(0, _Finder)
    replaces = name in _digests
    _digests[name] = digest
    _sources[name] = marshal.loads(zlib.decompress(packed))
    for module in list(sys.modules) if replaces else []:
        if module.partition(".")[0] in _digests:
            del sys.modules[module]
    return replaces
