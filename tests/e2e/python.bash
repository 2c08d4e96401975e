# shellcheck shell=bash
# The Python package of this build, under the Python that has Debian's packages.

# use_python [MODULE]...: skips the test if one of those is missing.
use_python() {
    local module
    require /usr/bin/python3
    for module in cloudpickle "$@"; do
        compgen -G "/usr/lib/python3*/$module*" >/dev/null ||
            compgen -G "/usr/lib/python3/dist-packages/$module*" >/dev/null || skip "$module is missing"
    done
    export PYTHONPATH=$MUSTER_BUILD/python
}

python() {
    bounded /usr/bin/python3 "$@"
}

# pytest NAME: runs tests/python/test_NAME.py.
pytest() {
    timeout -s KILL 400 env --default-signal /usr/bin/python3 -m pytest -q --tb=short \
        -p no:cacheprovider --basetemp "$TMPDIR/pytest" "$BATS_TEST_DIRNAME/../python/test_$1.py" 3>&-
}
