# shellcheck shell=bash disable=SC2154
# Tasks that share a staged directory of many small files, for bench/run. RELEASED names a directory
# with the released programs, which then take turns with this build.

figures+=(staged_tree)

# 4 KB each and all different, 100 to a directory.
make_tree() {
    local n
    for ((n = 0; n * 100 < $1; n++)); do
        mkdir -p "tree/$n"
        head -c $((4000 * ($1 - n * 100 < 100 ? $1 - n * 100 : 100))) /dev/urandom |
            split -b 4000 - "tree/$n/"
    done
}

# time_staged_tree SERIES OPTION: the pool is new, so no node has any of the files.
time_staged_tree() {
    start_small_pool
    sync -f .
    timed "$1" muster run --pool "$2" tree 'test -s tree/0/aa # {}' ::: {1..20}
    stop_pool
}

staged_tree() {
    local count=$((4000 / SHRINK)) option figure
    make_tree "$count"
    for option in --transferfile --basefile; do
        for _ in $(seq "$REPEATS"); do
            time_staged_tree "ours$option" "$option"
            [[ ! ${RELEASED-} ]] || PATH=$RELEASED:$PATH time_staged_tree "released$option" "$option"
        done
        figure="20 tasks that share a directory of $count files, $option"
        if [[ ${RELEASED-} ]]; then
            row "$figure" tasks/s "20e6 / $(median "./ours$option")" \
                'the release' "20e6 / $(median "./released$option")" '>=' 3
        else
            row "$figure" tasks/s "20e6 / $(median "./ours$option")" '' ''
        fi
    done
    rm -r tree
}
