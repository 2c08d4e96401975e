#!/usr/bin/env bats
# Tasks that start, restart and end as one.
# shellcheck disable=SC2016,SC2154

load helper
load pool
load messages

# Each task notes its start, and waits for all three of that attempt.
meet='touch came.$MUSTER_ATTEMPT.{}; until [ $(ls came.$MUSTER_ATTEMPT.* | wc -l) = 3 ]; do sleep 0.02; done'

@test "no task starts until each has a slot" {
    serve --slots 2
    job=$(muster submit --together "$meet; echo {}" ::: a b c)
    mentions "$(muster why "$job")" 'its 3 tasks start together'
    same "$(muster run --pool echo ::: other)" other
    job_has "$job" '.running == 0 and .waiting == 3'
    worker a
    muster wait "$job"
    same "$(muster output "$job")" a b c
}

@test "a failure starts all again, even those that had succeeded" {
    serve --slots 3
    run -0 muster run --pool --together --retries 3 -k "$meet"'
        case {}$MUSTER_ATTEMPT in
            b[12]) until [ -e done.$MUSTER_ATTEMPT ]; do sleep 0.02; done; exit 1 ;;
            c[12]) sleep 1000 ;;
        esac
        echo {} $MUSTER_ATTEMPT; touch done.$MUSTER_ATTEMPT' ::: a b c
    same "$output" 'a 3' 'b 3' 'c 3'
}

@test "with no try left all fail, and a retry runs all" {
    serve --slots 3
    job=$(muster submit --together "$meet"'
        [ -e mended ] || case {} in b) echo broken >&2; exit 7 ;; c) sleep 1000 ;; esac
        echo {}' ::: a b c)
    run -3 muster wait "$job"
    mentions "$output" 'task 2 of its group failed'
    mentions "$(muster output --failed --stderr "$job")" broken
    touch mended
    muster retry "$job"
    muster wait "$job"
    same "$(muster output "$job")" a b c
}

@test "a lost worker restarts all at no cost in tries, and a restarted coordinator restarts none" {
    serve
    worker a --slots 2
    worker b
    lost=$started
    job=$(muster submit --together "$meet"'
        if [ {} != a ]; then until [ -e go ]; do sleep 0.02; done; fi
        echo {} $MUSTER_ATTEMPT; touch done.$MUSTER_ATTEMPT.{}' ::: a b c)
    eventually test -e done.1.a
    started=$lost stop KILL
    worker b
    eventually test -e done.2.a
    started=$coordinator stop KILL
    serve
    touch go
    muster wait "$job"
    same "$(muster output "$job")" 'a 2' 'b 2' 'c 2'
}

@test "an input that is missing fails all before any starts" {
    serve --slots 2
    touch here
    run -2 muster run --pool --together --transferfile {} "touch $PWD/ran; cat" ::: here absent
    mentions "$output" 'task 2 of its group cannot run'
    [[ ! -e ran ]]
}

@test "the tasks are a group of libmuster, which needs no submitter" {
    serve --slots 1
    worker a
    worker b --via "$(address_of a)"
    job=$(muster submit --together -N0 messenger --check "$PWD" "${scenes[@]}" ::: 1 2 3)
    muster wait "$job"
    same "$(muster output "$job")" "${scenes[@]}"
    same "$(muster run --pool --together --retries 3 -N0 messenger restart ::: 1 2 3)" restart
}

@test "what is sent as the group starts need not be sent again" {
    serve --slots 6
    job=$(muster submit --together "[ {} = 1 ] && echo \$\$ >first; exec messenger $PWD early" ::: {1..6})
    eventually has_lines 5 found
    eventually grep -q '^State:.T' "/proc/$(<first)/status"
    kill -CONT "$(<first)"
    muster wait "$job"
}

@test "a task that succeeds without closing its group has left it" {
    serve --slots 1
    worker a --slots 2
    # Its exit races with the library's thread, so one run proves little.
    for _ in {1..5}; do
        same "$(muster run --pool --together -N0 messenger desertion survivors ::: 1 2 3)" desertion survivors
    done
}

@test "a group of tasks loses no message when the coordinator restarts under it" {
    serve
    worker a
    worker b
    touch progress
    job=$(muster submit --together ::: "messenger $PWD stream --relay"{,})
    eventually has_lines 2 progress
    started=$coordinator stop KILL
    serve
    eventually has_lines $(($(wc -l <progress) + 2)) progress
    touch stop
    muster wait "$job"
    same "$(muster output "$job")" stream
}

@test "the tasks of a nested run open groups of their own" {
    serve --slots 2
    run -0 muster run --pool --together 'muster run --no-ledger messenger ::: {}' ::: regions posts
    same "$(sort <<<"$output")" posts regions
}

@test "what cannot run together is refused by name" {
    run -255 muster run --together true ::: 1
    mentions "$output" 'is for `run --pool` and `submit`'
    serve
    for option in '--agree 2' --speculate '--delay 1' '--halt now,fail=1' '--lock x'; do
        # shellcheck disable=SC2086
        run -255 muster run --pool --together $option true ::: 1
        mentions "$output" "together cannot be combined with ${option%% *}"
    done
    for command in submit 'run --pool'; do
        # shellcheck disable=SC2086
        run -255 muster $command --together true ::: {1..1025}
        mentions "$output" 'at most 1024 tasks'
    done
}
