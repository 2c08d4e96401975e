#!/usr/bin/env bats
# muster.Executor on SSH hosts, which have neither Muster nor the script's modules.
# shellcheck disable=SC2016,SC2154

load helper
load ssh
load python

@test "SSH hosts make calls with the user's modules, and a name keeps their results" {
    use_python
    start_sshd
    echo 'def home(data): import os; print("called"); return os.environ["HOME"][-1], len(data)' >helper.py
    local script='import muster, helper
with muster.Executor(1, hosts=["a"], name="remote") as hosts:
    print(*hosts.submit(helper.home, hosts.submit(bytes.upper, b"x" * 200000)).result())'
    same "$(python -c "$script")" called 'a 200000'
    same "$(python -c "$script")" 'a 200000'
    eventually no_ssh_processes
}

@test "another version of Python is named, with its node" {
    use_python
    start_sshd
    mkdir other
    echo 'import sys; sys.version_info = (3, 7, 0)' >other/sitecustomize.py
    echo "export PYTHONPATH=$PWD/other" >"$hosts/a/login"
    run -1 python -c 'import muster; muster.Executor(hosts="a").submit(abs, 1).result()'
    mentions "${lines[-1]}" "WorkerError: abs cannot run on a: its Python is 3.7 .* the script's is 3\."
}
