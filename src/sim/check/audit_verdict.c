/* Checks that --retries and --halt act before the next task starts, on a node with one slot. That
 * is promised only while nothing else goes wrong. */
#include "sim/cluster/run.h"
#include "sim/cluster/user_tasks.h"
#include "wire/ending.h"
#include "wire/quorum.h"

#include <inttypes.h>

static uint64_t key_of(const struct run *run)
{
    return run->user->spec.token << 32 | run->computer->node;
}

static bool is_only_worker(const struct computer *computer)
{
    const struct sim *sim = computer->sim;
    return sim->nodes.count == 2 && !sim->hub->slots;
}

/* Until then the hub may hold a failure back, to learn from other workers who is to blame. */
static bool has_proven_itself(const struct run *failed)
{
    const struct deque *runs = &failed->computer->sim->runs;
    for (size_t i = 0; i < runs->count; i++) {
        const struct run *run = deque_at(runs, i);
        if (run->computer == failed->computer && run->user == failed->user &&
            run->sim_task->done_run == run)
            return true;
    }
    return false;
}

void audit_verdict_await(struct run *failed)
{
    struct computer *computer = failed->computer;
    const Wire__Job *spec = &failed->user->spec;
    if (computer->slots == 1 && !computer->sim->large && !computer->sim->audit.faults &&
        !spec->balance && !spec->together && !quorum_duplicates(spec) &&
        (user_tasks_tries(failed->user, failed->sim_task) > 1 || ending_may_halt(spec->halt)) &&
        (is_only_worker(computer) || has_proven_itself(failed)))
        map_put(&computer->sim->audit.unjudged, key_of(failed), failed);
}

void audit_verdict_reach(const struct run *run, const Wire__Piece *piece)
{
    struct map *unjudged = &run->computer->sim->audit.unjudged;
    /* Tasks with files of their own start as those arrive. */
    const bool retries_here = piece->superseded && is_only_worker(run->computer) &&
                              !run->user->own_kinds && !run->user->sends_files;
    if (map_get(unjudged, key_of(run)) == run && !piece->halts && !retries_here)
        map_take(unjudged, key_of(run));
}

void audit_verdict_start(const struct run *run)
{
    struct sim *sim = run->computer->sim;
    const struct run *failed = map_take(&sim->audit.unjudged, key_of(run));
    audit_demand(sim,
                 !failed || run->sim_task->id <= failed->sim_task->id || sim->audit.faults ||
                     sim->audit.steers,
                 "verdict: task %" PRIu64 ".%" PRIu64 " starts before the failure of task %" PRIu64
                 " has had its effect",
                 run->user->job, run->sim_task->id, failed->sim_task->id);
}
