# shellcheck shell=bash
# A pool with several coordinators on loopback. Each has a home of its name. The test's own home has
# an admin's login, so it goes on whichever of them is lost. Under load the lead may change at any
# time, so tests ask who leads, and repeat the commands that a lost link fails.

declare -gA pid_of
inside=()

# coordinator NAME [OPTION]...: starts it, or starts it again, and does not wait. The functions after
# it give each $slots, or none.
coordinator() {
    MUSTER_HOME=$BATS_TEST_TMPDIR/$1 start "${inside[@]}" muster serve --name "$1" "${@:2}" 2>>"$1.log"
    # shellcheck disable=SC2154
    pid_of[$1]=$started
}

first_coordinator() {
    coordinator a --listen 127.0.0.1:0 --slots "${slots-0}" "$@"
    eventually grep -q 'serving on port' a.log
    muster login "$(MUSTER_HOME=$BATS_TEST_TMPDIR/a bounded "${inside[@]}" muster invite --role admin)" 2>/dev/null
}

# add_coordinators NAME...: and waits until they vote.
add_coordinators() {
    local name ticket
    ticket=$(eventually muster invite --role coordinator)
    for name; do coordinator "$name" --join "$ticket" --listen 127.0.0.1:0 --slots "${slots-0}"; done
    for name; do eventually grep -q 'serving on port' "$name.log"; done
    for name; do eventually node_is "$name" ready; done
}

three_coordinators() {
    first_coordinator "$@"
    add_coordinators b c
}

# with_role ROLE: prints those nodes' names.
with_role() {
    local nodes
    nodes=$(eventually muster nodes --json 2>/dev/null)
    jq -r --arg role "$1" 'map(select(.role == $role).name) | sort[]' <<<"$nodes"
}

leader_is_not() {
    [[ $(with_role leader) != "$1" ]]
}

# coordinators_are NAME...: all of them in touch, and no others.
coordinators_are() {
    [[ $(muster nodes --json | jq -r 'map(select(.role != "worker") | .name + (.state | sub("ready"; ""))) | sort | join(" ")') == "$*" ]]
}

# halt NAME [SIGNAL]
halt() {
    started=${pid_of[$1]} stop "${2-KILL}"
}

# destroy NAME: with its disk.
destroy() {
    halt "$1"
    eventually rm -rf "${BATS_TEST_TMPDIR:?}/$1"
}

# small_disks NAME=SIZE...: those homes are file systems of their own, which only $inside sees.
small_disks() {
    require_namespaces
    start unshare -rm sh -ec 'for each; do mkdir "$0/${each%=*}"; mount -t tmpfs -o "size=${each#*=}" none "$0/${each%=*}"; done
        : >mounted; exec sleep 600' "$BATS_TEST_TMPDIR" "$@"
    eventually test -e mounted
    inside=(nsenter --target "$started" --user --mount --preserve-credentials --wd="$PWD")
}

# fill NAME...: those disks, to the last byte. A relative path would lead to the machine's own disk.
fill() {
    local name
    for name; do
        "${inside[@]}" mountpoint -q "$BATS_TEST_TMPDIR/$name"
        run ! "${inside[@]}" sh -c 'head -c 100M /dev/zero >>"$0/filler"' "$BATS_TEST_TMPDIR/$name"
    done
}
