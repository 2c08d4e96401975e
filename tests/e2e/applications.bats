#!/usr/bin/env bats
# The three example applications give the right answers.

load helper
load pool

examples=$BATS_TEST_DIRNAME/../../examples

# matrix ROWS COLUMNS FORMULA-OF-i-AND-j
matrix() {
    awk "BEGIN { for (i = 1; i <= $1; i++) for (j = 1; j <= $2; j++)
        printf \"%d%s\", $3, j < $2 ? \" \" : \"\\n\" }"
}

@test "matrix multiplication gives the product, alone and in a pool" {
    # The sum over k from 1 to 10 of (i - k)(k + j) is 10ij + 55(i - j) - 385.
    matrix 70 10 'i - j' >a.txt
    matrix 10 33 'i + j' | sed 's/$/\r/' >b.txt
    matrix 70 33 '10 * i * j + 55 * (i - j) - 385' >expected
    library=$MUSTER_BUILD/examples/matrix/matrix.so
    muster drive "$library" -- a.txt b.txt >alone
    cmp alone expected
    serve --slots 1
    worker w
    muster drive "$library" --pool --copies 2 -- a.txt b.txt >pooled
    cmp pooled expected
}

@test "matrix multiplication notices a wrong product, and shapes that do not fit" {
    cp "$MUSTER_BUILD"/examples/matrix/{matrix.so,tile.c,numbers.h} .
    sed -i 's/sum = 0/sum = i == 1 \&\& j == 2/' tile.c
    matrix 3 3 'i * j' >a.txt
    run -255 muster drive matrix.so -- a.txt a.txt
    mentions "$output" "fails Freivalds' check"
    matrix 2 3 1 >b.txt
    run -255 muster drive matrix.so -- a.txt b.txt
    mentions "$output" 'a row for each column'
}

@test "two stages recover an RSA key, alone and in a pool" {
    cp "$examples"/rsa/{job.yaml,rsa.c} .
    key=('p 52000007' 'q 87000037' 'd 2753872644555665' 'message 31415926535897')
    same "$(muster job job.yaml)" "${key[@]}"
    serve
    worker w
    same "$(muster job job.yaml --pool)" "${key[@]}"
    same "$(muster-example-rsa key 3233 17 2790 53)" 'p 53' 'q 61' 'd 2753' 'message 65'
    same "$(muster run muster-example-rsa search 3599 {} 7 ::: {1..7})" 59
}

@test "the automaton scores known rules as it should, and evolution beats chance" {
    # The rule of Gacs, Kurdyumov and Levin classifies about 81.6% of rings of 149 cells.
    score=$(muster-example-automata 005f005f005f005f005fff5f005fff5f 149)
    ((score > 780 && score < 850))
    score=$(muster-example-automata 00000000000000000000000000000000 149)
    ((score > 450 && score < 550))
    run -0 muster drive "$MUSTER_BUILD/examples/automata/automata.so" -- 21 10
    score=$(muster-example-automata "${lines[0]#rule }" 21)
    same "${lines[1]}" "correct $score of 1000"
    ((score > 620))
}
