"""Whole scripts: __main__, the user's modules, signals, and results that are kept by name."""

from __future__ import annotations

import os
import signal
from pathlib import Path

import pytest
from support import ON_POOL, Script, eventually, is_gone


def test_main_with_its_classes_its_initializer_and_its_unfinished_calls(script: Script) -> None:
    assert script.run("""
        import dataclasses, functools, typing
        model, cache = None, {}
        @dataclasses.dataclass
        class Point:
            x: int
        class Late(Exception): pass
        class Pair(typing.NamedTuple):
            left: int
        def load(size):
            global model
            model = cache["size"] = size
        @functools.lru_cache
        def fib(n): return n if n < 2 else fib(n - 1) + fib(n - 2)
        def move(point):
            assert isinstance(point, Point)
            return Point(point.x + model + cache["size"] + fib(5))
        def fail(pair): raise Late(pair.left)
        executor = muster.Executor(**PLACE, initializer=load, initargs=[10])
        print(executor.submit(move, executor.submit(move, Point(1))).result() == Point(51))
        print(type(executor.submit(fail, Pair(1)).exception()) is Late, flush=True)
        executor.submit(print, "made before the exit")
        """) == ["True", "True", "made before the exit"]


def test_a_call_sees_what_the_script_had_unless_the_initializer_has_changed_it(
    script: Script,
) -> None:
    assert (
        script.run("""
        class Settings:
            rate = model = None
        rates = [0]
        def load(): Settings.model = len(rates)
        def read(): return Settings.rate, Settings.model, rates[0]
        with muster.Executor(**{**PLACE, "slots": 1}, initializer=load) as executor:
            for Settings.rate in (1, 2, 1, 2):
                rates[0] = Settings.rate
                print(*executor.submit(read).result())
        """)
        == ["1 1 1", "2 1 2"] * 2
    )


def test_what_the_standard_library_makes_of_the_scripts_code_works_and_is_reused(
    script: Script,
) -> None:
    source = """
        import dataclasses, functools, random
        from random import getrandbits
        @dataclasses.dataclass
        class Box:
            sides: list = dataclasses.field(default_factory=lambda: [2])
            @functools.cached_property
            def volume(self): return self.sides[0] ** 3
        @functools.singledispatch
        def size(thing): return 0
        @size.register
        def _(thing: list): return 1 + sum(map(size, thing))
        def look(box): return note("look") and (dataclasses.asdict(box), box.volume, size([[], 1]))
        with muster.Executor(**PLACE, name=NAME) as executor:
            print(*executor.submit(look, Box()).result())
            draws = [executor.submit(f) for f in (random.random, lambda: getrandbits(64)) * 10]
            print(*{draw.result() for draw in draws})
        """
    first, second = script.run(source), script.run(source)
    assert first[0] == "{'sides': [2]} 8 2"
    assert len(first[1].split()) == 20
    assert (second, script.gate.log) == (first, ["look"])


def test_a_named_call_cannot_import_a_module_that_is_in_no_recipe(script: Script) -> None:
    script.write("lib/unseen.py", "X = 1")
    lines = script.run("""
        def load():
            sys.path.insert(0, "lib")
            import unseen
            return unseen.X
        for name in (None, NAME):
            with muster.Executor(**PLACE, name=name) as executor:
                future = executor.submit(load)
            print(future.exception() or future.result())
        """)
    assert lines[0] == "1"
    assert "lib/unseen.py has not come with this call" in lines[1]


def test_a_named_call_may_use_a_library_that_writes_a_module(script: Script) -> None:
    script.write("unseen.py", "X = 2")
    script.write(
        "site-packages/writer.py",
        """
        import importlib, pathlib, sys, tempfile
        with tempfile.TemporaryDirectory() as place:
            sys.path.append(place)
            pathlib.Path(place, "written.py").write_text("X = 1")
            import written
        def load(name):
            return importlib.import_module(name).X
        """,
    )
    lines = script.run("""
        sys.path.append("site-packages")
        import writer
        with muster.Executor(**PLACE, name=NAME) as executor:
            print(executor.submit(writer.load, "written").result())
            print(executor.submit(writer.load, "unseen").exception())
        """)
    assert lines[0] == "1"
    assert "unseen.py has not come with this call" in lines[1]


