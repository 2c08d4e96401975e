#!/usr/bin/env bats
# --function on SSH hosts.
# shellcheck disable=SC2154

load helper
load ssh

@test "SSH hosts compile a function's source, and keep one process for tasks with files" {
    start_sshd
    export STARTS=$PWD/starts
    cp "$BATS_TEST_DIRNAME/functions.c" f.c
    { seq 1000 && echo crash && seq 1000; } >list
    run -1 --separate-stderr muster run -k -j1 -S a,b --env STARTS --source f.c --function ./f:act <list
    cmp <(echo "$output") list
    rm starts
    run -0 muster run -j1 -S a --env STARTS --basefile list --source f.c --function f:show ::: x y
    same "$(cut -d ' ' -f 3 <<<"$output" | sort -u | wc -l) $(wc -l <starts)" '2 1'
    eventually gone "$(<starts)"
    no_ssh_processes
}
