#!/usr/bin/env bats
# Jobs in stages on a pool.
# shellcheck disable=SC2016,SC2154

load helper
load pool

@test "a task of each prefers its predecessor's node, and gets its output and files" {
    serve
    for name in w1 w2 w3; do worker $name; done
    cat >job.yaml <<'END'
stages:
  - {name: a, run: "echo $MUSTER_NODE; seq 20000; echo file{} >{}.out", items: [1], return: "{}.out"}
  - {name: b, run: "read -r node; echo $node $MUSTER_NODE $(wc -l) $(cat {}.out)", each: a}
  - {name: c, run: "echo {} $(cat) $MUSTER_NODE", each: b}
END
    for _ in 1 2; do
        run -0 muster job --pool job.yaml
        mentions "$output" '^1 (w.) \1 20000 file1 \1$'
    done
    same "$(<1.out)" file1
    muster fetch 1 fetched
    same "$(<fetched/1.out)" file1
    mentions "$(muster output 1 --stage a 2>&1)" 'dropped'
    same "$(muster status --json | jq -r '.[].id')" 2 1
    muster remove 1
    same "$(muster status --json | jq -r '.[].id')" 2
}

@test "a submitted job goes on without its submitter, through restarts, pause, cancel and retry" {
    cat >job.yaml <<'END'
stages:
  - {name: a, run: "echo a{} >>log; until [ -e go{} ]; do sleep .02; done; echo {}", items: [1, 2, 3]}
  - {name: b, run: "echo b{} >>log; [ -e mended -o {} != 3 ] && echo b$(cat)", each: a}
  - {name: c, run: "echo c{}", after: b}
END
    serve
    same "$(muster submit --job job.yaml)" 1
    rm job.yaml
    mentions "$(muster why 1)" 'stage a: no worker'
    mentions "$(muster why 1)" 'stage c: it starts when b is complete'
    worker w1 --slots 2
    touch go2
    eventually grep -qsx a3 log
    eventually job_has 1 '.done == 1 and .running == 2 and .stages[1].waiting == 1'
    kill -9 "$coordinator"
    eventually gone "$coordinator"
    serve
    muster pause 1
    touch go1
    eventually job_has 1 '.done == 2 and .state == "paused"'
    muster resume 1
    eventually job_has 1 '.done == 4'
    muster cancel 1
    run -255 muster wait 1
    touch go3
    muster retry 1
    run -1 muster wait 1
    job_has 1 '.state == "failed" and .failed == 1 and .stages[2].state == "stopped"'
    mentions "$(muster status 1)" 'task 3 \(3\): exit status 1'
    touch mended
    muster retry 1
    muster wait 1
    same "$(muster output 1)" cb1 cb2 cb3
    same "$(muster output 1 --stage b)" b1 b2 b3
    same "$(muster output 1 2)" cb2
    same "$(sort log)" a1 a2 a3 a3 b1 b2 b3 b3
    run -255 muster output 1 --stage d
    run -255 muster status 2
}

@test "a follower rides out the coordinator's death, and a bad list starts nothing" {
    cat >job.yaml <<'END'
stages:
  - {name: a, run: "touch ran; seq {}", items: [40]}
  - {name: b, run: "until [ -e go -o {} -lt 20 ]; do sleep .02; done; echo {}", after: a}
  - {name: gate, run: "true", items-from: list, after: b}
  - {name: c, run: cat, each: b, after: gate, pipe: true}
END
    serve --slots 2
    printf '1\n2\0' >list
    run -255 muster submit --job job.yaml
    mentions "$output" 'job.yaml, line 4: line 2 of list'
    [[ ! -e ran ]]
    echo 1 >list
    start muster job --pool job.yaml >out
    follower=$started
    eventually job_has 2 '.done == 20' 2>/dev/null
    kill -9 "$coordinator"
    eventually gone "$coordinator"
    touch go
    serve --slots 2
    started=$follower
    finish
    ((status == 0))
    seq 40 | cmp - out
}

@test "Ctrl-C cancels a job on a pool" {
    printf '%s\n' stages: '- {name: a, run: sleep, items: [60]}' '- {name: b, run: cat, each: a}' >job.yaml
    serve --slots 1
    start muster job --pool job.yaml
    eventually job_has 1 '.running == 1' 2>/dev/null
    stop INT
    eventually job_has 1 '.state == "cancelled"'
}

@test "a stage ships its code and takes a vote, and only the agreed answer goes on" {
    require cc
    cat >search.c <<'END'
#include <stdio.h>
int main(int count, char **words) { return printf("%s0\n", words[count - 1]) < 0; }
END
    cat >job.yaml <<'END'
stages:
  - name: search
    source: search.c
    run: if [ $MUSTER_NODE = liar ]; then echo 0 {}; else ./search {}; fi
    items: [1, 2, 3]
    agree: 2
  - {name: check, run: echo checked, after: search}
  - {name: format, run: tr a-z A-Z, each: check, pipe: true}
END
    serve
    for name in w1 w2 liar; do worker $name; done
    run -0 --separate-stderr muster job --pool job.yaml
    same "$output" 'CHECKED 10' 'CHECKED 20' 'CHECKED 30'
    mentions "$stderr" liar
}