def test_a_large_value_between_calls_takes_none_of_the_scripts_memory(script: Script) -> None:
    assert script.run("""
        import tracemalloc
        with muster.Executor(**PLACE) as executor:
            tracemalloc.start()
            large = executor.submit(lambda: b"xy" * 16_000_000)
            print(executor.submit(len, large).result())
        print(tracemalloc.get_traced_memory()[1] < 20_000_000, large.result().count(b"xy"))
        """) == ["32000000", "True 16000000"]


def test_a_failing_initializer_breaks_the_executor(script: Script) -> None:
    lines = script.run("""
        executor = muster.Executor(**PLACE, initializer=lambda: 1 / 0)
        print(repr(executor.submit(int).exception()))
        """)
    assert lines[0].startswith("BrokenExecutor(")
    assert "ZeroDivisionError" in lines[0]


def test_the_users_modules_travel_and_follow_a_reload(script: Script) -> None:
    script.write("lib/helper.py", "import muster\nfrom kit import tools\ndef f(): return tools.X")
    script.write("lib/kit/__init__.py", "")
    script.write("lib/kit/tools.py", "from .deep.value import X")
    script.write("lib/kit/deep/value.py", "X = 1")
    script.write("lib/late.py", "class Thing: size = 2")
    assert script.run("""
        import importlib
        def make():
            import late
            return late.Thing()
        with muster.Executor(**PLACE) as executor:
            sys.path.append(os.path.abspath("lib"))  # so no worker has it on its path
            import helper
            print(executor.submit(helper.f).result())
            print(executor.submit(getattr, executor.submit(make), "size").result())
            with open("lib/helper.py", "w") as file:
                file.write("def f(): return 'edited'")
            print(executor.submit(helper.f).result())
            importlib.reload(helper)
            print(*set(executor.map(lambda _: helper.f(), range(9))))
        """) == ["1", "2", "1", "edited"]


@pytest.mark.parametrize(
    ("number", "name"), [(signal.SIGINT, "NAME"), (signal.SIGKILL, None)], ids=["ctrl-c", "kill"]
)
def test_an_interrupted_script_leaves_no_process(script: Script, number: int, name: str) -> None:
    scratch = script.directory / "tmp"
    scratch.mkdir()
    process = script.start(
        f"""
        import signal
        signal.signal(signal.SIGINT, signal.default_int_handler)
        with muster.Executor(**PLACE, name={name}) as executor:
            note(executor._engine._child.pid)
            list(executor.map(lambda _: hold(os.getpid()), range(10)))
        """,
        TMPDIR=str(scratch),
    )
    eventually(lambda: len(script.gate.log) == 3)
    process.send_signal(number)
    assert process.wait() == -number
    eventually(lambda: all(is_gone(int(pid)) for pid in script.gate.log))
    assert len(script.gate.log) == 3
    assert not list(scratch.glob("muster-python-*"))


def test_after_kill_9_each_call_has_run_once(script: Script) -> None:
    sweep = """
        def step(i):
            return (hold if i in (4, 5) else note)(i) * 10
        with muster.Executor(**PLACE, name=NAME) as executor:
            futures = [executor.submit(step, i) for i in range(10)]
            total = executor.submit(lambda parts: note("total") and sum(parts), futures)
            print([future.result() for future in futures[:4]], flush=True)
            print(total.result())
        """
    first = script.start(sweep)
    assert first.stdout
    assert first.stdout.readline() == "[0, 10, 20, 30]\n"
    eventually(lambda: {"4", "5"} <= set(script.gate.log))
    first.kill()
    second = script.start(sweep)
    assert second.stdout
    assert second.stdout.readline() == "[0, 10, 20, 30]\n"  # while two calls still run
    script.gate.open()
    assert script.finish(second) == ["450"]
    assert sorted(script.gate.log) == [*"0123456789", "total"]


