#!/usr/bin/env bats
# Jobs in stages on one machine, and mistakes in job files.
# shellcheck disable=SC2016,SC2154

load helper

@test "after takes the lines of the stages before it, and each takes arguments and output" {
    cat >job.yaml <<'END'
version: 1
stages:
  - name: check
    run: echo checked {}
    after: [search, extra]
  - name: search
    run: |
      test {} = 2 || printf '%s\n%s' {}a {}b
    items: [1, 2, 007]
  - name: extra
    run: echo {} >&2; echo {}
    items: ["$(touch X)", ":::"]
  - name: format
    run: echo {#} {} / "$(cat)"
    each: check
END
    run -0 --separate-stderr muster job job.yaml
    same "$output" '1 1a / checked 1a' '2 1b / checked 1b' '3 007a / checked 007a' \
        '4 007b / checked 007b' '5 $(touch X) / checked $(touch X)' '6 ::: / checked :::'
    same "$(sort <<<"$stderr")" '$(touch X)' ':::'
    [[ ! -e X ]]
    muster status --json | holds '.[0] | .state == "done" and .done == 17 and .command == "job job.yaml"'
}

@test "a stage takes the options of run, also for cutting the output before it" {
    printf '\xef\xbb\xbfx,y\r\n1,2\r\n3,4' >pairs.csv
    cat >job.yaml <<'END'
stages:
  - {name: pairs, run: "echo {y}:{x} >{out}", items-from: pairs.csv, csv: true, header: ":", output: "{x}.txt"}
  - {name: read, run: "cat {x}.txt", each: pairs, joblog: log}
  - {name: swap, run: "echo {2}; echo {1}", after: read, colsep: ":"}
  - {name: join, run: echo, after: swap, max-args: 3}
  - {name: all, run: "tr '\\n' /", after: join, pipe: yes}
  - {name: loud, run: "tr / +; echo", each: all}
END
    run -0 muster job job.yaml
    same "$output" '1 2 3+4+'
    has_lines 3 log
}

@test "a filter under each has its predecessor's arguments, and hands them on" {
    cat >job.yaml <<'END'
stages:
  - {name: count, run: seq, items: [2, 3]}
  - {name: turn, run: tac, each: count, pipe: true}
  - {name: keep, run: "tee {}.txt", each: turn, pipe: true}
  - {name: show, run: "echo $(cat) from", each: keep}
END
    run -0 muster job job.yaml
    same "$output" '2 1 from 2' '3 2 1 from 3'
    same "$(<2.txt)" 2 1
}

@test "a barrier holds until its stages are complete, and the longest path goes first" {
    cat >job.yaml <<'END'
stages:
  - {name: short, run: "echo short{} >>log", items: [1]}
  - {name: a, run: "echo a{} >>log", items: [1, 2]}
  - {name: b, run: "echo b{} >>log", each: a}
  - {name: c, run: "echo c{} >>log", items: [1], after: [b, short]}
END
    muster job -j1 job.yaml
    same "$(head -2 log)" a1 a2
    same "$(tail -1 log)" c1
}

@test "a stage runs only a bounded way ahead of its heir, whose input goes once it is used" {
    seq 40 >list
    cat >job.yaml <<'END'
stages:
  - {name: make, run: "echo 1 >>log; echo {}; head -c 4M /dev/zero", items-from: list}
  - {name: use, run: "echo -1 >>log; wc -c; : {}", each: make}
  - name: look
    run: eventually small; echo
    after: use
    xargs: true
END
    small() { (($(du -sm "$MUSTER_HOME" 2>/dev/null | cut -f1) < 60)); }
    export -f small
    run -0 muster job -j2 job.yaml
    same "$(tr ' ' '\n' <<<"$output" | uniq -c | xargs)" '9 4194306 31 4194307'
    (($(awk '{ sum += $1; if (sum > most) most = sum } END { print most }' log) <= 8))
}

@test "a failure holds back what comes after it, and --resume goes on with the mended file" {
    cat >job.yaml <<'END'
stages:
  - {name: a, run: "echo a{} >>log; test {} != 2 && echo {}", items: [1, 2, 3]}
  - {name: b, run: "echo b{} >>log; cat", each: a}
  - {name: c, run: "echo", after: b, xargs: true}
END
    run -1 --separate-stderr muster job job.yaml
    same "$output" ''
    mentions "$stderr" 'stage a: 1 of 3 tasks failed'
    mentions "$stderr" 'stage c did not start'
    mentions "$(muster status "$(muster status --json | jq -r '.[0].id')")" 'task 2 \(2\): exit status 1'
    sed -i 's/test {} != 2/true/' job.yaml
    run -0 --separate-stderr muster job --resume job.yaml
    same "$output" '1 2 3'
    same "$(sort log)" a1 a2 a2 a3 b1 b2 b3
}

@test "a job that is killed in any stage resumes, and repeats no finished task" {
    cat >job.yaml <<'END'
stages:
  - {name: a, run: "step a{}; echo {}", items: [1, 2, 3]}
  - {name: b, run: "step b{}; cat; echo x{}", each: a}
  - {name: c, run: "step c{}; echo {}", after: b}
END
    step() {
        echo "$1" >>log
        if [[ -e hold-$1 ]]; then eventually test ! -e "hold-$1"; fi
    }
    is_done() { muster status --json | holds ".[0].done == $1"; }
    export -f step
    touch hold-a3 hold-b2 hold-cx2
    for point in a3:2:KILL b2:4:INT cx2:9:KILL; do
        IFS=: read -r task count signal <<<"$point"
        start muster job -j1 --resume job.yaml >/dev/null
        eventually grep -qsx "$task" log
        eventually is_done "$count"
        stop "$signal"
        rm "hold-$task"
    done
    run -0 --separate-stderr muster job --resume job.yaml
    same "$output" 1 x1 2 x2 3 x3
    same "$(sort log | uniq -d)" a3 b2 cx2
}

@test "a halt on success opens the barrier, and one on failure stops every stage" {
    seq 1000 >list
    cat >job.yaml <<'END'
stages:
  - {name: guess, run: "echo {} | tee -a log", items-from: list}
  - {name: try, run: grep -x 5, each: guess, max-args: 0, halt: "now,success=1"}
  - {name: tell, run: echo found, after: try}
END
    run -0 muster job -j2 job.yaml
    same "$output" 'found 5'
    run ! has_lines 1000 log
    sed -i 's/grep -x 5/exit 7/; s/success/fail/' job.yaml
    rm log
    run -7 muster job -j2 job.yaml
    run ! has_lines 1000 log
}

@test "output that cannot be items, and a stage that cannot run, end the job with the cause" {
    printf '%s\n' stages: '- {name: a, run: head -c2 /dev/zero; true, items: [1]}' \
        '- {name: b, run: echo, after: a}' >job.yaml
    run -255 muster job job.yaml
    mentions "$output" 'stage b: line 1 of the output before it: .*NUL'
    printf '%s\n' stages: '- {name: a, run: echo, items: [1], setup: exit 3}' >job.yaml
    run -255 muster job job.yaml
    mentions "$output" 'stage a: .*setup failed'
}

@test "a file saved on Windows gives the same result" {
    printf '%s\r\n' stages: '  - name: a' '    run: |' '      echo é' '    items: [1]' >job.yaml
    { printf '\xef\xbb\xbf' && cat job.yaml; } >bom.yaml
    iconv -f UTF-8 -t UTF-16 job.yaml >wide.yaml
    for file in job bom wide; do same "$(muster job $file.yaml)" 'é 1'; done
}

# job_refused LINE PATTERN TEXT...: the lines of text follow a stage on lines 2 to 4.
job_refused() {
    printf '%s\n' stages: '  - name: a' '    run: touch ran' '    items: [1]' "${@:3}" >job.yaml
    run -255 muster job job.yaml
    mentions "$output" "^muster: job.yaml, line $1: .*$2"
    [[ ! -e ran ]]
}

@test "each mistake is reported with its line, and nothing runs" {
    local b=('  - name: b' '    run: echo')
    job_refused 7 "unknown key 'afer'" "${b[@]}" '    afer: a'
    job_refused 5 "unknown key 'retr'" '    retr: 2'
    job_refused 7 "no stage named 'c'" "${b[@]}" '    after: [a, c]'
    job_refused '(5|8)' cycle '    after: b' "${b[@]}" '    each: a'
    job_refused 5 'line 2 is named' '  - name: a'
    job_refused 5 'no name' '  - run: echo'
    job_refused 5 'no run' '  - name: b' '    after: a'
    job_refused 5 'no items' "${b[@]}"
    job_refused 5 'line 3 too' '    run: echo'
    job_refused 5 'both items and each' '    each: a'
    job_refused 6 'timeout' '    retries: 2' '    timeout: soon'
    job_refused 5 'true or false' '    tag: 3'
    job_refused 5 'one value' '    retries: [1, 2]'
    job_refused 5 'cannot have' '    sshlogin: host'
    job_refused 5 'not supported' '    tmux: true'
    job_refused 5 'lacks a value' '    after:'
    job_refused 5 'compare needs' '    compare: cmp'
    job_refused 7 'cannot open missing' "${b[@]}" '    items-from: missing'
    job_refused 7 'takes a list' "${b[@]}" '    items: 1 2'
    job_refused 8 'each gives' "${b[@]}" '    each: a' '    colsep: x'
    job_refused 6 'Perl' '  - name: b' '    run: echo {= 1 =}' '    after: a'
    job_refused 5 'bad pattern' '    output: a{#(}' '    plus: true'
    job_refused 5 'embed' '    embed: true'
    job_refused 5 'needs cpus' '    cpus: 99999'
    job_refused 6 'quotes' '  - name: b' '    run: {}'
    job_refused 6 'quotes' '  - name: b' '    run: ! false'
    job_refused 5 'not with tabs' $'\tafter: b'
    job_refused 6 'no-break space' $'  - name:\xc2\xa0b' '    run: echo'
    job_refused 5 'UTF-8' $'    setup: \xff'
    job_refused 5 'NUL' '    setup: "\0"'
    job_refused 5 "version is '2'" 'version: 2'
    job_refused 5 "unexpected key 'stage'" 'stage: x'
    job_refused 5 'second document' '---' 'x'
    job_refused 5 'limit of 8' "    need: $(printf '[%.0s' {1..9000})"
    job_refused 104 'limit of 100' "$(printf '  - name: s%s\n' {1..100})"
    run -255 muster job /dev/zero
    mentions "$output" 'limit of 8 MiB'
}

@test "a piped stage behind a barrier keeps a quoted CSV field whole, and drops blank lines" {
    printf '1,"a\nb"\n2,c\n' >table.csv
    printf 'x\n\ny\n' >spaced.txt
    cat >job.yaml <<'END'
version: 1
stages:
  - {name: table, run: cat, items: [table.csv]}
  - {name: spaced, run: cat, items: [spaced.txt]}
  - {name: records, run: 'wc -l >lines-{#}', after: table, pipe: true, csv: true, max-args: 1}
  - {name: dense, run: cat >dense.txt, after: spaced, pipe: true, no-run-if-empty: true}
END
    muster job job.yaml
    [[ $(cat lines-*) == $'2\n1' && $(<dense.txt) == $'x\ny' ]]
}
