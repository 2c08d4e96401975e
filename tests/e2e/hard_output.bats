#!/usr/bin/env bats
# Output that is huge, held up, or has nowhere to go.

load helper

# on_small_disk SIZE ARGUMENT...: runs muster with ./disk that small, then resumes with room.
on_small_disk() {
    require_namespaces
    mkdir disk
    bounded unshare -rm bash -ec '
        mount -t tmpfs -o size="$0" tmpfs disk
        muster run "$@" >first.out 2>first.err || echo $? >first.status
        mount -o remount,size=200m disk
        muster run --resume "$@" >second.out' "$@"
}

@test "2 GB of output is exact, in flat memory" {
    require /usr/bin/time
    set -o pipefail
    # Under the sanitizers memory is not judged, so less will do.
    print="seq 100000; head -c $((${MUSTER_SANITIZE:-0} ? 200 : 2000))MB /dev/zero; echo"
    muster_in_flat_memory run "$print" ::: end | cksum >actual
    bash -c "$print end" | cksum | cmp - actual
}

@test "Ctrl-C answers while the reader of the output is stuck" {
    mkfifo stuck
    exec {reader}<>stuck
    for mode in --group --line-buffer; do
        start muster run "$mode" seq ::: 3000000 >stuck
        bounded head -c 200000 <&"$reader" >/dev/null
        stop INT
        ((status != 0))
    done
}

@test "a full standard output fails the run, and nothing counts as done" {
    run ! bounded bash -c 'muster run -k echo ::: a b c >/dev/full'
    mentions "$output" 'output.*space'
    run -0 --separate-stderr muster run -k --resume echo ::: a b c
    same "$output" a b c
}

@test "a full spool is named, prints nothing cut short, and resumes" {
    on_small_disk 1m --tmpdir "$PWD/disk" seq ::: 3000000
    [[ -s first.status && ! -s first.out ]]
    mentions "$(<first.err)" "$PWD/disk"
    seq 3000000 | cmp - second.out
}

@test "a full ledger is named, and the resume misses nothing" {
    seq -f %0400g 1500 >list
    on_small_disk 256k --ledger "$PWD/disk/ledger" /bin/echo :::: list
    [[ -s first.status ]]
    mentions "$(<first.err)" disk/ledger
    sort -u first.out second.out | cmp - list
}

@test "-k behind a slow task keeps the other slots busy, and kill -9 loses no output" {
    seq 0 2000 >list
    task='if [ {} = 0 ]; then eventually test -e gate; fi; echo {}; echo {} >>ran'
    start prlimit --nofile=64 muster run -k -j4 "$task" :::: list >first
    eventually has_lines 2000 ran
    stop KILL
    touch gate
    bounded prlimit --nofile=64 muster run -k -j4 --resume "$task" :::: list >second
    sort -nu first second | cmp - list
    sort -nc second
}

@test "a closed standard output stops the run quietly" {
    seq inf | muster run -k echo 2>err | head -1 >out
    ((PIPESTATUS[1] != 137))
    same "$(cat out err)" 1
}

@test "a task's own broken pipe is quiet too" {
    run -0 muster run 'yes {} | head -1' ::: y
    same "$output" y
}

@test "tasks start with no signal ignored or blocked" {
    run -0 muster run -q grep -E '^Sig(Ign|Blk)' ::: /proc/self/status
    ((${#lines[@]} == 2))
    # The C library keeps the signals from 32 on for itself.
    for line in "${lines[@]}"; do (((0x${line##*$'\t'} & 0x7fffffff) == 0)); done
}

@test "tasks get inherited descriptors, and none of Muster's" {
    same "$(muster run cat ::: <(echo inherited))" inherited
    bounded ls /proc/self/fd >expected
    muster run --joblog log ls ::: /proc/self/fd >actual
    diff expected actual
}
