#!/usr/bin/env bats
# The tutorial, as typed, between hosts that share no files.
# shellcheck disable=SC2154

load helper

tutorial=$BATS_TEST_DIRNAME/../../docs/tutorial.md

# The namespace of processes ends, with all that was detached in it, when the script does.
follow() {
    bounded unshare -rnmpf --mount-proc --kill-child "$BATS_TEST_DIRNAME/follow-tutorial" "$1"
}

require_hosts() {
    require_namespaces
    require ip
    require bwa
    require samtools
    [[ -d /usr/share/common-licenses ]] || skip "/usr/share/common-licenses is missing"
}

@test "every command of the tutorial prints what the page shows" {
    require_hosts
    sed 's/sleep 30/sleep 2/' "$tutorial" >page
    run -0 follow page
    same "${lines[-1]}" "$(grep -cE '^[a-z0-9]+\$ ' page) commands did as shown"
}

@test "a tutorial that shows other output is noticed" {
    require_hosts
    sed 's/^5644 GPL-3/5645 GPL-3/' "$tutorial" >page
    run -1 follow page
    mentions "$output" '^The page shows instead:$'
}
