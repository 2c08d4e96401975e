#!/usr/bin/env bats
# One job through stages, a relay, an owner's return, a liar and a coordinator's crash.
# shellcheck disable=SC2016,SC2154

load helper
load pool

@test "a count of words is right through all of it, and the liar is named with its stage" {
    serve
    worker gate --slots 0
    via=$(address_of gate)
    worker desk --via "$via" --busy-if "test -e '$PWD/owner'" --idle-after 0.1 \
        --probe-timeout 30 --ignore cpu,terminal,desktop,battery,memory
    worker good --via "$via"
    worker liar
    mentions "$(<liar.log)" 'with 1 slot$'
    for n in {1..8}; do echo "a a b w$n" >"$n.txt"; done
    ls ./*.txt >list
    cat >words.yaml <<'END'
stages:
  - name: split
    run: tr ' ' '\n' <{}
    items-from: list
    transferfile: '{}'
  - name: count
    each: split
    pipe: true
    agree: 2
    run: |
      touch $MUSTER_NODE.began
      until [ -e go ]; do sleep 0.05; done
      sort | uniq -c
      if [ $MUSTER_NODE = liar ]; then echo 1 lie | tee -a lies; fi
  - name: total
    after: count
    pipe: true
    run: awk '{ n[$2] += $1 } END { for (w in n) print w, n[w] }' | sort
END
    same "$(muster submit --job words.yaml)" 1
    eventually test -e desk.began
    touch owner
    eventually node_is desk owner-busy
    started=$coordinator stop KILL
    touch go
    serve
    # With the desk away, the liar is the only second voter.
    eventually has_lines 4 lies
    job_has 1 '.state != "done"'
    rm owner
    muster wait 1
    same "$(muster output 1)" 'a 16' 'b 8' w{1..8}' 1'
    mentions "$(<serve.log)" 'liar is quarantined from job 1, stage count: '
    mentions "$(muster top --once 1)" 'liar was outvoted +in stage count'
    mentions "$(muster report 1)" 'liar was outvoted'
}
