# shellcheck shell=bash disable=SC2154
# Empty Python calls on two processes, for bench/run. RAY names a prefix with conda-forge's ray-core.

figures+=(python_rate)

# python_calls SYSTEM FIGURE COUNT: adds the calls a second to the series SYSTEM-FIGURE.
python_calls() {
    local python=(env "PYTHONPATH=$build/python" /usr/bin/python3) count=$((($3 + SHRINK - 1) / SHRINK)) us
    # Ray probes outside addresses, so it has a network with loopback alone.
    # shellcheck disable=SC2016
    [[ $1 != ray ]] || python=(env RAY_USAGE_STATS_ENABLED=0 unshare -rnm sh -c
        'ip link set lo up && mount -t sysfs sysfs /sys && exec "$@"' - "$RAY/bin/python")
    us=$("${python[@]}" "$here/python_calls.py" "$1" "$2" "$count")
    echo $((count * 1000000000 / us)) >>"$1-$2.series"
}

# python_row TEXT FIGURE RIVAL [OPERATOR TARGET]
python_row() {
    local -A names=([standard]=ProcessPoolExecutor [ray]=Ray [dask]=Dask)
    [[ ! -e $3-$2.series ]] ||
        row "Python: $1" /s "$(median "muster-$2") / 1e3" "${names[$3]}" "$(median "$3-$2") / 1e3" "${@:4}"
}

# The slower systems get fewer calls, so that each runs for about a second.
python_rate() {
    local dask_calls=$((1000 / SHRINK))
    for _ in $(seq "$REPEATS"); do
        python_calls muster submit 50000
        python_calls standard submit 10000
        python_calls muster map 1000000
        python_calls standard map 10000
        python_calls muster single 2000
        python_calls standard single 2000
        python_calls muster chain 3000
        python_calls muster start 1
        echo $((dask_calls * 1000000000 / $(/usr/bin/python3 "$here/dask_calls.py" "$dask_calls"))) >>dask-submit.series
        [[ ${RAY-} ]] || continue
        python_calls ray submit 2000
        python_calls ray single 700
        python_calls ray chain 700
        python_calls ray start 1
    done
    python_row 'submit, then collect' submit standard '>=' 3
    python_row 'submit, then collect' submit ray
    python_row 'submit, then collect' submit dask
    python_row 'map with default settings' map standard '>=' 30
    python_row 'one call at a time' single standard
    python_row 'one call at a time' single ray '>' 1
    python_row 'a chain of dependent calls' chain ray '>=' 2
    [[ ${RAY-} ]] || row 'Python: a chain of dependent calls' /s "$(median muster-chain) / 1e3" '' ''
    row 'Python: from import to the first result' ms "1e6 / $(median muster-start)" '' '' '<=' 200
    [[ ! ${RAY-} ]] ||
        row 'Python: from import to the first result' ms "1e6 / $(median muster-start)" Ray "1e6 / $(median ray-start)"
}