def test_a_result_is_reused_exactly_while_nothing_that_it_reaches_has_changed(
    script: Script,
) -> None:
    source = """
        import dataclasses, enum, importlib, unrelated
        import outer
        SCALE = 1
        class Mode(enum.Enum):
            FAST = 1
        @dataclasses.dataclass
        class Settings:
            words: set
            mode: Mode = Mode.FAST
            def size(self): return len(self.words) + 0
        def inner(): return 1
        def by_global(): return note("global") and SCALE
        def by_function(): return note("function") and inner()
        def by_class(settings): return note("class") and settings.size()
        def by_module(): return note("module") and outer.f()
        def by_import():
            from late import X
            return note("import") and X
        def by_name(): return note("name") and importlib.import_module("la" + "te").X
        def by_argument(x): return note("argument") and x
        def by_future(x): return note("future") and len(x)
        def large(): return note("large") and b"x" * 200000
        def sample(): return note("sample") and os.urandom(8).hex()
        def failing(): return note("failing") and 1 / 0
        with muster.Executor(**PLACE, name=NAME) as executor:
            go = executor.submit
            futures = [
                go(by_global), go(by_function), go(by_class, Settings(set("abcdefgh"))),
                go(by_module), go(by_import), go(by_name), go(by_argument, 1),
                go(by_future, go(large)),
            ]
            print(*(future.result() for future in futures))
            print(go(sample).result(), go(sample).result())
            go(failing)
        """
    script.write(
        "outer.py", "# This comes from us\nimport os, \\\n deep as deep\ndef f(): return deep.X"
    )
    for name in ("deep", "late", "unrelated"):
        script.write(f"{name}.py", "X = 1")

    def run(text: str) -> tuple[list[str], set[str]]:
        before = len(script.gate.log)
        lines = script.run(text, PYTHONHASHSEED=str(before + 1), PYTHONDONTWRITEBYTECODE="1")
        return lines, set(script.gate.log[before:]) - {"failing"}

    first, _ = run(source)
    assert first[0] == "1 1 8 1 1 1 1 200000"
    assert len(set(first[1].split())) == 2
    assert run("\n        # Each line has moved.\n" + source) == (first, set())
    script.write("unrelated.py", "X = 2")
    edited = source.replace("SCALE = 1", "SCALE = 2").replace("+ 0", "+ 1")
    assert run(edited.replace("len(x)", "len(x) + 1")) == (
        ["2 1 9 1 1 1 1 200001", first[1]],
        {"global", "class", "name", "future"},
    )
    script.write("deep.py", "X = 3")
    script.write("late.py", "X = 4")
    edited = source.replace("return 1\n", "return 5\n").replace("argument, 1", "argument, True")
    assert run(edited.replace("200000", "7")) == (
        ["1 5 8 3 4 4 True 7", first[1]],
        {"function", "module", "import", "name", "argument", "large", "future"},
    )
    assert script.gate.log.count("failing") == 4


def test_another_name_or_none_reuses_nothing(script: Script) -> None:
    script.run("""
        for name in (NAME, NAME, NAME + "/..", None, None):
            with muster.Executor(**PLACE, name=name) as executor:
                executor.submit(note, "ran")
        """)
    assert len(script.gate.log) == 4


if not ON_POOL:

    def test_a_damaged_or_torn_kept_result_is_made_again(script: Script) -> None:
        source = """
            with muster.Executor(1, name=NAME) as executor:
                print(*executor.map(note, ["first", "second", "third"]))
            """
        script.run(source)
        (kept,) = Path(os.environ["MUSTER_HOME"], "kept", script.directory.name).glob("run-*")
        kept.write_bytes(kept.read_bytes().replace(b"first", b"wrong")[:-1])
        assert script.run(source) == script.run(source) == ["first second third"]
        assert script.gate.log == ["first", "second", "third", "first", "third"]
