/* Checks that the tasks of a graph start, and are recorded, only behind their predecessors. */
#include "sim/cluster/run.h"

#include <inttypes.h>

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
