"""Writes the program that each node starts: one file with this package and cloudpickle. So a node
needs nothing installed but the same version of Python.
"""

from __future__ import annotations

import marshal
import os
import shlex
import sys
from functools import cache
from importlib.machinery import SourceFileLoader

import muster
from muster._pickling import cloudpickle  # type: ignore[attr-defined]

_VERSION = "{}.{}".format(*sys.version_info)

# Standard output moves to descriptor 4 before Python starts, so that nothing else can write to it.
_SCRIPT = """\
#!/bin/sh
for python in {executable} python{version} python3; do
    command -v "$python" >/dev/null && exec "$python" -c {start} "$0" 4>&1 1>&2
done
echo "it has no Python {version}, nor any python3 on its PATH" >&2
exit 127
\0"""

# Any Python 3 must be able to run this as far as the check.
_START = """
import sys
if sys.path[0] == "":
    del sys.path[0]
version = "%d.%d" % sys.version_info[:2]
if version != "{version}":
    sys.stderr.write("its Python is %s (%s), and the script's is {version}\\n"
                     % (version, sys.executable))
    sys.exit(127)
import marshal
from importlib.machinery import ModuleSpec
with open(sys.argv[1], "rb") as program:
    codes = marshal.loads(program.read().partition(b"\\0")[2])
class Carried:
    def find_spec(self, name, path=None, target=None):
        if name not in codes:
            return None
        spec = ModuleSpec(name, self)
        if "." not in name:
            spec.submodule_search_locations = [codes[name].co_filename.rpartition("/")[0]]
        return spec
    def create_module(self, spec):
        return None
    def exec_module(self, module, codes=codes):
        module.__file__ = codes[module.__name__].co_filename
        exec(codes[module.__name__], module.__dict__)
sys.meta_path.insert(0, Carried())
from muster._worker import main
main()
"""


@cache
def _contents() -> bytes:
    codes = {}
    for package in (muster, cloudpickle):
        directory: str = package.__path__[0]
        for stem, extension in (os.path.splitext(it) for it in sorted(os.listdir(directory))):
            name = package.__name__ + ("" if stem == "__init__" else "." + stem)
            if extension == ".py":
                loader = SourceFileLoader(name, os.path.join(directory, stem + extension))
                codes[name] = loader.get_code(name)
    start = f"exec({_START.format(version=_VERSION)!r}, {{}})"
    script = _SCRIPT.format(
        executable=shlex.quote(sys.executable), version=_VERSION, start=shlex.quote(start)
    )
    # Later versions of marshal note which objects are shared, which differs from run to run.
    return os.fsencode(script) + marshal.dumps(codes, 2)


def write(path: str) -> None:
    with open(path, "wb", opener=lambda name, flags: os.open(name, flags, 0o700)) as program:
        program.write(_contents())
