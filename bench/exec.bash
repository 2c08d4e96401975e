# shellcheck shell=bash disable=SC2154,SC2016
# `muster exec` and make on a pool, for bench/run. Each time includes the start of the program.

figures+=(exec_latency exec_stream make_rate)

exec_latency() {
    start_small_pool
    for _ in $(seq $((REPEATS * 20))); do
        timed exec muster exec true </dev/null
        timed start muster --version
    done
    stop_pool
    row 'muster exec true, with workers over TLS' ms "$(median exec) / 1e3" '' '' '<' 15
    row 'muster exec true, with workers over TLS' ms "$(median exec) / 1e3" \
        'muster --version' "$(median start) / 1e3"
}

exec_stream() {
    local megabytes=$((200 / SHRINK))
    start_small_pool
    for _ in $(seq "$REPEATS"); do
        timed input muster exec wc -c < <(head -c "${megabytes}MB" /dev/zero)
        timed out muster exec head -c "${megabytes}MB" /dev/zero </dev/null
    done
    stop_pool
    row "$megabytes MB through a pipe into muster exec" MB/s "$megabytes * 1e6 / $(median input)" '' ''
    row "$megabytes MB out of muster exec" MB/s "$megabytes * 1e6 / $(median out)" '' ''
}

make_rate() {
    local recipes=$((1000 / SHRINK))
    printf 'all: $(addprefix t,$(shell seq %d))\nt%%:\n\t@/bin/true\n' "$recipes" >Makefile
    start_small_pool
    for _ in $(seq "$REPEATS"); do
        timed pool make -j 8 MAKEFILES="$here/../packaging/make/muster.mk" </dev/null
        timed local make -j 2
    done
    stop_pool
    row "$recipes recipes of /bin/true, make -j 8 on 2 one-slot workers" /s \
        "$recipes * 1e6 / $(median pool)" 'local make -j 2' "$recipes * 1e6 / $(median local)"
}
