#!/usr/bin/env bats
# A resume after the input, a program or a basefile has changed.
# shellcheck disable=SC2016,SC2154

load helper
load pool
load ssh

@test "the parts of a file run again when the file has changed" {
    local words=(-k --pipepart -a data --block 2 cat)
    printf '%s\n' a b c d >data
    touch -d yesterday data
    muster run "${words[@]}"
    same "$(muster run --resume "${words[@]}")" ''
    printf '%s\n' a b x d >data
    same "$(muster run --resume "${words[@]}")" a b x d
    same "$(muster run --resume "${words[@]}")" ''
}

write_program() {
    printf '#include <stdio.h>\nint main(int n, char **v) { printf("%s %%s\\n", v[n - 1]); }\n' "$1" >tool.c
}

# refuses_new_program OPTION...
refuses_new_program() {
    local words=("$@" --source tool.c ./tool :::)
    write_program old
    muster run "${words[@]}" a
    same "$(muster run --resume "${words[@]}" a b)" 'old b'
    write_program new
    refused 'tool.c has changed.*--resume-failed' run --resume "${words[@]}" a b c
    refused 'tool.c has changed' run --resume "${words[@]}" a b c
    run -0 --separate-stderr muster run --resume-failed "${words[@]}" a b c
    same "$output" 'new c'
    mentions "$stderr" 'tool.c has changed'
    same "$(muster run --resume "${words[@]}" a b c d)" 'new d'
}

@test "--resume refuses a changed program, and --resume-failed takes it as a repair" {
    require cc
    refuses_new_program
    serve --slots 1
    refuses_new_program --pool
}

@test "--resume refuses a changed basefile, unless no task has succeeded" {
    serve --slots 1
    local words=(--pool --bf base 'grep {} base' :::)
    echo none >base
    run -1 muster run "${words[@]}" a
    echo b >base
    run -1 --separate-stderr muster run --resume "${words[@]}" a b
    same "$output" b
    echo abc >base
    refused 'base has changed' run --resume "${words[@]}" a b c
    same "$(muster run --resume-failed "${words[@]}" a b c)" abc abc
}

@test "with a job log, a block runs again when its bytes have changed" {
    local words=(-k --resume --joblog log --pipe -N1 cat)
    same "$(printf '%s\n' a b | muster run "${words[@]}")" a b
    same "$(printf '%s\n' a x c | muster run "${words[@]}")" x c
    same "$(printf '%s\n' a x c | muster run "${words[@]}")" ''
    same "$(printf '%s\n' y b c | muster run "${words[@]}")" y b
    rm log
    serve --slots 1
    same "$(printf '%s\n' a b | muster run --pool "${words[@]}")" a b
    same "$(printf '%s\n' a x c | muster run --pool "${words[@]}")" x c
}

@test "with a job log too, --resume refuses a changed program" {
    require cc
    refuses_new_program --joblog log
}

@test "--resume refuses a changed basefile that goes to other hosts" {
    start_sshd
    local words=(-S a --bf base 'cat base; : {}' :::)
    echo old >base
    muster run "${words[@]}" a
    same "$(muster run --resume "${words[@]}" a b)" old
    echo new >base
    refused 'base has changed' run --resume "${words[@]}" a b c
    same "$(muster run --resume-failed "${words[@]}" a b c)" new
}

@test "a result that one list leaves out is printed, once, when a later list has it" {
    serve --slots 1
    local task='echo {} | tee -a starts'
    muster wait "$(muster submit "$task" ::: a b c d)"
    same "$(muster run --pool --resume -k "$task" ::: b d e)" b d e
    same "$(muster run --pool --resume -k "$task" ::: b c d e f)" c f
    same "$(muster run --pool --resume -k "$task" ::: a b c d e f)" a
    same "$(muster run --pool --resume -k "$task" ::: a b c d e f)" ''
    same "$(sort starts)" a b c d e f
}
