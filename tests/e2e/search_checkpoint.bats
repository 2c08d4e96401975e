#!/usr/bin/env bats
# Which builds of a program may resume each other's checkpoints.
# shellcheck disable=SC2154

load helper

# link OUTPUT ARGUMENT...
link() {
    require cc
    local flags=()
    if [[ ${MUSTER_SANITIZE-} == 1 ]]; then flags=('-fsanitize=address,undefined'); fi
    cc "${flags[@]}" -I"$BATS_TEST_DIRNAME/../../include" -o "$@" -L"$MUSTER_BUILD/lib" -lmuster \
        -Wl,-rpath,"$MUSTER_BUILD/lib:$PWD"
}

# build TOTAL OFFSET: ./search prints their sum. The second comes from a library.
build() {
    echo "unsigned offset = $2;" >offset.c
    link liboffset.so -shared -fPIC offset.c
    cat >search.c <<END
#include <muster/search.h>
#include <stdint.h>
#include <stdio.h>
extern unsigned offset;
static void visit(muster_subtask *self, const void *root)
{
    muster_add(self, &(uint64_t){$1 + offset});
}
int main(int argc, char **argv)
{
    uint64_t total;
    muster_search *search = muster_search_open(&argc, argv, visit, 1, NULL);
    const int outcome = muster_search_run(search, "", &total);
    outcome ? puts(muster_error()) : printf("%u\n", (unsigned)total);
    muster_search_close(search);
    return outcome != 0;
}
END
    link search search.c -L. -loffset
}

search() {
    bounded ./search --checkpoint saved "$@"
}

# doubted PATTERN ARGUMENT...
doubted() {
    cp saved before
    run -1 search "${@:2}"
    mentions "$output" "$1.*--checkpoint-trust"
    cmp saved before
}

@test "a checkpoint of another build or other arguments is refused, unless the user trusts it" {
    build 1 0
    same "$(search)" 1
    build 1 0
    same "$(search --slots 3)" 1
    doubted 'other arguments' fast
    build 1 10
    doubted 'another build'
    build 2 0
    doubted 'another build'
    same "$(search --checkpoint-trust)" 1
    same "$(search)" 1
}

@test "builds that give one version resume each other's checkpoints" {
    build 1 0
    same "$(search --checkpoint-version one)" 1
    build 2 0
    same "$(search --checkpoint-version one)" 1
    doubted 'another build' --checkpoint-version two
    doubted 'another build'
}
