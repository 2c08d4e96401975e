#!/usr/bin/env bats
# A node that is lost has no slots to count on.
# shellcheck disable=SC2154

load helper
load pool
load messages

@test "a group that would need a lost node's slots is refused at once" {
    serve --slots 1
    worker a
    stop TERM
    eventually node_is a lost
    run -9 bounded messenger --pool --members 2
    mentions "$output" "2 members must run at once, but the pool's slots are 1"
}
