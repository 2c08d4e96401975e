#!/usr/bin/env bats
# A compiled program is not reused once a file that went into it has changed.
# shellcheck disable=SC2016,SC2154

load helper
load code

@test "a source is compiled again when a header or a static library of the node changes" {
    count_compiles
    mkdir 'my include' lib
    cat >sum.c <<'END'
#include <muster/function.h>
#include <stdio.h>
#include <term.h>
int other(void);
static int sum(int argc, char **argv) { return printf("%d\n", TERM + other()) < 0; }
int main(int argc, char **argv)
{
    return muster_offer(&(struct muster_function){"sum", sum}, 1, argc, argv);
}
END
    archive() {
        cc -c -x c -o other.o - <<<"int other(void) { return $1; }"
        ar rcs lib/libother.a other.o
    }
    sum() {
        muster run --source sum.c --cflags "'-I$PWD/my include' -L $PWD/lib -lother" --function ./sum:sum ::: 1
    }
    echo '#define TERM 1' >'my include/term.h'
    archive 10
    same "$(sum; sum)" 11 11
    compiled 1
    echo '#define TERM 200' >'my include/term.h'
    same "$(sum)" 210
    archive 30
    same "$(sum; sum)" 230 230
    compiled 3
}

@test "a static library that the linker finds by itself is watched" {
    count_compiles
    mkdir 'own lib'
    echo 'int other(void); int main(void) { return other(); }' >status.c
    local value
    for value in 1 0; do
        cc -c -x c -o other.o - <<<"int other(void) { return $value; }"
        ar rcs 'own lib/libother.a' other.o
        for _ in 1 2; do
            LIBRARY_PATH="$PWD/own lib" run "-$value" muster run --source status.c --cflags -lother ./status ::: 1
        done
    done
    compiled 2
}

@test "a running job keeps its build when another compiles the source again, or fails to" {
    mkdir include
    printf '%s\n' '#include <stdio.h>' '#include <word.h>' 'int main(void) { puts(WORD); }' >say.c
    local options=(--source say.c --cflags "-I$PWD/include")
    echo '#define WORD "old"' >include/word.h
    start muster run -j1 "${options[@]}" './say; touch begun; until [ -e go ]; do sleep 0.02; done; :' ::: 1 2 >out
    eventually test -e begun
    echo '#error broken' >include/word.h
    run -255 muster run "${options[@]}" ./say ::: 1
    echo '#define WORD "newer"' >include/word.h
    same "$(muster run "${options[@]}" ./say ::: 1)" newer
    touch go
    finish
    same "$(<out)" old old
}
