# shellcheck shell=bash disable=SC2154,SC2016
# Perl expressions and the ways to share a stream, for bench/run.

figures+=(perl_rate shared_stream_rate)

perl_rate() {
    seq -f 'a%g' "$tasks" >list
    for _ in $(seq "$REPEATS"); do
        timed plain muster run -j2 /bin/true {} <list
        timed perl muster run -j2 /bin/true '{= s/a/b/ =}' <list
    done
    row "$tasks of /bin/true {= s/a/b/ =}" /s "$tasks * 1e6 / $(median perl)" \
        'with {}' "$tasks * 1e6 / $(median plain)" '>=' 0.9
}

# shared_stream_row MEGABYTES BARE OPTION...: BARE gives the stream to the same readers directly.
shared_stream_row() {
    local name="--pipe ${*:3}"
    rm -f ours.series theirs.series bare.series
    for _ in $(seq "$REPEATS"); do
        timed ours command time -f '%M / 1e3' -o peak muster run -j2 --pipe "${@:3}" < <(cat rows)
        timed theirs parallel -j2 --pipe "${@:3}" < <(cat rows)
        timed bare bash -c "$2" < <(cat rows)
    done
    row "$name, $1 MB" MB/s "$1 * 1e6 / $(median ours)" 'GNU parallel' "$1 * 1e6 / $(median theirs)" '>=' 3
    row "$name, $1 MB" MB/s "$1 * 1e6 / $(median ours)" "a bare $2" "$1 * 1e6 / $(median bare)"
    row "$name, peak memory" MB "$(<peak)" '' '' '<' 32
}

# GNU parallel reads keys in Perl, so those rows get a twentieth of the stream.
shared_stream_rate() {
    local keyed_mb=$(((stream_mb + 19) / 20))
    awk -v size="${stream_mb}e6" 'BEGIN { for (i = 0; i * 47 < size + 0; i++)
        printf "%07d,a line of about the length of a log\047s,\n", i / 100 }' >rows
    truncate -s "${stream_mb}MB" rows
    shared_stream_row "$stream_mb" 'wc -l' --round-robin wc -l
    shared_stream_row "$stream_mb" 'wc -l' --block-timeout 1 wc -l
    shared_stream_row "$stream_mb" 'tee >(wc -c) > >(wc -l)' --tee wc {} ::: -l -c
    truncate -s "${keyed_mb}MB" rows
    for option in --shard --bin --group-by; do
        shared_stream_row "$keyed_mb" 'wc -l' --colsep , "$option" 1 wc -l
    done
    rm rows
}
