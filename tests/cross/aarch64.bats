#!/usr/bin/env bats
# For scripts/test-aarch64. $AARCH64 is the static binary for that architecture.
# shellcheck disable=SC2016,SC2154

load ../e2e/helper
load ../e2e/pool

emulated() {
    bounded qemu-aarch64 "$AARCH64" "$@"
}

@test "a batch keeps its order and its failures, and is resumed" {
    task='test {} != 50 -o -e mended && echo {} é | tee -a ran'
    run -1 --separate-stderr emulated run -k "$task" ::: {1..100}
    same "$output" "$(seq -f '%g é' 100 | grep -v ^50)"
    touch mended
    emulated run --resume-failed -k "$task" ::: {1..100}
    same "$(sort -n ran)" "$(seq -f '%g é' 100)"
    same "$(seq 50000 | emulated run -k --pipe --block 50k cat | cksum)" "$(seq 50000 | cksum)"
}

@test "a worker of that architecture serves a pool of this one, files included" {
    serve
    MUSTER_HOME=$BATS_TEST_TMPDIR/arm start qemu-aarch64 "$AARCH64" join "$(muster invite)" \
        --slots 1 --name arm 2>arm.log
    eventually node_is arm ready
    same "$(node_field arm .architecture)" aarch64
    seq 50000 >numbers
    muster run --pool --trc {}.gz 'gzip -k {}' ::: numbers
    gzip -dc numbers.gz | cmp - numbers
}

# In its own namespaces, the host runs Arm programs by qemu, and its uname says aarch64.
@test "run -S sends an Arm host the binary for it" {
    mkdir bin arm
    printf '#!/bin/sh\necho Linux aarch64\n' >arm/uname
    cat >connect <<'END'
#!/bin/sh
export PATH=$PWD/arm:/usr/bin:/bin MUSTER_HOME=$PWD/arm
exec unshare -rm sh -c 'mount -t binfmt_misc none /proc/sys/fs/binfmt_misc &&
    printf %s ":arm:M:18:\xb7\x00::/usr/bin/qemu-aarch64:" >/proc/sys/fs/binfmt_misc/register && exec sh'
END
    chmod +x arm/uname connect
    ./connect </dev/null || skip 'a user namespace has its own binfmt_misc only from Linux 6.7 on'
    cp "$MUSTER_BUILD/bin/muster" "$AARCH64" bin
    run -0 bounded bin/muster run -k -S "$PWD/connect host" echo ::: 1 2
    same "$output" 1 2
    cmp "$AARCH64" arm/builds/*/muster
}
