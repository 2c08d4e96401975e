/* Checks that the tasks of a graph start, and are recorded, only behind their predecessors, that
 * they have read those results of theirs which the ledger has, and that reuse is sound. */
#include "sim/cluster/run.h"
#include "sim/cluster/user_flow.h"
#include "wire/result.h"

#include <inttypes.h>
#include <string.h>

void audit_graph_start(const struct run *run)
{
    const struct sim_task *sim_task = run->sim_task;
    for (size_t i = 0; i < sim_task->after_count; i++)
        audit_demand(run->computer->sim, run->user->sim_tasks[sim_task->after[i] - 1].succeeded,
                     "graph: task %" PRIu64 ".%" PRIu64 " starts before task %" PRIu64
                     " has succeeded",
                     run->user->job, sim_task->id, sim_task->after[i]);
}

void audit_graph_commit(const struct user *user, const struct sim_task *sim_task, bool blocked)
{
    size_t counts[COUNT_OF(user->record.counts)] = {0};
    for (size_t i = 0; i < sim_task->after_count; i++)
        counts[user->sim_tasks[sim_task->after[i] - 1].state]++;
    audit_demand(user->computer.sim, !blocked || counts[LEDGER_FAILED],
                 "graph: task %" PRIu64 ".%" PRIu64 " is blocked, though none before it has failed",
                 user->job, sim_task->id);
    audit_demand(user->computer.sim, blocked || counts[LEDGER_DONE] == sim_task->after_count,
                 "graph: task %" PRIu64 ".%" PRIu64 " has a result before its predecessors",
                 user->job, sim_task->id);
}

static void check_reused(const struct user *user, const struct sim_task *sim_task,
                         const Wire__Result *result)
{
    struct sim *sim = user->computer.sim;
    const uint64_t value = user_flow_value_of(result->out);
    const struct run *run = value ? deque_at(&sim->runs, value - 1) : NULL;
    audit_demand(sim,
                 sim_task->flow.terms == WIRE__FLOW__REUSE__ALLOWED && run &&
                     run->sim_task->done_run == run,
                 "reuse: task %" PRIu64 ".%" PRIu64 " must run, or gets what was never accepted",
                 user->job, sim_task->id);
    audit_demand(sim,
                 !run || (run->sim_task->flow.recipe == sim_task->flow.recipe &&
                          run->values == user_flow_values_due(user, sim_task) &&
                          strcmp(run->user->spec.owner, user->spec.owner) == 0),
                 "reuse: task %" PRIu64 ".%" PRIu64 " gets the result of other work, or another's",
                 user->job, sim_task->id);
}

void audit_graph_result(const struct user *user, struct sim_task *sim_task, const struct run *run,
                        const Wire__Result *result)
{
    if (!user->spec.keeps_results || result_failed(result))
        return;
    sim_task->value = user_flow_value_of(result->out);
    if (run)
        audit_demand(user->computer.sim, run->values == user_flow_values_due(user, sim_task),
                     "flow: task %" PRIu64 ".%" PRIu64 " has read results that were not accepted",
                     user->job, sim_task->id);
    else if (sim_task->flow.terms != WIRE__FLOW__REUSE__CURRENT)
        check_reused(user, sim_task, result);
}
