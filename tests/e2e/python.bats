#!/usr/bin/env bats
# muster.Executor on this machine, and its wheel. Most of the tests are in tests/python.
# shellcheck disable=SC2016,SC2154

load helper
load python

root=$BATS_TEST_DIRNAME/../..

@test "futures behave" {
    use_python pytest
    pytest futures
}

@test "scripts have their modules, leave no process, and reuse results by name" {
    use_python pytest
    pytest scripts
}

@test "CPython's tests of any executor pass" {
    use_python pytest test/test_concurrent_futures
    pytest cpython
}

@test "joblib, scikit-learn, Dask and tqdm work with it" {
    use_python pytest joblib sklearn dask tqdm
    pytest ecosystem
}

@test "an executor that cannot start says why" {
    use_python
    run -1 python -c 'import muster; muster.Executor(pool=True)'
    mentions "${lines[-1]}" 'BrokenExecutor: .*muster serve'
    same "$(ls "$TMPDIR")" ''
}

@test "the wheel alone makes a fresh environment work, with the muster command" {
    use_python pip ensurepip
    [[ -e $MUSTER_BUILD/bin/muster-static ]] || skip 'muster-static is missing'
    unset PYTHONPATH
    export MUSTER_BUILD PIP_CONFIG_FILE=/dev/null
    python -m venv --without-pip 'a venv'
    python -m pip --python 'a venv/bin/python' install --quiet --no-index --no-cache-dir "$root"
    [[ -e $(echo 'a venv'/lib/*/site-packages/muster/py.typed) ]]
    PATH="$PWD/a venv/bin:/usr/bin:/bin"
    same "$(muster run echo ::: hello)" hello
    same "$(bounded python -c 'import muster; print(muster.Executor().submit(lambda: 7).result())')" 7
}

@test "the guide's first example runs, and is reused" {
    use_python
    awk '/^```python/ && !seen++ { shown = 1; next } /^```/ { shown = 0 } shown' \
        "$root/docs/guides/python.md" >sweep.py
    same "$(python sweep.py && python sweep.py)" '0.01 4950' '0.01 4950'
    muster status --json | holds 'map([.name, .reused]) | sort == [["sweep", 0], ["sweep", 104]]'
}
