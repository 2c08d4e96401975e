#include "host/guardian/task_lease.h"

#include "host/clock.h"
#include "host/guardian/task_reap.h"
#include "wire/proto.h"

#include <signal.h>

bool task_lease_is_over(const struct guardian_task *task)
{
    return task->lease_end_ms && clock_boot_ms() >= task->lease_end_ms;
}

bool task_lease_enforce(struct guardian_process *guardian)
{
    bool running = false;
    size_t cursor = 0;
    for (struct guardian_task *task; (task = map_next(&guardian->active, &cursor));) {
        if (task->pid && task_lease_is_over(task)) {
            task->lease_end_ms = 0;
            task_reap_terminate(guardian, task);
        }
        running = running || (task->lease_end_ms && task->lease_end_ms != UINT64_MAX);
    }
    return running;
}

void task_lease_renew(struct guardian_process *guardian, const Wire__Order *order)
{
    struct guardian_task *task = map_get(&guardian->active, order->id);
    if (task && task->lease_end_ms)
        task->lease_end_ms = order->lease_end_ms;
}

static struct guardian_task *next_holder(const struct guardian_process *guardian, size_t *cursor)
{
    struct guardian_task *task;
    while ((task = map_next(&guardian->active, cursor)) && !task->order->lease_end_ms) {
    }
    return task;
}

void task_lease_expire_all(struct guardian_process *guardian)
{
    size_t cursor = 0;
    for (struct guardian_task *task; (task = next_holder(guardian, &cursor));)
        task->lease_end_ms = 1;
    pthread_cond_signal(&guardian->work_for_reaper);
    while (next_holder(guardian, &(size_t){0}))
        pthread_cond_wait(&guardian->progress, &guardian->lock);
    proto_pack_frame(&(Wire__Report)WIRE__REPORT__INIT, &guardian->answers.frames);
}

/* They get no grace, since others wait for their locks. */
void task_lease_kill_holders(struct guardian_process *guardian)
{
    size_t cursor = 0;
    for (const struct guardian_task *task; (task = next_holder(guardian, &cursor));)
        if (task->pid)
            kill(-task->pid, SIGKILL);
}
