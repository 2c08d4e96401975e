/* Keeps a task that holds a lock from outliving its lease. The node renews the lease, but may be
 * stopped or stuck when that runs out, so the guardian has the deadline too. */
#include "host/clock.h"
#include "host/guardian/guardian_task.h"
#include "wire/proto.h"

#include <signal.h>

bool guardian_task_lease_is_over(const struct guardian_task *guardian_task)
{
    return guardian_task->lease_end_ms && clock_boot_ms() >= guardian_task->lease_end_ms;
}

bool guardian_task_lease_enforce(struct guardian_tasks *guardian_tasks)
{
    bool running = false;
    size_t cursor = 0;
    for (struct guardian_task *guardian_task;
         (guardian_task = map_next(&guardian_tasks->active, &cursor));) {
        if (guardian_task->pid && guardian_task_lease_is_over(guardian_task)) {
            guardian_task->lease_end_ms = 0;
            guardian_task_terminate(guardian_tasks, guardian_task);
        }
        running =
            running || (guardian_task->lease_end_ms && guardian_task->lease_end_ms != UINT64_MAX);
    }
    return running;
}

void guardian_task_lease_renew(struct guardian_tasks *guardian_tasks, const Wire__Order *order)
{
    struct guardian_task *guardian_task = map_get(&guardian_tasks->active, order->id);
    if (guardian_task && guardian_task->lease_end_ms)
        guardian_task->lease_end_ms = order->lease_end_ms;
}

static struct guardian_task *next_holder(const struct guardian_tasks *guardian_tasks,
                                         size_t *cursor)
{
    struct guardian_task *guardian_task;
    while ((guardian_task = map_next(&guardian_tasks->active, cursor)) &&
           !guardian_task->order->lease_end_ms) {
    }
    return guardian_task;
}

void guardian_task_lease_expire_all(struct guardian_tasks *guardian_tasks)
{
    size_t cursor = 0;
    for (struct guardian_task *guardian_task;
         (guardian_task = next_holder(guardian_tasks, &cursor));)
        guardian_task->lease_end_ms = 1;
    pthread_cond_signal(&guardian_tasks->work_for_reaper);
    while (next_holder(guardian_tasks, &(size_t){0}))
        pthread_cond_wait(&guardian_tasks->progress, &guardian_tasks->lock);
    proto_pack_frame(&(Wire__Report)WIRE__REPORT__INIT, &guardian_tasks->unstarted.frames);
}

/* They get no grace, since others wait for their locks. */
void guardian_task_lease_kill_holders(struct guardian_tasks *guardian_tasks)
{
    size_t cursor = 0;
    for (const struct guardian_task *guardian_task;
         (guardian_task = next_holder(guardian_tasks, &cursor));)
        if (guardian_task->pid)
            kill(-guardian_task->pid, SIGKILL);
}
