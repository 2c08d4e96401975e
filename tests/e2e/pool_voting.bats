#!/usr/bin/env bats
# --agree, --compare, --copies and --speculate
# shellcheck disable=SC2016,SC2154

load helper
load pool

three_workers() {
    serve
    worker a
    worker b
    worker liar
}

@test "a liar's answers are never accepted, and it is named and quarantined" {
    three_workers
    run -0 --separate-stderr muster run --pool -k --agree 2 \
        'echo {} $MUSTER_NODE >>ran; if [ $MUSTER_NODE = liar ]; then echo -{}; else echo {}; fi' \
        ::: {1..40}
    same "$output" {1..40}
    mentions "$stderr" 'task [0-9]+: liar dissented; the answer of [ab] and [ab] was accepted'
    node_is liar quarantined
    same "$(sort ran | uniq -d)" ""
    mentions "$(muster output 1 2>&1 >/dev/null)" 'liar dissented'
    mentions "$(muster wait 1 2>&1)" 'liar was outvoted on [0-9]+ tasks'
}

@test "status, large output and returned files are compared, and standard error is not" {
    three_workers
    echo in | tee status big file >/dev/null
    run -0 --separate-stderr muster run --pool --agree 2 --trc {}.out '
        echo $MUSTER_NODE >&2; seq 20000; echo true >{}.out
        case $MUSTER_NODE-{} in liar-status) exit 1 ;; liar-big) echo ;; liar-file) : >{}.out ;; esac
        ' ::: status big file
    same "${#lines[@]} $(cat ./*.out | xargs)" "60000 true true true"
    [[ $(grep -cx liar <<<"$stderr") == 0 ]]
}

@test "case 30: random answers fail after bounded tries, and too few nodes is said at once" {
    run -255 muster run --agree 2 echo ::: 1
    mentions "$output" 'too few nodes: --agree 2 needs that many, and this run has 1'
    serve
    worker a --slots 4
    run -255 muster run --pool --agree 2 echo ::: 1
    mentions "$output" 'too few nodes'
    run -0 --separate-stderr muster submit --agree 2 'echo $MUSTER_NODE >>ran; od -N16 /dev/urandom #' ::: 1
    mentions "$stderr" 'too few nodes'
    mentions "$(muster why 1)" 'too few nodes'
    worker b
    run -1 muster wait 1
    mentions "$output" 'task 1 .*no agreement: no 2 of a, b gave the same answer'
    mentions "$(muster output 1 2>&1)" 'no agreement'
    same "$(<ran)" a b
    run -1 muster run --pool --agree 2 '[ $MUSTER_NODE = a ] || exit' ::: 3
    mentions "$output" 'no agreement: .* b \(status 3\)'
}

@test "a failure that nodes agree on is retried, and a missing program is outvoted" {
    three_workers
    run -0 muster run --pool --agree 2 --retries 2 '[ $MUSTER_ATTEMPT = 2 ] && echo' ::: again
    same "$output" again
    run -1 muster run --pool --agree 2 exit ::: 3
    worker lacking
    run -0 --separate-stderr muster run --pool -k --agree 2 \
        'case $MUSTER_NODE in l*) exit 127 ;; esac; echo' ::: 1 2 3 4
    same "$output" 1 2 3 4
}

@test "--compare judges output and files that differ, and its own fault is told" {
    three_workers
    cat >near <<'END'
#!/bin/sh
[ "$(cut -c1-4 "$1")" = "$(cut -c1-4 "$2")" ]
END
    chmod +x near
    task='case $MUSTER_NODE in a) v=3.141 ;; b) v=3.142 ;; *) v=9.999 ;; esac; echo $v | tee {out}'
    run -0 --separate-stderr muster run --pool --agree 2 --compare ./near --output {}.pi "$task" ::: 1 2 3
    same "$(cut -c1-4 - ./*.pi <<<"$output" | uniq -c | xargs)" "6 3.14"
    run -0 muster run --pool --agree 2 --basefile near --compare 'sh near {2} {1}' --output {}.e "$task" ::: 1
    run -1 muster run --pool --agree 2 --compare 'cmp -s' --output {}.no "$task" ::: 1
    mentions "$output" 'no agreement'
    run -1 muster run --pool --agree 2 --compare ./absent --output {}.no "$task" ::: 1
    mentions "$output" '--compare failed: .*absent'
    [[ ! -e 1.no ]]
}

@test "a vote that waits for another outlives the coordinator" {
    serve
    worker a
    muster submit --agree 2 'echo {} $MUSTER_NODE >>ran; seq 20000 #' ::: 1 2 3
    eventually has_lines 3 ran
    kill -9 "$coordinator"
    eventually gone "$coordinator"
    serve
    worker b
    muster wait 1
    same "$(sort ran | xargs) $(muster output 1 | wc -l)" "1 a 1 b 2 a 2 b 3 a 3 b 60000"
}

@test "--copies delivers every answer, and fails if any copy does" {
    three_workers
    run -0 muster run --pool --copies 3 --joblog log --output {}.out 'echo $MUSTER_NODE {} | tee {out}' ::: 1 2
    same "$(sort <<<"$output" | xargs)" "a 1 a 2 b 1 b 2 liar 1 liar 2"
    same "$(sort copy-[123]/1.out | xargs) $(wc -l <log)" "a 1 b 1 liar 1 3"
    same "$(muster output 1 2 | wc -l)" 3
    muster fetch 1 again
    diff -r copy-2 again/copy-2
    run -1 muster run --pool --copies 3 '[ $MUSTER_NODE != liar ] #' ::: 1
    printf '%s\n' stages: '- {name: a, run: echo, items: [1], copies: 2}' '- {name: b, run: cat, each: a}' >job.yaml
    run -255 muster job --pool job.yaml
    mentions "$output" "line 3: each hands on one answer, but 'a' has copies"
}

@test "--speculate finishes past a frozen node, and kills the copy that lost" {
    serve
    worker slow
    slow=$started
    muster submit --speculate '[ $MUSTER_NODE != slow ] || { echo $$ >loser; exec sleep 600; }; echo' ::: 1
    eventually has_lines 1 loser
    kill -STOP "$slow"
    worker quick
    muster wait 1
    same "$(muster output 1)" 1
    kill -CONT "$slow"
    eventually gone "$(<loser)"
}

@test "--speculate on one machine: the first success wins, and a failing copy kills nothing" {
    run -0 muster run -j2 --speculate --output {}.out \
        'if [ $MUSTER_ATTEMPT = 1 ]; then echo $$ >loser; exec sleep 600; fi
         until [ -s loser ]; do sleep 0.02; done; echo won | tee {out} #' ::: 1
    same "$output $(<1.out) $(find . -type f | sort | xargs)" "won won ./1.out ./loser"
    gone "$(<loser)"
    run -0 muster run -j2 --speculate \
        'if [ $MUSTER_ATTEMPT = 2 ]; then : >failed; exit 1; fi; until [ -e failed ]; do sleep 0.02; done; echo' ::: slow
    same "$output" slow
}

@test "options that contradict a vote are refused" {
    for options in '--agree 2 --copies 2' '--compare cmp' '--agree 17' '--speculate -u'; do
        # shellcheck disable=SC2086
        run -255 muster run $options echo ::: 1
        mentions "$output" "${options%% *}"
    done
}
