"""Builds the wheel, which carries the static `muster`. It needs nothing but Python itself.

`build_wheel.py BUILD DIRECTORY` takes the program from a finished build. For `pip install` of the
source, this is the build backend, and builds the program first.
"""

from __future__ import annotations

import base64
import hashlib
import importlib.util
import os
import re
import subprocess
import sys
import tarfile
import tempfile
import zipfile
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
VERSION = re.findall(r"project\(muster VERSION (\S+)", (ROOT / "CMakeLists.txt").read_text())[0]
STEM = f"muster-{VERSION}"

# A static program needs no C library, so one wheel suits every Linux of its architecture.
TAGS = [f"py3-none-{it}_{os.uname().machine}" for it in ("manylinux2014", "musllinux_1_1")]

DEBIAN_CLOUDPICKLE = Path("/usr/lib/python3/dist-packages/cloudpickle")
DEBIAN_LICENCE = Path("/usr/share/doc/python3-cloudpickle/copyright")


def bundled_cloudpickle() -> Iterator[tuple[str, Path]]:
    """A copy with its licence, which the package uses only where none is installed."""
    spec = importlib.util.find_spec("cloudpickle")
    directory = Path(spec.origin).parent if spec and spec.origin else DEBIAN_CLOUDPICKLE
    licences = sorted(directory.parent.glob("cloudpickle-*.dist-info/**/LICENSE*"))
    licence = DEBIAN_LICENCE if directory == DEBIAN_CLOUDPICKLE or not licences else licences[0]
    if directory.is_dir() and licence.exists():
        yield "LICENSE", licence
        yield from ((path.name, path) for path in sorted(directory.glob("*.py")))


def metadata(*, needs_cloudpickle: bool) -> bytes:
    return (
        "Metadata-Version: 2.1\n"
        "Name: muster\n"
        f"Version: {VERSION}\n"
        "Summary: A durable executor for one machine, a pool or SSH hosts\n"
        "License: MIT\n"
        "Requires-Python: >=3.9\n"
        + ("Requires-Dist: cloudpickle>=2.0\n" if needs_cloudpickle else "")
        + "Description-Content-Type: text/markdown\n\n"
    ).encode() + (ROOT / "docs/guides/python.md").read_bytes()


def contents(build: Path) -> Iterator[tuple[str, bytes, int]]:
    program = build / "bin/muster-static"
    if not program.exists():
        sys.exit(f"{program} was not built; `scripts/packages missing build` lists what it needs")
    for path in sorted((ROOT / "python/muster").iterdir()):
        if path.suffix in (".py", ".typed"):
            yield f"muster/{path.name}", path.read_bytes(), 0o644
    copied = list(bundled_cloudpickle())
    for name, path in copied:
        yield f"muster/_bundled/cloudpickle/{name}", path.read_bytes(), 0o644
    # The package cannot know where scripts were put, and the command should not wait for Python.
    for name in ("muster/bin/muster", f"{STEM}.data/scripts/muster"):
        yield name, program.read_bytes(), 0o755
    lines = ["Wheel-Version: 1.0", "Generator: muster", "Root-Is-Purelib: false"]
    lines += [f"Tag: {tag}" for tag in TAGS]
    yield f"{STEM}.dist-info/WHEEL", "".join(line + "\n" for line in lines).encode(), 0o644
    yield f"{STEM}.dist-info/METADATA", metadata(needs_cloudpickle=not copied), 0o644
    yield f"{STEM}.dist-info/LICENSE", (ROOT / "LICENSE").read_bytes(), 0o644


def write_wheel(build: Path, directory: Path) -> str:
    files = list(contents(build))
    record = f"{STEM}.dist-info/RECORD"
    rows = [f"{record},,\n"]
    for name, data, _ in files:
        digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).decode().rstrip("=")
        rows.append(f"{name},sha256={digest},{len(data)}\n")
    files.append((record, "".join(rows).encode(), 0o644))
    wheel_name = f"{STEM}-py3-none-{'.'.join(tag.rpartition('-')[2] for tag in TAGS)}.whl"
    directory.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(directory / wheel_name, "w") as wheel:
        for name, data, mode in files:
            entry = zipfile.ZipInfo(name)
            entry.external_attr = (0o100000 | mode) << 16
            wheel.writestr(entry, data, zipfile.ZIP_DEFLATED)
    return wheel_name


def build_wheel(wheel_directory: str, *_: object, **__: object) -> str:
    """$MUSTER_BUILD may name a finished build, to take the program from."""
    with tempfile.TemporaryDirectory() as scratch:
        build = os.environ.get("MUSTER_BUILD", scratch)
        if build == scratch:
            configure = ["cmake", "-S", str(ROOT), "-B", build, "-DCMAKE_BUILD_TYPE=Release"]
            subprocess.run([*configure, "-DBUILD_TESTING=OFF"], check=True)
            cores = str(len(os.sched_getaffinity(0)))
            subprocess.run(
                ["cmake", "--build", build, "-j", cores, "-t", "muster-static"], check=True
            )
        return write_wheel(Path(build), Path(wheel_directory))


def build_sdist(sdist_directory: str, *_: object, **__: object) -> str:
    tracked = subprocess.run(["git", "ls-files", "-z"], cwd=ROOT, check=True, capture_output=True)
    with (
        tempfile.NamedTemporaryFile() as info,
        tarfile.open(Path(sdist_directory, f"{STEM}.tar.gz"), "w:gz") as archive,
    ):
        for name in os.fsdecode(tracked.stdout).split("\0")[:-1]:
            archive.add(ROOT / name, f"{STEM}/{name}")
        Path(info.name).write_bytes(metadata(needs_cloudpickle=False))
        archive.add(info.name, f"{STEM}/PKG-INFO")
    return f"{STEM}.tar.gz"


if __name__ == "__main__":
    print(Path(sys.argv[2], write_wheel(Path(sys.argv[1]), Path(sys.argv[2]))))
