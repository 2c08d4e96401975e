# shellcheck shell=bash disable=SC2154
# /bin/true under the options that go down with the queue, beside a bare loop, for bench/run.

figures+=(rule_rate)

rule_rate() {
    local rate="$tasks * 1e6 /" i words
    local rules=('/bin/true' '--retries 2 /bin/true' '--timeout 60 /bin/true' '--halt now,fail=1 /bin/true'
        '/bin/true {%}' '--cpus 1 --mem 10M /bin/true')
    seq "$tasks" >list
    start_small_pool
    for _ in $(seq "$REPEATS"); do
        for i in "${!rules[@]}"; do
            read -ra words <<<"${rules[i]}"
            timed "bare-$i" spawn_loop 2 "$tasks" /bin/true 1
            timed "local-$i" muster run -j2 "${words[@]}" <list
            timed "pool-$i" muster run --pool "${words[@]}" <list
        done
    done
    stop_pool
    for i in "${!rules[@]}"; do
        row "$tasks of ${rules[i]}, 2 slots" /s "$rate $(median "local-$i")" \
            'posix_spawn loop' "$rate $(median "bare-$i")" '>=' 0.95
        row "$tasks of ${rules[i]}, pool of 2 one-slot workers" /s "$rate $(median "pool-$i")" \
            'posix_spawn loop' "$rate $(median "bare-$i")" '>=' 0.9
    done
}
