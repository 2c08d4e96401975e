#!/usr/bin/env bats
# The library's searches, on threads alone.
# shellcheck disable=SC2154

load helper
load search

@test "UTS is exact on each shape of tree" {
    # Between them they use every rule of the larger trees, which the benchmark counts.
    same "$(bounded muster-example-uts T2 --slots 3)" 'nodes 4117769'
    same "$(bounded muster-example-uts T4 --slots 2 --balance sb)" 'nodes 4132453'
}

@test "every policy counts a binomial tree as plain recursion does" {
    expected=$(bounded muster-example-uts --binomial 500,0.124,8 --seed 42 --serial)
    ((${expected#nodes } > 10000))
    for policy in "${policies[@]}"; do
        same "$(bounded muster-example-uts --binomial 500,0.124,8 --seed 42 --slots 5 \
            --balance "$policy")" "$expected"
    done
}

@test "every policy brings work to every thread" {
    for policy in "${policies[@]}"; do
        rm -f go met
        SLOW=$PWD start searcher 20000 --slots 6 --balance "$policy" >out
        eventually met 6 2
        touch go
        finish
        same "$(<out)" "$(complete_to 20000)"
    done
}

@test "queens, which is also the program in the docs" {
    root=$BATS_TEST_DIRNAME/../..
    awk '/^```/ { shown = /c$/; next } shown' "$root/docs/guides/library.md" | cmp - "$root/examples/queens.c"
    same "$(bounded muster-example-queens 10)" 'solutions 724'
    same "$(bounded muster-example-queens --slots=3 3)" 'solutions 0'
}

@test "the examples answer --help, and refuse a mistake" {
    for name in queens salesman submit uts; do
        bounded "muster-example-$name" --help >usage
        mentions "$(<usage)" "^Usage: .*muster-example-$name"
        run -2 bounded "muster-example-$name"
    done
}

@test "a search with nothing to add gives the identity, and a search can be repeated" {
    same "$(bounded searcher 0)" 'complete 0 0 -1'
    same "$(ROUNDS=2 bounded searcher 50)" "$(complete_to 50)" "$(complete_to 100)"
}

@test "subtasks that run within each other keep to the stack, and can be stopped" {
    same "$(NEST=1 bounded searcher 300000 --slots 2)" "$(complete_to 300000)"
    NEST=1 STOP_AT=5000 run -0 bounded searcher 1000000000000000 --slots 2
    mentions "$output" '^stopped '
}

@test "a stop ends an endless search, and its subtask is in the total" {
    STOP_AT=5000 run -0 --separate-stderr bounded searcher 1000000000000000 --slots 4
    mentions "$output" '^stopped [0-9]+ [0-9]+ 9223372036854775807$'
}

@test "a search that meets its time limit resumes with other threads and another policy" {
    : >met
    SLOW=$PWD run -0 bounded searcher 20000 --slots 3 --time-limit 100ms --checkpoint saved
    mentions "$output" 'suspended at its time limit; run it again to resume from saved'
    mentions "$output" "^suspended $(wc -l <met) "
    touch go
    same "$(SLOW=$PWD bounded searcher 20000 --slots 2 --balance grr --checkpoint saved)" \
        "$(complete_to 20000)"
    # The finished checkpoint is the answer, and nothing runs.
    rm go met
    same "$(SLOW=$PWD bounded searcher 20000 --checkpoint saved)" "$(complete_to 20000)"
    [[ ! -e met ]]
}

@test "TERM suspends a search that has a checkpoint, and kill -9 loses only the last moments" {
    export SLOW=$PWD
    start searcher 20000 --slots 3 --checkpoint saved >out 2>err
    eventually met 3 2
    stop TERM
    mentions "$(<out)" "^suspended $(wc -l <met) "
    mentions "$(<err)" 'by a signal'

    cp saved before
    start searcher 20000 --slots 4 --checkpoint saved --checkpoint-every 10ms
    eventually bash -c '! cmp -s saved before'
    stop KILL
    touch go
    same "$(bounded searcher 20000 --checkpoint saved)" "$(complete_to 20000)"
}

@test "each of a program's searches has its own checkpoint" {
    for _ in 1 2; do
        same "$(ROUNDS=2 bounded searcher 5 --checkpoint saved)" "$(complete_to 5)" "$(complete_to 10)"
    done
    [[ -s saved.2 ]]
}

@test "a file that is not this search's checkpoint is refused and kept" {
    checkpoint_refused() {
        cp "$1" before
        run -1 bounded searcher "${3-10}" --checkpoint "$1"
        mentions "$output" "$2"
        cmp "$1" before
    }
    bounded searcher 10 --checkpoint saved
    checkpoint_refused saved 'another search' 11
    STOP_AT=3 checkpoint_refused saved 'another search'
    echo precious >notes
    checkpoint_refused notes 'not a checkpoint'
    head -c -1 saved >short
    checkpoint_refused short damaged
    head -c 22 saved >shorter
    checkpoint_refused shorter damaged
    sed '1s/ 2$/ 3/' saved >newer
    checkpoint_refused newer 'another version'
    run -1 bounded searcher 10 --checkpoint missing/saved
    mentions "$output" 'cannot write the checkpoint missing/saved'
}

@test "a mistaken option is named" {
    for mistake in '--balance best' '--slots 0' '--slots=x' '--time-limit soon' --pool=1 --checkpoint; do
        read -ra words <<<"$mistake"
        run -1 bounded muster-example-queens 4 "${words[@]}"
        mentions "$output" "^${words[0]%=*}"
    done
    run -1 bounded muster-example-queens 4 --pool
    mentions "$output" 'this home has no pool'
    run -2 bounded muster-example-uts --binomial 10,2,3
    mentions "$output" 'its value is wrong'
}

@test "a subtask that spawns more than fits fails the search" {
    FLAT=1 run -1 bounded searcher 9000000
    mentions "$output" 'more than 128 MiB of subtasks'
}

@test "the installed library exports only its own names, and builds with pkg-config and CMake" {
    # A program built without the sanitizers cannot link the libraries that were built with them.
    flags=()
    if [[ ${MUSTER_SANITIZE-} == 1 ]]; then flags=('-fsanitize=address,undefined'); fi
    cmake --install "$MUSTER_BUILD" --prefix "$PWD/prefix" --component library
    lib=$(dirname "$(find "$PWD/prefix" -name libmuster.a)")
    for names in "$(nm -Dj --defined-only "$lib/libmuster.so")" \
        "$(nm -gj --defined-only "$lib/libmuster.a")"; do
        mentions "$names" '^muster_spawn$'
        same "$(grep -v '^muster_' <<<"$names")" ''
    done

    cp "$BATS_TEST_DIRNAME/../../examples/queens.c" .
    read -ra words < <(PKG_CONFIG_PATH=$lib/pkgconfig pkg-config --cflags --libs muster)
    cc "${flags[@]}" queens.c "${words[@]}" -o queens
    same "$(bounded ./queens 6)" 'solutions 4'
    if [[ -e $MUSTER_BUILD/bin/muster-static ]]; then
        read -ra words < <(PKG_CONFIG_PATH=$lib/pkgconfig pkg-config --static --cflags --libs muster)
        cc -static queens.c "${words[@]}" -o queens
        same "$(bounded ./queens 6)" 'solutions 4'
    fi

    cat >CMakeLists.txt <<'END'
cmake_minimum_required(VERSION 3.18)
project(user C)
find_package(muster 0.1 REQUIRED)
foreach(kind muster static)
  add_executable(queens-${kind} queens.c)
  target_link_libraries(queens-${kind} muster::${kind})
endforeach()
END
    cmake -B build -DCMAKE_PREFIX_PATH="$PWD/prefix" -DCMAKE_C_FLAGS="${flags[*]}"
    cmake --build build
    same "$(bounded build/queens-muster 6)" 'solutions 4'
    rm "$lib"/libmuster.so*
    same "$(bounded build/queens-static 6)" 'solutions 4'
}
