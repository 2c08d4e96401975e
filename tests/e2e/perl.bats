#!/usr/bin/env bats
# Perl expressions, --filter and --template, where the test needs no GNU parallel to compare with.
# shellcheck disable=SC2016,SC2154

load helper
load pool

# A perl that notes each of its starts.
count_starts() {
    mkdir bin
    printf '#!/bin/sh\necho started >>%s/starts\nexec %s "$@"\n' "$PWD" "$(command -v perl)" >bin/perl
    chmod +x bin/perl
    PATH=$PWD/bin:$PATH
}

@test "one perl serves a whole run, and a run with no expression starts none" {
    count_starts
    muster run --plus --rpl '{u} $_=uc' echo '{%a}' ::: a
    [[ ! -e starts ]]
    run -0 muster run -k --filter '{} > 1' --tagstring '{= $_++ =}' echo '{= $_=++$n =}' ::: 1 5 9
    same "$output" $'6\t2' $'10\t3'
    same "$(<starts)" started
}

@test "without perl, the error says so" {
    run -255 bounded env PATH=/nowhere "$MUSTER_BUILD/bin/muster" run ': >{= s/x/y/ =}' ::: ran
    mentions "$output" 'needs the program perl'
    [[ ! -e ran ]]
}

@test "an item is data to Perl, and what Perl gives is data to the shell" {
    local items=('`touch ran`' '@{[`touch ran`]}' "'; touch ran; '" '"; touch ran; "' $'caf\xc3\xa9 \xff')
    run -0 muster run -k --filter "length({}) && \"{}\" eq '{}'" echo '{= s/^/>/ =}' ::: "${items[@]}"
    same "$output" "${items[@]/#/>}"
    [[ ! -e ran ]]
}

@test "an expression that does not compile runs nothing, and one that dies ends the list" {
    refused 's/\(.*not terminated' run 'touch {= s/( =}' ::: ran
    [[ ! -e ran ]]
    run -255 muster run -j1 'touch {= die "no b" if /b/ =}' ::: a b c
    mentions "$output" 'failed: no b'
    same "$(ls)" a
    refused 'perl ended' run 'touch {= exit =}' ::: ran
    refused 'NUL' run 'touch {= $_="\0" =}' ::: ran
}

@test "an expression that looks at files is asked only when a slot is free" {
    muster run -j1 --filter '! -e "done{1}"' 'touch done{1}; echo {} >>log' ::: a b ::: 1 2
    same "$(<log)" 'a 1' 'b 1'
}

@test "a variable that only GNU parallel has is named in a warning" {
    run -0 muster run echo '{= $_ = $opt::jobs =}' ::: a
    mentions "$output" 'opt::jobs is an internal'
}

@test "slot() is the slot that the task gets" {
    run -0 muster run -j3 'test {= $_=slot()*2 =} = $((PARALLEL_JOBSLOT * 2)) && echo ok' ::: {1..12}
    same "$(uniq -c <<<"$output" | xargs)" '12 ok'
}

@test "-X measures what the expression gives" {
    seq 3000 >list
    run -0 muster run -j1 -X 'printf "%s\n" {= $_="x" x 100 =}' :::: list
    same "${#lines[@]}" 3000
}

@test "a resume knows a task by its items, whatever the expression gives this time" {
    local task='echo {} {= $_=$ENV{ROUND} =} >>log; test {} != b -o -e mended'
    ROUND=1 run -1 muster run -j1 "$task" ::: a b
    touch mended
    ROUND=2 run -0 muster run -j1 --resume-failed "$task" ::: a b c
    same "$(<log)" 'a 1' 'b 1' 'b 2' 'c 2'
}

@test "--dry-run shows what the total gives" {
    run -0 muster run --dry-run --plus echo '{##}' '{= $_=total_jobs() =}' ::: a b
    same "$output" 'echo 2 2' 'echo 2 2'
}

@test "a pool's workers get the results, and run no Perl" {
    serve
    worker w1
    echo first >a.txt
    echo second >b.txt
    run -0 muster run --pool -k -N2 --tf '{= $_.=".txt" =}' cat '{= $_.=".txt" =}' ::: a b
    same "$output" first second
    HERE=client run -0 muster run --pool echo '{= $_=$ENV{HERE} =}' ::: a
    same "$output" client
    refused 'slot\(\) needs -j' run --pool echo '{= $_=slot =}' ::: a
}

@test "--template refuses a name that two tasks would share, and a dry run writes nothing" {
    echo 'item={}' >in
    muster run --dry-run --template 'in={}.cfg' true ::: a
    [[ ! -e a.cfg ]]
    refused 'two tasks the file all.cfg' run --template in=all.cfg true ::: a b
    refused 'slot' run --template 'in={%}.cfg' true ::: a
}
