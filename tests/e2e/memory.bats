#!/usr/bin/env bats
# Tasks that use more memory than they have reserved, or than they may.
# shellcheck disable=SC2016,SC2154

load helper
load pool

# hold MEGABYTES SCRIPT: a program that has so much memory of its own while it runs the Perl script.
make_hold() {
    cat >hold <<'END'
#!/usr/bin/perl
my $memory = '';
vec($memory, ($ARGV[0] << 20) - 1, 8) = 1;
sub await { select(undef, undef, undef, 0.02) until -e $_[0] || time - $^T > 50 }
sub touch { open(my $file, '>', $_[0]) or die }
eval $ARGV[1];
END
    chmod +x hold
}

@test "--mem-limit kills the task that passes it, with both figures, and no other" {
    make_hold
    run -1 --separate-stderr muster run -j2 --mem-limit 60M --joblog log \
        './hold {} "await(q(go)) if {} > 60; print {}"' ::: 100 10
    same "$output" 10
    mentions "$stderr" 'used [0-9]+M of memory, over its --mem-limit of 60M|than its --mem-limit of 60M'
    same "$(awk '$1 == 1 { print $7, $8 }' log)" '0 9'
}

@test "the limit is on all of a task's processes together, also those that it has detached" {
    make_hold
    run -1 muster run --mem-limit 70M \
        '(setsid ./hold 30 "await(q(go))" &); ./hold 30 "await(q(go))" | ./hold 30 "await(q(go))" #' ::: 1
    mentions "$output" 'mem-limit of 70M'
}

@test "pages that a task's processes share count once" {
    make_hold
    # The second task is killed at a sample that has the first one's four processes too.
    start muster run -j2 --mem-limit 100M --joblog log ::: \
        './hold 40 "fork; fork; system(q(echo >>forked)); await(q(go)); print q(x)" | cat' \
        'eventually has_lines 4 forked; ./hold 150 "await(q(never))"' >out
    eventually has_lines 2 log
    touch go
    finish
    same "$status $(<out)" '1 xxxx'
}

@test "a job file takes mem-limit, and a bad size is refused" {
    make_hold
    printf '%s\n' 'stages:' '  - name: grow' '    run: ./hold {} "await(q(go))"' '    items: [80]' \
        '    mem-limit: 40M' >job.yaml
    run -1 muster job job.yaml
    mentions "$output" 'mem-limit of 40M'
    refused 'mem-limit' run --mem-limit lots true ::: 1
}

@test "when memory is short, the task furthest over its reservation runs again with a larger one" {
    make_hold
    serve --slots 2 --have mem=200M
    # The first is over too, and is the larger.
    modest=$(muster submit --mem 110M './hold 120 "touch(q(full)); await(q(go))" #' ::: 1)
    eventually test -e full
    greedy=$(muster submit --mem 10M './hold 90 "await(q(never)) if $MUSTER_ATTEMPT == 1" #' ::: 1)
    eventually grep -Eq "task 1 of job $greedy runs again with 1[0-9][0-9]M reserved: memory was short, and the task used [0-9]+M where it had reserved 10M" serve.log
    job_has "$greedy" '.done == 0 and .failed == 0'
    touch go
    muster wait "$modest"
    muster wait "$greedy"
    muster tasks "$modest" --json | holds '.[0].attempts == 1'
    muster tasks "$greedy" --json | holds '.[0].attempts == 2'
}

@test "a task that no worker can hold fails with both figures, and the hosts are not blamed" {
    make_hold
    serve
    worker small --have mem=40M
    worker large --have mem=100M
    job=$(muster submit --mem 20M './hold 120 "await(q(never))" #' ::: 1 2 3 4)
    run -4 muster wait "$job"
    run muster output "$job" --failed
    mentions "$output" 'memory was short, and the task used 1[0-9][0-9]M where it had reserved (20|[4-9][0-9]|100)M'
    node_is small ready
    run -137 muster exec --mem-limit 20M -- ./hold 30 'await(q(never))'
    mentions "$output" 'mem-limit of 20M'
    run -1 grep quarantined serve.log
}

@test "a user's task is measured in its sandbox" {
    require bwrap
    make_hold
    serve
    worker a --share "$PWD"
    log_in ann
    run -1 --separate-stderr at ann run --pool --mem-limit 60M \
        './hold {} "await(q(go)) if {} > 60; print {}" | cat' ::: 100 10
    same "$output" 10
    mentions "$stderr" 'mem-limit of 60M'
}

@test "among a function's calls, only the one that passes the limit fails" {
    { seq 700 && echo grow && seq 701 1400; } >list
    run -1 --separate-stderr muster run -j1 -k --mem-limit 200M --function "$MUSTER_BUILD/tests/functions:act" :::: list
    same "$(grep -v grow <<<"$output")" "$(seq 1400)"
    mentions "$stderr" 'task 701 failed: .*mem-limit of 200M'
}

@test "no --term-seq lets a task keep memory past its limit, or while the node is short" {
    make_hold
    local patient=(--term-seq 'TERM,600000') stay='await(q(never)); touch(q(outlived))'
    run -1 muster run "${patient[@]}" --mem-limit 40M "trap '' TERM; ./hold 80 '$stay' #" ::: 1
    mentions "$output" 'mem-limit of 40M'

    serve --slots 1 --have mem=60M
    run -1 muster run --pool "${patient[@]}" --mem 60M "trap '' TERM; ./hold 80 '$stay' #" ::: 1
    mentions "$output" 'memory was short'
    # This one grows only once it has been told to end.
    job=$(muster submit "${patient[@]}" "trap './hold 80 \"$stay\"' TERM; touch ready; sleep 50 & wait #" ::: 1)
    eventually test -e ready
    muster cancel "$job"
    eventually job_has "$job" '.state == "cancelled"'
    [[ ! -e outlived ]]
}
