#!/usr/bin/env bats
# Whose tasks are confined, with real logins.
# shellcheck disable=SC2016,SC2034,SC2154

load helper
load pool
load sandbox
load code

# Runs one command in the pool as that login.
task_of() {
    MUSTER_HOME=$BATS_TEST_TMPDIR/$1 task "${@:2}"
}

@test "a user's task is confined and an admin's is not, on a node that has a login too" {
    serve
    log_in ann
    token=$(muster invite --role admin --name owner)
    lender w
    local look="cat $PWD/w-home/secret 2>/dev/null; echo \${LENDER_KEY-none}"
    same "$(task --wd / "$look")" hush hush
    same "$(task_of ann "$look")" none
    run -1 task_of ann 'muster nodes'
    mentions "$output" 'a confined task has no login'
    stop TERM
    lender w --no-sandbox
    same "$(task_of ann --wd / "$look; muster lock door -- echo locked")" hush hush locked
    run -1 task_of ann --wd / 'muster nodes'
    mentions "$output" 'a confined task has no login'
    stop TERM
    lender w --sandbox
    same "$(task "$look")" none
}

@test "a worker that cannot confine takes only admins' tasks, and why says so" {
    serve
    log_in ann
    mkdir bin
    printf '#!/bin/sh\necho "bwrap: no user namespaces" >&2; exit 1\n' >bin/bwrap
    chmod +x bin/bwrap
    PATH=$PWD/bin:$PATH worker w
    mentions "$(<w.log)" 'takes only those of admins .*no user namespaces'
    job=$(at ann submit echo ::: waited)
    same "$(task echo admin)" admin
    mentions "$(at ann why "$job")" "w cannot make a sandbox \(bwrap: no user namespaces\).*--no-sandbox"
    job_has "$job" '.done == 0'
    stop TERM
    PATH=$PWD/bin:$PATH worker w --no-sandbox
    at ann wait "$job"
    same "$(at ann output "$job")" waited
}

@test "a user's --compare is confined, even under --no-sandbox" {
    serve --no-sandbox
    log_in ann
    lender a
    lender b
    # The second answer is large enough to be a stored file.
    run -0 --separate-stderr at ann run --pool --agree 2 --compare "! ls $MUSTER_HOME/pool/gate &&
        test \$(tail -qn1 {1} {2} | uniq | wc -l) = 1 && test -s {1}" 'echo $MUSTER_NODE; seq {}' ::: 1 30000
    same "${#lines[@]}" 30003
    run -1 at ann run --pool --agree 2 --compare "ls $MUSTER_HOME/pool/gate" 'echo $MUSTER_NODE' ::: 1
}

@test "owners share no compiled program and no staged file" {
    require cc
    serve
    log_in ann
    log_in bob
    lender w
    write_square
    for owner in ann ann bob; do
        same "$(at "$owner" run --pool --source square.c './square {}; ! chmod 777 $(command -v square) 2>/dev/null' ::: 3)" 9
    done
    same "$(muster run --pool --wd / --source square.c square ::: 3)" 9
    same "$(find w-home/state/programs -name square -type f | wc -l)" 3
    head -c 5M /dev/zero >large
    # While ann's job lasts, its copy goes from task to task.
    job=$(at ann submit --open --basefile large)
    for _ in 1 2; do at ann add "$job" stat -c '%i %w' large; done
    eventually job_has "$job" '.done == 2'
    bobs=$(task_of bob --basefile large 'stat -c "%i %w" large; echo x | dd of=large conv=notrunc status=none')
    at ann add "$job" cmp -n 5M large /dev/zero
    at ann close "$job"
    at ann wait "$job"
    run -0 at ann output "$job"
    same "${lines[1]}" "${lines[0]}"
    [[ $bobs != "${lines[0]}" ]]
}

@test "a user's workflow runs in sandboxes that do not show its directory" {
    serve
    log_in ann
    lender w
    echo hello >in
    cat >job.yaml <<'END'
stages:
  - {name: upper, run: tr a-z A-Z <in >out/upper; touch scratch, inputs: [in], outputs: [out/upper]}
  - {name: twice, run: cat out/upper out/upper >twice, inputs: [out/upper], outputs: [twice]}
END
    at ann job job.yaml --pool
    same "$(<twice)" HELLO HELLO
}

@test "a coordinator that cannot confine runs no user's --compare" {
    mkdir bin
    printf '#!/bin/sh\necho "bwrap: no user namespaces" >&2; exit 1\n' >bin/bwrap
    chmod +x bin/bwrap
    PATH=$PWD/bin:$PATH serve --no-sandbox
    log_in ann
    worker a --no-sandbox
    worker b --no-sandbox
    run -1 at ann run --pool --agree 2 --compare "touch $PWD/ran" 'echo $MUSTER_NODE' ::: 1
    mentions "$output" 'cannot make a sandbox: bwrap: no user namespaces'
    [[ ! -e ran ]]
}

@test "Slurm's workers get the coordinator's options, and hide its home" {
    mkdir bin 'a share'
    printf '#!/bin/sh\nfor script; do :; done\ncp "$script" "%s/new" && mv "%s/new" "%s/script"\necho 1\n' \
        "$PWD" "$PWD" "$PWD" >bin/sbatch
    printf '#!/bin/sh\n' | tee bin/squeue >bin/scancel
    chmod +x bin/*
    PATH=$PWD/bin:$PATH serve --slurm 1 --share 'a share:ro' --share-network
    muster submit true ::: 1
    eventually test -e script
    mentions "$(<script)" " join .*--share='$PWD/a share:ro' --share-network --hide=$MUSTER_HOME\$"
}
