#!/usr/bin/env bats
# Job files with inputs and outputs, in a pool and on SSH hosts.
# shellcheck disable=SC2016,SC2154

load helper
load pool
load ssh
load workflow

# A pool whose two workers see nothing of ./far. Enters ./far/job.
strangers() {
    local name
    require_namespaces
    make_ran
    serve
    mkdir -p far/job
    token=$(muster invite)
    for name in a b; do
        MUSTER_HOME=$BATS_TEST_TMPDIR/$name start unshare -rm \
            sh -c 'mount -t tmpfs none far && exec "$@"' \
            sh muster join "$token" --name "$name" --slots 1 2>>"$name.log"
        eventually node_is "$name" ready
    done
    cd far/job || return
}

@test "workers that share no files give the outputs of one machine, and the views count what is reused" {
    strangers
    three_stages
    edit_and_rerun muster job --pool job.yaml
    same "$(muster tasks 3 --json | jq -r '.[].state' | sort | uniq -c | xargs)" '1 done 4 reused'
    run -0 muster job job.yaml
    mentions "$output" 'nothing to do'
    # The pool still has what another directory lacks, unless the stage is forced.
    rm -r .muster-workflow ref out all
    muster job --pool job.yaml --force merge
    only_ran merge
    same "$(cat all out/a.txt)" 'REF b1' 'REF a1' 'REF c1' 'REF a1'
}

@test "in a pool, a stage with only inputs gets them, and lines and each pass on" {
    strangers
    job_file <<'END'
  - {name: list, run: "seq 2 | tee list", outputs: [list]}
  - {name: twice, run: "expr {} + {} | tee {}.2", after: list, outputs: ["{}.2"]}
  - {name: show, run: "echo {} $(cat) $(cat {inputs})", each: twice}
END
    refused 'run it with `muster job --pool`' submit --job job.yaml
    for _ in 1 2; do
        run -0 muster job --pool job.yaml
        same "$output" '1 2 2' '2 4 4'
    done
}

@test "a user's workflow runs in the sandbox" {
    require bwrap
    require_namespaces
    serve
    worker a
    log_in ann
    three_stages
    sed -i 's/ran [^;]*;//' job.yaml
    at ann job --pool job.yaml
    same "$(<all)" 'REF b1' 'REF a1'
}

@test "a submitted workflow needs no client, and a later run brings its outputs" {
    strangers
    three_stages
    muster wait "$(muster submit --job job.yaml)"
    only_ran index a b merge
    muster job --pool job.yaml
    only_ran
    same "$(<all)" 'REF b1' 'REF a1'
}

@test "a workflow goes on after the coordinator is killed, and Ctrl-C cancels its job" {
    make_ran
    serve
    worker a
    job_file <<END
  - {name: a, run: "ran a; eventually test -e $TMPDIR/gate; cp in a", outputs: [a]}
  - {name: b, run: "cp a b", outputs: [b]}
END
    echo 1 >in
    start muster job --pool job.yaml
    local client=$started
    eventually has_lines 1 "$ran_list"
    kill_and_serve
    touch "$TMPDIR/gate"
    ends_well "$client"
    same "$(<b)" 1
    rm "$TMPDIR/gate"
    echo 2 >in
    : >"$ran_list"
    start muster job --pool job.yaml
    eventually has_lines 1 "$ran_list"
    stop INT
    same "$status" 130
    eventually job_has 2 '.state == "cancelled"'
    same "$(cat a b)" 1 1
}

@test "SSH hosts give the outputs of one machine" {
    start_sshd
    three_stages
    echo "PATH=\$PATH:$BATS_TEST_TMPDIR/bin" | tee "$hosts"/{a,b}/login >/dev/null
    edit_and_rerun muster job -S 1/a,1/b job.yaml
}

@test "a job file without inputs and outputs prints on SSH hosts what it prints here" {
    start_sshd
    job_file <<'END'
  - {name: list, run: seq, items: [2, 3]}
  - {name: pairs, run: echo, after: list, N: 2}
  - {name: turn, run: rev, each: pairs, pipe: true, tag: true}
END
    run -0 muster job job.yaml
    same "$(muster job -S 2/a job.yaml)" "$output"
    same "$(cut -f 2 <<<"$output")" '2 1' '2 1' 3
    refused 'only stages with outputs are resumed' job -S a --resume job.yaml
    echo '  - {name: vote, run: echo, items: [1], copies: 2}' >>job.yaml
    refused 'line 5: a job file on SSH hosts or ranks cannot have copies' job -S a,b job.yaml
}
