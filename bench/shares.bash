# shellcheck shell=bash disable=SC2154
# How evenly two owners share a pool, and what many owners and a watch on memory cost, for bench/run.

figures+=(shares)

# as_owner NAME ARGUMENT...: muster, for that user, who is logged in at first.
as_owner() {
    local home=$scratch/workers/login-$1
    [[ -e $home ]] || MUSTER_HOME=$home muster login "$(muster invite --role user --name "$1")" 2>/dev/null
    MUSTER_HOME=$home muster "${@:2}"
}

start_shared_pool() {
    start_pool
    MUSTER_HOME=$scratch/workers/1 muster join "$token" --name w1 --slots "$1" --no-sandbox 2>>workers.log &
    nodes+=($!)
    await has_workers 1
}

done_by() {
    muster status --json | jq --arg owner "$1" 'map(select(.owner == $owner).done) | add'
}

# contest SLOTS TASKS COMMAND...: ann has five such jobs of a high priority, and bob one. The
# series gets bob's percentage of the tasks that were done when his job ended.
contest() {
    local job
    start_shared_pool "$1"
    muster drain w1 2>/dev/null
    for _ in 1 2 3 4 5; do seq "$2" | as_owner ann submit --priority 9 "${@:3}" >/dev/null; done
    job=$(seq "$2" | as_owner bob submit "${@:3}")
    muster drain --undo w1 2>/dev/null
    muster wait "$job" 2>/dev/null
    muster drain w1 2>/dev/null
    row "Of 6 jobs of \`${*:3}\`, the part of the owner who has one" % \
        "100 * $2 / ($2 + $(done_by ann))" '' '' '>=' 45
    stop_pool
}

shares() {
    local n owners=$((50 / SHRINK + 1))
    contest 8 $((200 / SHRINK + 8)) -N0 sleep 0.1
    contest 2 "$tasks" /bin/true

    seq "$tasks" >list
    start_shared_pool 2
    for _ in $(seq "$REPEATS"); do costs alone "$tasks" muster run --pool /bin/true <list; done
    for n in $(seq "$owners"); do as_owner "user$n" submit --need absent true ::: 1 >/dev/null 2>&1; done
    for _ in $(seq "$REPEATS"); do costs many "$tasks" muster run --pool /bin/true <list; done
    stop_pool
    row "Coordinator's CPU for a task, while $owners other owners wait" us "$(median many)" \
        'one owner' "$(median alone)"

    for _ in $(seq "$REPEATS"); do
        timed plain muster run -j2 /bin/true <list
        timed limited muster run -j2 --mem-limit 1G /bin/true <list
    done
    row "$tasks of /bin/true under --mem-limit" /s "$tasks * 1e6 / $(median limited)" \
        without "$tasks * 1e6 / $(median plain)" '>=' 0.95
}
