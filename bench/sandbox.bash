# shellcheck shell=bash disable=SC2154
# The figures of the sandbox, for bench/run: the same jobs on a worker with --sandbox, and on one
# without. A resource of each worker sends a job to it.

figures+=(sandbox_rate)

start_lender() {
    MUSTER_HOME=$scratch/workers/$1 muster join "$token" --name "$1" --slots 2 --have "$1=2" "${@:2}" \
        2>>workers.log &
    nodes+=($!)
}

sandbox_rate() {
    local kind rate="$tasks * 1e6 /" staged=$((tasks / 4))
    seq "$tasks" >list
    echo base >basefile
    start_pool
    start_lender plain
    start_lender confined --sandbox
    await has_workers 2
    for _ in $(seq "$REPEATS"); do
        for kind in plain confined; do
            timed "$kind" muster run --pool --need "$kind=1" /bin/true <list
            timed "${kind}_staged" muster run --pool --need "$kind=1" --basefile basefile /bin/true \
                < <(seq "$staged")
            timed "${kind}_one" muster run --pool --need "$kind=1" /bin/true ::: 1
        done
    done
    stop_pool
    row "$tasks of /bin/true, confined, 2 slots" /s "$rate $(median confined)" \
        unconfined "$rate $(median plain)" '>=' 0.5
    row "$staged of /bin/true with a staged file, confined" /s "$staged * 1e6 / $(median confined_staged)" \
        unconfined "$staged * 1e6 / $(median plain_staged)"
    row 'One confined task, start to exit' ms "$(median confined_one) / 1e3" \
        unconfined "$(median plain_one) / 1e3"
}
