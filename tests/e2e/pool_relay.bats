#!/usr/bin/env bats
# Workers and users that reach the coordinator through other members, on loopback.
# shellcheck disable=SC2016,SC2030,SC2031,SC2154

load helper
load pool

# behind RELAY NAME [OPTION]...
behind() {
    worker "${@:2}" --via "$(address_of "$1")"
}

# tree_is NAME:PARENT:DEPTH...: of the workers that are in touch, by name.
tree_is() {
    [[ $(muster nodes --json |
        jq -r 'map(select(.parent and .linked) | "\(.name):\(.parent):\(.depth)") | sort | join(" ")') == "$*" ]]
}

# copies_sent NAME...: of a file of 8 MiB, by those nodes together.
copies_sent() {
    muster nodes --json | jq 'INDEX(.name) | [.[$ARGS.positional[]].bytes_sent] | add / 8388608 | floor' --args "$@"
}

@test "nodes draws the tree, and a file that all need crosses each of its links once" {
    serve
    worker a
    behind a b
    behind b c
    behind b d --no-listen
    worker e --via "127.0.0.1:$port"
    same "$(muster nodes | sed -E 's/ +(STATE|ready).*//')" \
        NODE hub '|- a' '|  `- b' '|     |- c' '|     `- d' '`- e'
    tree_is a:hub:1 b:a:2 c:b:3 d:b:3 e:hub:1
    run ! address_of d
    head -c 8M /dev/urandom >big
    export met=$PWD/met
    run -0 --separate-stderr muster run --pool --env met --basefile big \
        'echo >>$met; until [ $(wc -l <$met) = 5 ]; do sleep 0.02; done; cksum <big #' ::: 1 2 3 4 5
    same "$(uniq -c <<<"$output" | tr -s ' ')" " 5 $(cksum <big)"
    # Those with one parent may also have it from each other.
    same "$(copies_sent hub a e) $(copies_sent b c d)" '3 2'
}

@test "a user works through relays, and roles and revocations hold there" {
    serve --slots 0
    worker a --slots 0
    behind a b
    worker_b=$started
    at user login "$(muster invite --role user)" --name u --via "$(address_of b)"
    head -c 3M /dev/urandom >input
    at user run --pool --transferfile {} --return copy 'tac {} >copy' ::: input
    tac input | cmp - copy
    same "$(at b nodes --json | jq length)" 3
    run -255 at b submit touch ::: made
    mentions "$output" 'worker may not'
    mentions "$(<serve.log)" 'refused b \(127.0.0.1:[0-9]+ via a\)'

    muster revoke u
    run -255 at user nodes
    mentions "$output" revoked
    muster revoke b
    started=$worker_b finish
    same "$status" 255
    run -255 at b join
    mentions "$output" revoked
    [[ ! -e made ]]
}

@test "when a relay is killed the tasks behind it go on, and cancel still reaches them" {
    serve
    worker a --slots 0
    relay=$started
    behind a b --slots 0
    worker c --slots 0
    behind c d --slots 0
    # b's other way is longer, so it needs a new sequence number.
    worker e --slots 2 --via "$(address_of b)" --via "$(address_of d)"
    behind b f
    job=$(muster submit 'echo $$ >>starts; until [ -e go{} ]; do sleep 0.02; done; echo {}' ::: 1 2 3)
    eventually has_lines 3 starts
    kill -9 "$relay"
    eventually tree_is b:e:4 c:hub:1 d:c:2 e:d:3 f:b:5
    touch go1 go2
    eventually job_has "$job" '.done == 2'
    muster cancel "$job"
    mapfile -t pids <starts
    eventually gone "${pids[@]}"
    same "$(muster output "$job") ${#pids[@]}" 1 '2 3'
}

@test "while the coordinator is away the rest elect one root, and finish what they hold" {
    serve
    worker a
    behind a b
    worker c --via "$(address_of a)" --via "$(address_of b)"
    job=$(muster submit 'echo >>starts; until [ -e go ]; do sleep 0.02; done; echo {} | tee -a ends' ::: 1 2 3)
    eventually has_lines 3 starts
    kill -9 "$coordinator"
    one_leads() {
        [[ $(tail -qn 1 [abc].log | grep -o 'is the elected\|following the elected' | sort | uniq -c | tr -d ' \n') == 2followingtheelected1istheelected ]]
    }
    eventually one_leads
    touch go
    eventually has_lines 3 ends
    serve
    muster wait "$job"
    same "$(muster output "$job"; wc -l <starts)" 1 2 3 3
    eventually tree_is a:hub:1 b:a:2 c:a:2
}

@test "two nodes that dial each other keep one link, and a home remembers its vias" {
    serve
    worker a --listen 127.0.0.1:0
    first=$started
    hub_address=127.0.0.1:$port a_address=$(address_of a)
    behind a b
    b_address=$(address_of b)
    started=$first stop TERM
    MUSTER_HOME=$BATS_TEST_TMPDIR/a start muster join --slots 1 --listen "$a_address" \
        --via "$hub_address" --via "$b_address" --via "$a_address" 2>a.log
    eventually tree_is a:hub:1 b:a:2
    eventually grep -q 'names this node itself' a.log
    stop TERM
    MUSTER_HOME=$BATS_TEST_TMPDIR/a start muster join --slots 1 --no-listen 2>a.log
    eventually tree_is a:hub:1 b:a:2
}

@test "a relay that cannot store a file passes the requests on" {
    serve
    worker a --slots 0
    behind a b
    head -c 1M /dev/urandom >big
    rm -r "$BATS_TEST_TMPDIR"/a/hosts/*/cache/partial
    run -0 --separate-stderr muster run --pool --basefile big 'cksum <big #' ::: 1
    same "$output" "$(cksum <big)"
}

@test "mistakes in --via and --listen are named, and spend no token" {
    serve
    token=$(muster invite --uses 1)
    join_refused() {
        MUSTER_HOME=$BATS_TEST_TMPDIR/a refused "$1" join "$token" "${@:2}"
    }
    join_refused 'HOST:PORT' --via relay
    join_refused 'HOST:PORT' --via 'a b:1'
    join_refused 'HOST:PORT' --listen 127.0.0.1
    join_refused 'cannot go with' --listen :0 --no-listen
    join_refused 'cannot reach the pool at 127.0.0.1:1:' --via 127.0.0.1:1
    worker a
}
