#!/usr/bin/env bats
# Stored bytes are not trusted because they were once right: in a worker's cache, the coordinator's
# store, a relay's cache, the cache of programs, and a worker's unsent results.
# shellcheck disable=SC2016,SC2030,SC2031,SC2154

load helper
load pool

# stored HOME FILE: the path of the file's copy in that home's store.
stored() {
    find "$BATS_TEST_TMPDIR/$1" -path "*/blobs/$(sha256sum <"$2" | cut -c-64)" | grep .
}

# alter FILE: changes one byte, and keeps the size and the date.
alter() {
    touch -r "$1" date
    chmod u+w "$1"
    printf '\1' | dd of="$1" bs=1 seek=100 conv=notrunc status=none
    touch -r date "$1"
}

cut_short() {
    truncate -s 1000 "$1"
}

make_inputs() {
    seq 20000 >small
    seq 800000 >large
}

# In bytes, by the process that was started last.
written() {
    sed -n 's/^wchar: //p' "/proc/$started/io"
}

no_spares() {
    [[ -z $(find "$BATS_TEST_TMPDIR/w" -path '*/work/*') ]]
}

# worker_on_disk SIZE [OPTION]...: starts w, whose home is a file system of that size.
worker_on_disk() {
    require_namespaces
    mkdir "$BATS_TEST_TMPDIR/w"
    MUSTER_HOME=$BATS_TEST_TMPDIR/w start unshare -rm \
        sh -c 'mount -t tmpfs -o "size=$0" none "$MUSTER_HOME" && exec "$@"' "$1" \
        muster join "$(muster invite)" --name w --slots 1 "${@:2}" 2>>w.log
    eventually node_is w ready
}

@test "tasks that write to an input at the same time each read the submitter's bytes" {
    serve
    worker w --slots 2
    make_inputs
    export SHARED=$PWD
    for file in small large; do
        : >written
        run -0 muster run --pool --env SHARED,eventually,has_lines --bf "$file" "
            touch -r $file date; chmod u+w $file; before=\$(cksum <$file)
            if (({} % 2)); then echo {} >>$file; else echo {} 1<>$file; touch -r date $file; fi
            mine=\$(cksum <$file); echo >>\$SHARED/written
            eventually has_lines \$((({} + 1) / 2 * 2)) \$SHARED/written
            [[ \$(cksum <$file) == \$mine ]] && echo \$before" ::: 1 2 3 4
        same "$(sort -u <<<"$output")" "$(cksum <"$file")"
        same "$(muster run --pool --bf "$file" 'cksum <{}' ::: "$file")" "$(cksum <"$file")"
    done
}

@test "a change that keeps a file's size, mode and date reaches no later task" {
    serve
    worker w
    make_inputs
    run -0 muster run --pool --bf large 'cksum <large; cp -p large was; chmod u+w large
        echo {} 1<>large; chmod --reference was large; touch -r was large' ::: 1 2 3 4
    same "$(sort -u <<<"$output")" "$(cksum <large)"
}

@test "a process that a task leaves behind cannot write to the next task's input" {
    serve
    worker w
    make_inputs
    export SHARED=$PWD
    run -0 muster run --pool --env SHARED,eventually --bf large 'if [ {} = 1 ]; then
            exec 5<>large; (eventually test -e $SHARED/go; echo x >&5; : >$SHARED/done) &>/dev/null &
        else : >$SHARED/go; eventually test -e $SHARED/done; cksum <large; fi' ::: 1 2
    same "$output" "$(cksum <large)"
}

@test "a large input is not copied for each task" {
    serve
    worker w --slots 2
    make_inputs
    seq 60 | muster run --pool --bf large 'test -s large #'
    (($(written) < 5 * $(stat -c %s large)))
    eventually no_spares
}

