#!/usr/bin/env bats
# The client library: many requests and subscriptions on one link.
# shellcheck disable=SC2154

load helper
load pool

@test "one link follows two jobs and answers other requests, through a restart of the coordinator" {
    serve
    worker a --slots 2
    muster submit "until [ -e $PWD/one ]; do sleep .02; done; : {}" ::: 1
    muster submit "until [ -e $PWD/two ]; do sleep .02; done; : {}" ::: 1
    start "$MUSTER_BUILD/tests/session_calls" 1 2 >out
    follower=$started
    eventually has_lines 2 out
    touch two
    eventually has_lines 4 out
    started=$coordinator stop KILL
    serve
    touch one
    started=$follower finish
    same "$status $(<out)" '0 44 refused' '2 lists of nodes' \
        'job 2 task 1' 'job 2 ended' 'job 1 task 1' 'job 1 ended'
}
