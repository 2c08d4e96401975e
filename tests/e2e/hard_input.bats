#!/usr/bin/env bats
# Awkward items, commands and lists.

load helper

@test "any item arrives as one argument, byte for byte" {
    items=("it's" 'a  b' -n '*' '$(touch X)' $'new\nline' $'\xff')
    printf '[%s]' "${items[@]}" >expected
    muster run -k "printf '[%s]'" ::: "${items[@]}" | cmp - expected
    muster run -k -q /usr/bin/printf '[%s]' ::: "${items[@]}" | cmp - expected
    printf '%s\0' "${items[@]}" | muster run -0 -j1 -X "printf '[%s]'" | cmp - expected
    [[ ! -e X ]]
}

@test "replacement happens once" {
    run -0 muster run -k echo {} '{#}' ::: 'x{}y' '{#}'
    same "$output" 'x{}y 1' '{#} 2'
}

@test "braces that name no column are left alone" {
    VAR=value run -0 --separate-stderr muster run 'echo a{3} ${VAR} {}' ::: x
    same "$output" 'a{3} value x'
}

@test "a mistyped column name in quotes gets a warning" {
    run -0 --separate-stderr muster run --header : 'echo {sample} "{smaple}"' ::: sample x
    same "$output" 'x {smaple}'
    mentions "$stderr" smaple
}

@test "{} in a quoted word is the bare item" {
    items=('a b' "it's" '$(touch X)' '"')
    for item in "${items[@]}"; do touch "$item.txt"; done
    for command in 'ls "{}.txt"' "ls '{}.txt'"; do
        run -0 muster run -k "$command" ::: "${items[@]}"
        same "$output" "${items[@]/%/.txt}"
    done
    [[ ! -e X ]]
}

@test "{} in a longer string keeps its quotes for a nested shell" {
    items=('a  b' "it's" '$(touch X)' '`touch X`' '; touch X' '"; touch X; "')
    run -0 muster run -k 'bash -c "echo {}"' ::: "${items[@]}"
    same "$output" "${items[@]}"
    [[ ! -e X ]]
}

@test "{} in a longer string is the bare item for a program that takes names" {
    items=(rate=1 'a  b' "it's" 'R&D (2)' '$(touch X)')
    muster run "mkdir 'one {}' \"two {}\"; echo >'one {}/log {#}'" ::: "${items[@]}"
    for item in "${items[@]}"; do rm "one $item/log "? && rmdir "one $item" "two $item"; done
    same "$(ls)" ''
}

@test "an item is not run by a shell that the command does not name" {
    printf '#!/bin/sh\nexec sh -c "$1"\n' >wrapper
    chmod +x wrapper
    items=(rate=1 'x touch X' '$(touch X)' "'; touch X; '" '"; touch X; "')
    for script in "'A={} printenv A'" "'A=\"{}\" printenv A'" "\"A='{}' printenv A\""; do
        run -0 muster run -k "./wrapper $script" ::: "${items[@]}"
        same "$output" "${items[@]}"
    done
    [[ ! -e X ]]
}

@test "there are exactly as many runs as items" {
    same "$(printf 'a\nb' | muster run -k echo ran)" 'ran a' 'ran b'
    same "$(muster run -k -j50 echo ran ::: a b)" 'ran a' 'ran b'
    run -0 muster run echo ran </dev/null
    same "$output" ''
}

@test "a list saved on Windows gives the same tasks as a clean one" {
    printf '\xef\xbb\xbfa\r\nb c\r\n' >list
    run -0 --separate-stderr muster run -k 'echo [{}]' :::: list
    same "$output" '[a]' '[b c]'
    printf '\xef\xbb\xbfname,note\r\n"Doe, J","said ""hi"""\r\n' >table.csv
    run -0 --separate-stderr muster run --csv --header : 'echo {name}/{note}' :::: table.csv
    same "$output" 'Doe, J/said "hi"'
}

@test "-0, -d and --pipe leave bytes untouched" {
    printf '\xef\xbb\xbfa\r\nb\r' | tee expected >list
    muster run -0 printf %s <list | cmp - expected
    muster run -d , printf %s <list | cmp - expected
    muster run -k --pipe cat <list | cmp - expected
}

@test "an item of 200 kB runs or fails alone, naming the limit" {
    printf 'a\n%0200000d\nb\n' 0 >list
    run --separate-stderr muster run -k '/bin/echo {} | wc -c' :::: list
    if ((status == 0)); then
        same "$output" 2 200001 2
    else
        ((status == 1))
        same "$output" 2 2
        mentions "$stderr" 'limit|too long'
    fi
}

@test "100,000 items with -X are split to fit" {
    seq 100000 | muster run -k -X /bin/echo >batches
    tr ' ' '\n' <batches | cmp - <(seq 100000)
}

@test "the first task starts while the input is still open" {
    { echo first && eventually test -e first && echo second; } | muster run touch
    [[ -e second ]]
}

@test "endless input is read only a bounded way ahead" {
    run -1 muster run -j2 --halt now,fail=1 'test {} != 1000' < <(seq inf 3>&- | tee taken 3>&-)
    (($(wc -c <taken) < 4000000))
}

@test "a task cannot eat the list" {
    { echo a && eventually test -e a && seq 3; } | muster run -k -j1 'touch {}; cat; echo {}' >out
    same "$(<out)" a 1 2 3
}

@test "a task that reads the terminal does not stall in silence" {
    require script
    run -1 on_terminal "muster run 'read -r answer </dev/tty && echo {}' ::: a"
    mentions "$output" 'tty|terminal'
}

@test "a product of ten million starts at once, in flat memory" {
    require /usr/bin/time
    seq 1000 >left
    seq 10000 >right
    run -1 --separate-stderr muster_in_flat_memory run -j1 --halt now,fail=1 \
        'echo {1} {2}; test {2} != 3' :::: left right
    same "$output" '1 1' '1 2' '1 3'
}
