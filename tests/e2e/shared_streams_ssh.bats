#!/usr/bin/env bats
# --round-robin, --tee, --shard and --bin with SSH hosts.
# shellcheck disable=SC2016,SC2154

load helper
load ssh

@test "every slot of every host gets its share of a stream" {
    start_sshd
    seq 300000 | awk '{ print $1 % 7 "," $1 }' >rows
    local keep="cat >$PWD/share{#}.\$MUSTER_NODE"
    for mode in --round-robin '-k --round-robin' '--shard 2' '--bin 1'; do
        # shellcheck disable=SC2086
        muster run -S 2/a,1/b,1/: --pipe --block 100k $mode "$keep" <rows
        sort -t, -nk2 share* | cmp - rows
        same "$(find . -name 'share*.a' | wc -l) $(find . -name 'share*' -size +0 | wc -l)" '2 4'
        rm share*
    done
    run -0 muster run -k -S a,b --pipe --tee {} ::: cksum 'head -n 1' cksum <rows
    same "$output" "$(cksum <rows)" 1,1 "$(cksum <rows)"
}

@test "a stream is divided among the hosts that answer, by the cores that they have" {
    start_sshd
    echo 'exit 1' >"$hosts/b/login"
    echo 'exec taskset -c "$(awk "/^Cpus_allowed_list/ { print \$2 + 0 }" /proc/self/status)" sh' >"$hosts/a/login"
    run -0 --separate-stderr muster run -S a,b --pipe --shard 1 wc -l < <(seq 500000)
    same "$output" 500000
    mentions "$stderr" 'cannot use b'
    refused '2 tasks at once' run -j1 -S a,b --pipe --tee cat {} ::: - - </dev/null
}

@test "a slow task on a host holds up the input, and neither end keeps it" {
    start_sshd
    local agent_kb='awk "/^VmHWM/ { print \$2 }" /proc/$(ps -o ppid= -p $PPID | tr -d " ")/status'
    head -c 80000000 /dev/zero |
        muster_in_flat_memory run -k -S a --pipe --tee {} ::: true "dd bs=1000 status=none | wc -c; $agent_kb" >out
    same "$(head -n 1 out)" 80000000
    [[ ${MUSTER_SANITIZE-} == 1 ]] || (($(tail -n 1 out) < 32000))
    run -0 bounded bash -c 'yes | muster run -k -S a --pipe --tee head -n {} ::: 1 2'
    same "$output" y y y
}

@test "a task that fails on a host is not tried on another" {
    start_sshd
    run -1 muster run -S 1/a,1/b --joblog log --pipe --shard 1 '[ $MUSTER_NODE = b ] || exec no-such-program; cat' < <(seq 500000)
    same "$(tail -n +2 log | cut -f 2,7 | sort)" $'a\t127' $'b\t0'
}

@test "a host that is lost ends the run, and no task sees an end of its input" {
    start_sshd
    mkfifo stream
    exec 5<>stream
    echo line >&5
    start muster run -S 1/a,1/b -j1 --pipepart -a stream --tee \
        "read -r _; echo \$\$ >$PWD/pid.\$MUSTER_NODE; cat; touch $PWD/whole{}" ::: 1 2 2>said
    eventually test -s pid.a -a -s pid.b
    kill -9 "$(pgrep -P "$started" -f '^ssh .* a sh$')"
    finish
    ((status == 255))
    mentions "$(<said)" 'share of the stream is not kept'
    eventually gone "$(<pid.a)" "$(<pid.b)"
    [[ ! -e whole1 && ! -e whole2 ]]
}
