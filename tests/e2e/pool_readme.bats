#!/usr/bin/env bats
# The README's walk-through, as typed, between hosts that share no files.

load helper

@test "the README's pool walk-through works between network namespaces" {
    require_namespaces
    require ip
    sed -n '/^# On the hub/,/^```/p' "$BATS_TEST_DIRNAME/../../README.md" >steps
    # The namespace of processes ends, with all that was detached in it, when the script does.
    run -0 bounded unshare -rnmpf --mount-proc --kill-child "$BATS_TEST_DIRNAME/walk-through" steps
    mentions "$output" 'desk1 +ready'
    mentions "$output" 'desk2 +ready'
    mentions "$output" '^all files are back$'
}
