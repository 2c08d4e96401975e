#!/usr/bin/env bats
# --source: code that is compiled where it runs.
# shellcheck disable=SC2016,SC2030,SC2031,SC2154

load helper
load pool
load code

@test "a source becomes ./NAME, and is compiled again only for other code, flags or compiler" {
    count_compiles
    write_square
    same "$(muster run -k --source square.c ./square ::: 2 3)" 4 9
    [[ ! -e square ]]
    mkdir moved
    cp square.c moved
    same "$(muster run --source moved/square.c 'square {}; sh -c "./square 5"' ::: 4)" 16 25
    compiled 1
    sed -i 's/) \* atoi/) + atoi/' square.c
    same "$(muster run --source square.c ./square ::: 5)" 10
    same "$(muster run --source square.c --cflags '-O0 -Datoi=atol' ./square ::: 5)" 10
    echo '# upgraded' >>"$CC"
    same "$(muster run --source square.c --setup 'export X=$(./square 4)' 'echo $X' ::: 5)" '8 5'
    compiled 4
}

@test "headers travel with a source, and an edit of one counts" {
    mkdir src common
    printf '\357\273\277#include "near.h"\r\n#include "math.h"\r\nint main(int n) { return FAR + cbrt(n); }' >src/a.c
    printf '#pragma once\n  #  include "../common/far.h"\n' >src/near.h
    printf '#include "../src/near.h"\n#define FAR 6\n' >common/far.h
    run -7 muster run --halt now,fail=1 --source src/a.c -N0 ./a ::: 1
    sed -i s/6/8/ common/far.h
    run -9 muster run --halt now,fail=1 --source src/a.c -N0 ./a ::: 1
}

@test "runs that start together compile once, in a home whose name needs quotes" {
    count_compiles
    write_square
    export MUSTER_HOME="$PWD/a b:'c"
    same "$(printf '%s\n' 1 2 3 4 |
        muster run --no-ledger -k -j4 'echo {} | muster run --source square.c ./square')" 1 4 9 16
    compiled 1
}

@test "with no home, the program lasts for the run" {
    write_square
    same "$(env -u HOME -u MUSTER_HOME muster run --no-ledger --source square.c ./square ::: 6)" 36
    same "$(ls -A "$TMPDIR")" ''
}

@test "LLVM IR is compiled, as text or bitcode, unless it is for another architecture" {
    require clang
    write_square
    clang -S -emit-llvm square.c -o text.ll
    clang -c -emit-llvm square.c -o bits.bc
    same "$(muster run --source text.ll --source bits.bc './text {}; ./bits {}' ::: 7)" 49 49
    clang --target=s390x-linux-gnu -c -emit-llvm square.c -o far.bc
    run -255 muster run --source far.bc ./far ::: 1
    mentions "$output" 'needs the s390x architecture'
}

@test "an executable or a script is taken as it is, with no compiler" {
    export CC=/no/such/cc
    mkdir bin
    cp /bin/echo bin/say
    printf '#!/bin/sh\necho script "$1"\n' >job.sh
    chmod -x bin/say
    same "$(muster run --source bin/say --source job.sh 'bin/say {}; ./say b; ./job.sh c' ::: a)" \
        a b 'script c'
}

@test "a compile error is shown once, with its lines, and no task runs" {
    write_broken
    run -255 muster run --source broken.c 'touch ran; ./broken' ::: 1 2 3 4 5
    occurs 1 "$output" 'broken.c:1:'
    occurs 1 "$output" 'broken.c:2:'
    [[ ! -e ran ]]
    echo 'int absent(void); int main(void) { return absent(); }' >unlinked.c
    run -255 muster run --source unlinked.c ./unlinked ::: 1 2
    occurs 1 "$output" "undefined reference to \`absent'"
    same "$(ls -A "$MUSTER_HOME"/programs/*)" ''
}

@test "a job file's stages share one compile, and one error" {
    count_compiles
    write_square
    printf '%s\n' stages: '- {name: a, source: square.c, run: ./square, items: [2, 3]}' \
        '- {name: b, source: square.c, run: ./square, after: a}' >job.yaml
    same "$(muster job job.yaml | sort)" 16 81
    compiled 1
    CC=/no/such/cc run -255 muster job job.yaml
    mentions "$output" 'needs a C compiler'
    write_broken
    mv broken.c square.c
    run -255 muster job job.yaml
    occurs 1 "$output" 'square.c:1:'
}