@test "a directory of many files is not copied for each task, and each finds it as it was sent" {
    serve
    worker w --slots 2
    mkdir -p many/below
    seq 200000 | split -l 1000 - many/below/
    sum='find many -type f | sort | xargs cksum | cksum'
    for option in --bf --tf; do
        before=$(written)
        run -0 muster run --pool "$option" many "$sum; cd many/below
            case {} in *1) echo x 1<>aa ;; *2) rm ab ;; *3) : >added ;; *4) mv ac ad ;; esac" ::: {1..30}
        same "$(sort -u <<<"$output")" "$(eval "$sum")"
        # In memory, dates cannot vouch for a file.
        [[ $(stat -fc %T .) == tmpfs ]] || (($(written) - before < 10 * $(cat many/below/* | wc -c)))
    done
    eventually no_spares
    alter "$(stored w many/below/aa)"
    rm "$(stored w many/below/ab)"
    echo edited >>many/below/ac
    same "$(muster run --pool --tf many "$sum #" ::: 1)" "$(eval "$sum")"
}

@test "a task may compress, move or keep its input" {
    serve
    worker w
    make_inputs
    run -0 muster run --pool --bf large \
        "cksum <large; case {} in 1) gzip -1 large ;; 2) mv large $PWD/2 ;; *) ln large $PWD/{} ;; esac" \
        ::: 3 4 1 2
    same "$(sort -u <<<"$output")" "$(cksum <large)"
    [[ ! 3 -ef 4 ]]
}

@test "a file of a running worker's cache that is deleted, cut short or altered is fetched again" {
    serve
    worker w
    make_inputs
    for harm in true rm cut_short alter; do
        for file in small large; do
            if [[ $harm != true ]]; then "$harm" "$(stored w "$file")"; fi
        done
        run -0 muster run --pool --bf small --tf large 'cat small {} | cksum' ::: large
        same "$output" "$(cat small large | cksum)"
    done
    rm -r "$BATS_TEST_TMPDIR"/w/hosts/*/cache
    same "$(muster run --pool --bf small 'cksum <{}' ::: small)" "$(cksum <small)"
}

@test "a basefile that is damaged in the middle of a job, or while its worker is down, is fetched again" {
    serve
    worker w
    make_inputs
    muster run --pool --bf small true ::: 1
    run -0 muster run --pool --bf small "cksum <small; echo {} 1<>$(stored w small)" ::: 1 2 3
    same "$(sort -u <<<"$output")" "$(cksum <small)"
    stop TERM
    worker w
    same "$(muster run --pool --bf small 'cksum <{}' ::: small)" "$(cksum <small)"
}

@test "a relay and a peer pass on no damaged copy" {
    serve
    worker first
    make_inputs
    muster run --pool --bf large true ::: 1
    muster drain first
    alter "$(stored first large)"
    worker child --via "$(address_of first)"
    same "$(muster run --pool --bf large 'cksum <{}' ::: large)" "$(cksum <large)"
    muster drain child
    alter "$(stored first large)"
    alter "$(stored child large)"
    worker peer
    same "$(muster run --pool --bf large 'cksum <{}' ::: large)" "$(cksum <large)"
}

@test "an input that the coordinator has lost fails its task alone, until it is sent again" {
    serve
    make_inputs
    echo fine >fine
    muster submit --tf {} 'cksum <{}' ::: small large fine
    alter "$(stored state small)"
    rm "$(stored state large)"
    worker w
    run -2 muster wait 1
    mentions "$output" "small: the coordinator's copy .* has changed or gone"
    same "$(muster output 1)" "$(cksum <fine)"
    muster retry 1
    muster wait 1
    same "$(muster output 1)" "$(cksum <small)" "$(cksum <large)" "$(cksum <fine)"
    rm "$(stored state large)"
    run -0 muster run --pool -k --tf {} 'cksum <{}' ::: small large
    same "$output" "$(cksum <small)" "$(cksum <large)"
}

@test "a coordinator that runs tasks itself says that it has lost a basefile, and takes it again" {
    serve --slots 1
    make_inputs
    muster submit --bf small "cksum <small; rm -f $MUSTER_HOME/pool/*/blobs/*; : {}" ::: 1 2
    run -1 muster wait 1
    mentions "$output" "small: the coordinator's copy .* has changed or gone"
    muster retry 1
    muster wait 1
    same "$(muster run --pool --bf small 'cksum <{}' ::: small)" "$(cksum <small)"
}

@test "an output that the coordinator has lost is never printed" {
    serve
    worker w
    make_inputs
    for harm in rm cut_short alter; do
        job=$(muster submit seq ::: 20000)
        muster wait "$job"
        muster output "$job" | cmp - small
        "$harm" "$(stored state small)"
        run -255 --separate-stderr muster output "$job"
        same "$output" ''
        mentions "$stderr" 'deleted or damaged.*again'
    done
}

@test "tasks cannot change for each other a file that --setup made" {
    serve
    worker w
    echo built >source
    run -0 muster run --pool --bf source --setup 'cp source made; mkdir dir; cp source dir' \
        'cat made dir/source; echo {} >>made' ::: 1 2
    same "$output" built built built built
}

@test "a compiled program that is damaged in its cache is compiled again" {
    require cc
    printf '#include <stdio.h>\nint main(void) { puts("right"); }\n' >hello.c
    same "$(muster run --source hello.c ./hello ::: 1)" right
    program=$(find "$MUSTER_HOME" -path '*/bin/hello')
    sed -i s/right/wrong/ "$program"
    same "$(muster run --source hello.c ./hello ::: 1)" right
    cut_short "$program"
    same "$(muster run --source hello.c ./hello ::: 1)" right
}

# Leaves w running as $started, with the result of job 1, and no coordinator.
strand_result() {
    serve
    worker w
    muster submit 'echo >>began; until [ -e go ]; do sleep 0.02; done; echo right; : {}' ::: 1
    eventually test -e began
    kill -9 "$coordinator"
}

# The running worker has its database locked, so this reads a copy.
has_saved_result() {
    rm -rf copy && mkdir copy && cp "$BATS_TEST_TMPDIR"/w/hosts/*/pocket-* copy &&
        [[ $(sqlite3 copy/*.db 'SELECT count(*) FROM kept') == 1 ]]
}

@test "an unsent result that is damaged on the worker's disk is made again" {
    require sqlite3
    strand_result
    touch go
    eventually has_saved_result
    stop TERM
    sed -i s/right/wrong/ "$BATS_TEST_TMPDIR"/w/hosts/*/pocket-*
    serve
    worker w
    muster wait 1
    same "$(muster output 1)" right
    grep -q 'unsent results are damaged' w.log
}

@test "an unsent result that cannot be saved is reported, and saved once it can be" {
    require sqlite3
    strand_result
    prlimit --pid "$started" --fsize=4096:
    touch go
    eventually grep -q 'unsent results are only in memory' w.log
    prlimit --pid "$started" --fsize=unlimited:
    eventually has_saved_result
    stop KILL
    serve
    worker w
    muster wait 1
    same "$(muster output 1; wc -l <began)" right 1
}

@test "a cleaner may empty a worker's TMPDIR, between jobs or within one" {
    serve
    mkdir scratch
    TMPDIR=$PWD/scratch worker w
    make_inputs
    muster run --pool true ::: 1
    rm -r scratch/*
    muster run --pool seq ::: 20000 | cmp - small
    rm -r scratch
    seq 20000 | muster run --pool --pipe --cat cat | cmp - small
    muster run --pool "rm -rf $PWD/scratch/*; seq" ::: 20000 20000 | cmp - <(cat small small)
}

@test "a worker whose disk is smaller than its cache evicts what is unused" {
    serve
    worker_on_disk 16m
    for n in 1 2 3 4 5 6; do
        head -c 5M /dev/urandom >"in$n"
        same "$(muster run --pool --tf {} 'cksum <{}' ::: "in$n")" "$(cksum <"in$n")"
    done
}

@test "tasks take turns at a disk that cannot hold the inputs of all" {
    serve
    worker_on_disk 16m --slots 8
    for n in {1..8}; do head -c 5M /dev/urandom >"in$n"; done
    run -0 muster run --pool -k --tf {} 'cksum {}' ::: in?
    same "$output" "$(cksum in?)"
    head -c 20M /dev/urandom >huge
    run ! muster run --pool --tf {} true ::: huge
    mentions "$output" 'huge: .*No space left'
}
