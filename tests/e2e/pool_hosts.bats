#!/usr/bin/env bats
# Hosts in network namespaces of their own, each of which reaches only those that it is wired to.
# shellcheck disable=SC2016,SC2154

load helper

# Runs a function of this file as root of new namespaces, in which it can make more. Every process
# in them ends with it.
in_private_network() {
    require ip
    require_namespaces
    export -f "${1?}" host wire on member pool_is gone same holds
    bounded unshare -rnmpf --kill-child --mount-proc bash -ec "mount -t tmpfs none /run; $1"
}

host() {
    local name
    for name; do
        ip netns add "$name"
        ip -n "$name" link set lo up
    done
}

# wire NET HOST HOST: they get 10.0.NET.1 and 10.0.NET.2, on devices named netNET.
wire() {
    ip link add "net$1" netns "$2" type veth peer name "net$1" netns "$3"
    ip -n "$2" address add "10.0.$1.1/24" dev "net$1"
    ip -n "$3" address add "10.0.$1.2/24" dev "net$1"
    ip -n "$2" link set "net$1" up
    ip -n "$3" link set "net$1" up
}

# on HOST ARGUMENT...: muster, there.
on() {
    MUSTER_HOME=$PWD/$1 nsenter --net="/run/netns/$1" muster "${@:2}"
}

member() {
    on "$1" join "$(on hub invite)" --name "$1" --listen 0.0.0.0:7070 --detach "${@:2}" 2>/dev/null
}

# pool_is JQ-CONDITION, of the nodes by name.
pool_is() {
    on hub nodes --json | holds "INDEX(.name) | $1"
}

chain() {
    host hub a b c
    wire 1 hub a
    wire 2 a b
    wire 3 b c
    on hub serve --name hub --listen 10.0.1.1:7070 --slots 0 --detach 2>/dev/null
    member a --slots 0
    member b --slots 0 --via 10.0.2.1:7070
    member c --slots 2 --via 10.0.3.1:7070
    seq 300000 >input
    on hub run --pool -k --transferfile input --return 'copy{}' \
        'tac input >copy{}; echo $MUSTER_NODE {}' ::: 1 2 >said
    same "$(<said)" 'c 1' 'c 2'
    tac input | cmp - copy2
    pool_is '[.c.parent, .b.parent, .a.parent, .hub.parent, .c.depth] == ["b", "a", "hub", null, 3]'
    pool_is '.c.address == "10.0.3.2:7070"'
}

@test "a chain of four hosts, where each reaches only the next" {
    in_private_network chain
}

diamond() {
    host hub left right far
    wire 1 hub left
    wire 2 hub right
    wire 3 left far
    wire 4 right far
    on hub serve --name hub --listen 0.0.0.0:7070 --slots 0 --detach 2>/dev/null
    member left --slots 0 --via 10.0.1.1:7070
    member right --slots 0 --via 10.0.2.1:7070
    member far --slots 2 --via 10.0.3.1:7070 --via 10.0.4.1:7070
    job=$(on hub submit 'echo {} >>starts; until [ -e go ]; do sleep 0.02; done; echo {}' ::: 1 2 3 4 5 6)
    eventually has_lines 2 starts
    # The cut is silent, and one hop away from the node that has another way.
    if pool_is '.far.parent == "left"'; then
        cut=net1 spare=right
    else
        cut=net2 spare=left
    fi
    ip -n hub link set "$cut" down
    touch go
    on hub wait "$job" 2>/dev/null
    same "$(on hub output "$job" | xargs) / $(sort starts | xargs)" '1 2 3 4 5 6 / 1 2 3 4 5 6'
    pool_is ".far.parent == \"$spare\""
}

@test "a diamond whose active path is cut in mid-job loses and restarts nothing" {
    in_private_network diamond
}