@test "what cannot be run is refused by name" {
    source_refused() {
        refused "$1" run "${@:2}" true ::: 1
    }
    write_square
    cc -c square.c
    iconv -t UTF-16 square.c >wide.c
    printf '#!/bin/sh\r\necho\r\n' >dos.sh
    touch empty 'a b.c' square.ll
    mkfifo pipe.c
    foreign far
    source_refused 'absent.c: No such file' --source absent.c
    source_refused 'not a regular file' --source pipe.c
    source_refused 'empty is not C' --source empty
    source_refused 'object file' --source square.o
    source_refused UTF-16 --source wide.c
    source_refused 'CR LF' --source dos.sh
    source_refused 'only letters' --source 'a b.c'
    source_refused 'both be ./square' --source square.c --source square.ll
    source_refused 'the s390x architecture, which this machine lacks' --source far
    source_refused 'is for the compiler' --cflags -O3
    CC=/no/such/cc source_refused 'a C compiler, which this machine lacks' --source square.c
}

@test "an interrupt kills the compiler, and leaves no entry behind" {
    write_square
    printf '#!/bin/sh\necho $$ >"%s"\nexec sleep 100\n' "$PWD/compiler" >slow-cc
    chmod +x slow-cc
    CC=$PWD/slow-cc start muster run --source square.c ./square ::: 1
    eventually test -s compiler
    stop INT
    eventually gone "$(<compiler)"
    same "$(muster run --source square.c ./square ::: 3)" 9
}

@test "the cache keeps the programs used last, and any in use" {
    printf '#!/bin/sh\ntouch "$1.begun"; until [ -e go ]; do sleep 0.02; done\n' >held.sh
    printf '#!/bin/sh\n' >new.sh
    start muster run -j1 --source held.sh ./held.sh ::: a b
    eventually test -e a.begun
    cache=$(echo "$MUSTER_HOME"/programs/*)
    touch -d '2 days ago' "$cache"/*
    # shellcheck disable=SC2046
    (cd "$cache" && mkdir $(printf '%064d ' {1..70}) && touch -d yesterday 00000000*)
    muster run --source new.sh ./new.sh ::: 1
    same "$(find "$cache" -mindepth 1 -maxdepth 1 | wc -l)" 65
    touch go
    finish
    ((status == 0))
}

@test "each worker compiles once, and one without the means gets other work" {
    count_compiles
    write_square
    serve
    CC=/no/such/cc worker bare
    job=$(muster submit --source square.c './square {}; echo $MUSTER_NODE' ::: 1 2 3)
    mentions "$(muster why "$job")" 'needs a C compiler, which no worker has'
    foreign far
    mentions "$(muster why "$(muster submit --source far ./far ::: 1)")" 's390x architecture'
    cp /bin/echo say
    same "$(muster run --pool --source say './say $MUSTER_NODE' ::: 1)" 'bare 1'
    worker a
    muster wait "$job"
    same "$(muster output "$job")" 1 a 4 a 9 a
    job=$(muster submit --agree 2 --source square.c ./square ::: 1)
    mentions "$(muster why "$job")" 'bare lacks a C compiler'
    muster cancel "$job"
    worker b
    same "$(muster run --pool -k --copies 2 --source square.c ./square ::: 5 6)" 25 25 36 36
    compiled 2

    # The job needs neither the source nor the directory any more.
    mkdir gone
    cp square.c gone
    muster drain a && muster drain b
    job=$(cd gone && muster submit --source square.c ./square ::: 8)
    rm -r gone
    muster drain a --undo && muster drain b --undo
    muster wait "$job"
    same "$(muster output "$job")" 64
    echo './square "$1"' >script
    same "$(muster run --pool --bf script --source square.c sh script ::: 9)" 81
    compiled 2

    printf '#!/bin/sh\ntouch "%s"\n' "$PWD/compared" >alike.sh
    muster run --pool --agree 2 --source alike.sh --compare ./alike.sh 'echo $MUSTER_NODE' ::: 1
    [[ -e compared ]]

    write_broken
    run -255 muster run --pool --source broken.c ./broken ::: 1 2 3 4
    occurs 1 "$output" 'broken.c:1:'
}
