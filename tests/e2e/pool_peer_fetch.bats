#!/usr/bin/env bats
# Workers that fetch files from each other, on loopback.
# shellcheck disable=SC2016,SC2030,SC2031,SC2154

load helper
load pool

# mebibytes_sent NAME
mebibytes_sent() {
    node_field "$1" '.bytes_sent / 1048576 | floor'
}

# workers COUNT
workers() {
    for ((i = 1; i <= $1; i++)); do
        launch_worker "w$i"
    done
    for ((i = 1; i <= $1; i++)); do
        eventually node_is "w$i" ready
    done
}

# read_on COUNT: so many workers print the checksum of big, and each takes one task.
read_on() {
    met=$(mktemp -p "$PWD") muster run --pool --env met --basefile big \
        "echo >>\$met; until [ \$(wc -l <\$met) -ge $1 ]; do sleep 0.05; done; cksum <big #" \
        :::: <(seq "$1")
}

has_part() {
    [[ $(find "$BATS_TEST_TMPDIR/$1" -path '*/partial/*' -size +3300k) ]]
}

@test "a crowd takes at most three copies from the coordinator, and a latecomer none" {
    serve
    workers 7
    head -c 4M /dev/urandom >big
    same "$(read_on 7 | uniq -c | tr -s ' ')" " 7 $(cksum <big)"
    sent=$(mebibytes_sent hub)
    ((sent <= 12))
    worker late --no-listen
    same "$(read_on 8 | uniq -c | tr -s ' ')" " 8 $(cksum <big)"
    same "$(mebibytes_sent hub)" "$sent"
}

@test "a large file's parts come from several holders" {
    serve
    workers 2
    head -c 32M /dev/urandom >big
    read_on 2
    before=("$(mebibytes_sent hub)" "$(mebibytes_sent w1)" "$(mebibytes_sent w2)")
    worker late
    same "$(read_on 3 | uniq -c | tr -s ' ')" " 3 $(cksum <big)"
    same "$(mebibytes_sent hub)" "${before[0]}"
    # One holder may be done before the other's link is up, but not every time.
    for ((i = 0; $(mebibytes_sent w1) == before[1] || $(mebibytes_sent w2) == before[2]; i++)); do
        ((i < 5))
        stop TERM
        worker "later$i"
        read_on 3
    done
}

@test "workers behind a relay use each other, and keep their places" {
    serve
    worker relay --slots 0
    for name in a b c; do worker "$name" --via "$(address_of relay)"; done
    head -c 4M /dev/urandom >big
    same "$(read_on 3 | uniq -c | tr -s ' ')" " 3 $(cksum <big)"
    same "$(mebibytes_sent hub)" 4
    (($(mebibytes_sent relay) <= 8))
    muster nodes --json | holds '[.[] | select(.parent == "relay").name] | sort == ["a", "b", "c"]'
}

@test "a holder that cannot be reached costs nothing but the dial" {
    serve
    # The coordinator answers there, and is not that worker.
    worker a --listen 127.0.0.1:0 --advertise "127.0.0.1:$port"
    head -c 2M /dev/urandom >big
    read_on 1
    muster drain a
    worker b
    same "$(read_on 1)" "$(cksum <big)"
    same "$(mebibytes_sent a) $(mebibytes_sent hub)" "0 4"
}

@test "a worker with MUSTER_NO_PEERS asks no holder" {
    serve
    worker a
    head -c 2M /dev/urandom >big
    read_on 1
    muster drain a
    MUSTER_NO_PEERS=1 worker b
    same "$(read_on 1)" "$(cksum <big)"
    same "$(mebibytes_sent a) $(mebibytes_sent hub)" "0 4"
}

@test "a peer whose copy is spoilt or gone costs only a retry" {
    serve
    worker a
    head -c 2M /dev/urandom >big
    read_on 1
    copy=$(find ../a -name "$(sha256sum <big | cut -d ' ' -f 1)" -path '*/blobs/*')
    chmod u+w "$copy"
    printf spoilt | dd of="$copy" bs=1 seek=1000000 conv=notrunc
    muster drain a
    worker b
    same "$(read_on 1)" "$(cksum <big)"
    same "$(mebibytes_sent a) $(mebibytes_sent hub)" "0 4"
    muster drain b
    find ../a ../b -name "${copy##*/}" -delete
    worker c
    same "$(read_on 1)" "$(cksum <big)"
    same "$(mebibytes_sent hub)" 6
}

@test "a stage reads its input from the node that made it" {
    serve
    worker a --have maker=1
    worker b --have taker=1
    cat >job.yaml <<'END'
stages:
  - {name: make, need: maker, items: [100000, 300000], run: seq}
  - {name: take, need: taker, each: make, pipe: true, run: cksum}
END
    run -0 --separate-stderr muster job --pool job.yaml
    same "$output" "$(seq 100000 | cksum; seq 300000 | cksum)"
    # Each output also goes to the coordinator once, to be safe there.
    same "$(mebibytes_sent a) $(mebibytes_sent hub)" "4 0"
}

@test "a peer's death in mid-transfer costs only the rest of the file" {
    require socat
    serve
    # A way to worker a that passes 3.5 MiB and then hangs.
    printf '#!/bin/sh\nsocat - "TCP:127.0.0.1:$(cat port)" | { stdbuf -o0 head -c 3584K; cat >/dev/null; }\n' >narrow
    chmod +x narrow
    start socat -d -d TCP-LISTEN:0,bind=127.0.0.1 EXEC:./narrow 2>socat.log
    eventually grep -q 'listening on' socat.log
    worker a --listen 127.0.0.1:0 --advertise "$(sed -n 's/.*listening on .* //p' socat.log)"
    source=$started
    sed -n 's/.*relaying on port //p' a.log >port
    head -c 8M /dev/urandom >big
    read_on 1
    muster drain a
    worker b
    job=$(muster submit --basefile big 'cksum <big #' ::: 1)
    eventually has_part b
    kill -9 "$source"
    muster wait "$job"
    same "$(muster output "$job")" "$(cksum <big)"
    same "$(mebibytes_sent hub)" 12
}
