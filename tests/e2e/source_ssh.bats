#!/usr/bin/env bats
# --source on SSH hosts.
# shellcheck disable=SC2016,SC2154

load helper
load ssh
load code

@test "SSH hosts compile once and keep the program, and one with no compiler is passed over" {
    start_sshd
    count_compiles
    write_square
    echo "export CC=$CC" | tee "$hosts/a/login" >"$hosts/b/login"
    echo 'export CC=/no/such/cc' >"$hosts/c/login"
    export CC=/no/such/cc
    same "$(muster run -k -S a,c --source square.c './square {}; echo $MUSTER_NODE' ::: 2 3)" 4 a 9 a
    same "$(muster run -S a --source square.c ./square ::: 4)" 16
    compiled 1
    echo '1 2' >row && printf '3\n4\n' >column
    same "$(muster drive "$MUSTER_BUILD/examples/matrix/matrix.so" -Sa -- row column)" 11
    run -255 muster run -S c --source square.c ./square ::: 1
    mentions "$output" 'needs a C compiler'
    write_broken
    run -255 muster run -j1 -S a,b --source broken.c ./broken ::: 1 2 3
    occurs 1 "$output" 'broken.c:1:'
}
