#!/usr/bin/env bats
# A resume after the input, a program or a basefile has changed.
# shellcheck disable=SC2016,SC2154

load helper
load pool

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
