"""Lets a worker's process import the user's modules that have come with its calls."""

from __future__ import annotations

import marshal
import os
import sys
import zlib
from importlib.machinery import ExtensionFileLoader, ModuleSpec, SourceFileLoader

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType

    from muster._format import Sources

_digests: dict[str, bytes] = {}
_sources: dict[str, Sources] = {}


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
