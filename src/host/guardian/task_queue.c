/* From an order to a thread that keeps it. Short tasks are sent ahead and wait here for a lane,
 * so that a slot goes from one to the next without a word to the node. */
#include "base/alloc.h"
#include "host/guardian/guardian_task.h"
#include "wire/proto.h"

#include <stdlib.h>

void guardian_task_free(struct guardian_task *guardian_task)
{
    proto_free(guardian_task->order);
    proto_free(guardian_task->kill);
    free(guardian_task);
}

static void retire(struct guardian_tasks *guardian_tasks, struct guardian_task *guardian_task)
{
    map_take(&guardian_tasks->active, guardian_task->order->id);
    map_take(&guardian_tasks->lanes, guardian_task->lane);
    guardian_tasks->asides -= guardian_task->order->aside != 0;
    guardian_task_free(guardian_task);
    pthread_cond_broadcast(&guardian_tasks->progress);
}

/* The next queued guardian task, if it has a lane now. */
static struct guardian_task *take_queued(struct guardian_tasks *guardian_tasks)
{
    struct guardian_task *guardian_task =
        guardian_tasks->queued.count ? deque_at(&guardian_tasks->queued, 0) : NULL;
    if (!guardian_task || guardian_tasks->ending || guardian_tasks->paused ||
        guardian_tasks->active.count - guardian_tasks->asides >= guardian_task->order->lanes)
        return NULL;
    deque_pop_front(&guardian_tasks->queued);
    for (guardian_task->lane = 1; map_get(&guardian_tasks->lanes, guardian_task->lane);)
        guardian_task->lane++;
    map_put(&guardian_tasks->lanes, guardian_task->lane, guardian_task);
    map_put(&guardian_tasks->active, guardian_task->order->id, guardian_task);
    return guardian_task;
}

static void run_lane(struct guardian_tasks *guardian_tasks, struct guardian_task *guardian_task,
                     struct task_thread *task_thread)
{
    guardian_tasks->idle_task_threads--;
    for (; guardian_task; guardian_task = take_queued(guardian_tasks)) {
        pthread_mutex_unlock(&guardian_tasks->lock);
        const bool had_room = guardian_task_run(guardian_tasks, guardian_task, task_thread);
        pthread_mutex_lock(&guardian_tasks->lock);
        retire(guardian_tasks, guardian_task);
        if (!had_room) {
            guardian_tasks->refusals++;
            pthread_cond_broadcast(&guardian_tasks->work_for_task_threads);
        }
    }
    guardian_tasks->idle_task_threads++;
    if (!task_thread->mail.frames.size)
        return;
    pthread_mutex_unlock(&guardian_tasks->lock);
    guardian_task_send_mail(guardian_tasks, &task_thread->mail);
    pthread_mutex_lock(&guardian_tasks->lock);
}

/* Threads count against the limit on processes, so idle ones leave once a start is refused.
 * A parent stays, or the reaper would inherit its child and take the exit status. */
static void *keep(void *argument)
{
    struct guardian_tasks *guardian_tasks = argument;
    pthread_mutex_lock(&guardian_tasks->lock);
    const uint64_t earlier_refusals = guardian_tasks->refusals;
    struct task_thread task_thread = {0};
    while (guardian_tasks->admitted.count || guardian_tasks->refusals == earlier_refusals ||
           task_thread.has_called) {
        if (guardian_tasks->admitted.count)
            run_lane(guardian_tasks, deque_pop_front(&guardian_tasks->admitted), &task_thread);
        else
            pthread_cond_wait(&guardian_tasks->work_for_task_threads, &guardian_tasks->lock);
    }
    guardian_tasks->idle_task_threads--;
    pthread_mutex_unlock(&guardian_tasks->lock);
    alarm_close(&task_thread.alarm);
    return NULL;
}

static void hand_to_task_thread(struct guardian_tasks *guardian_tasks,
                                struct guardian_task *guardian_task)
{
    if (guardian_tasks->idle_task_threads == guardian_tasks->admitted.count) {
        if (!guardian_task_start_thread(guardian_tasks, keep)) {
            guardian_task_report_unstarted(
                guardian_tasks, guardian_task,
                "cannot start a thread: the limit on processes is reached");
            retire(guardian_tasks, guardian_task);
            return;
        }
        guardian_tasks->idle_task_threads++;
    }
    deque_push_back(&guardian_tasks->admitted, guardian_task);
    pthread_cond_signal(&guardian_tasks->work_for_task_threads);
}

void guardian_task_admit(struct guardian_tasks *guardian_tasks)
{
    for (struct guardian_task *guardian_task; (guardian_task = take_queued(guardian_tasks));)
        hand_to_task_thread(guardian_tasks, guardian_task);
}

void guardian_task_accept(struct guardian_tasks *guardian_tasks, Wire__Order *order)
{
    struct guardian_task *guardian_task = alloc_zeroed(1, sizeof *guardian_task);
    guardian_task->order = order;
    guardian_task->lease_end_ms = order->lease_end_ms;
    if (order->lanes) {
        deque_push_back(&guardian_tasks->queued, guardian_task);
    } else {
        map_put(&guardian_tasks->active, order->id, guardian_task);
        guardian_tasks->asides += order->aside != 0;
        hand_to_task_thread(guardian_tasks, guardian_task);
    }
}

void guardian_task_doom(struct guardian_tasks *guardian_tasks, Wire__Order *order)
{
    struct guardian_task *guardian_task = map_get(&guardian_tasks->active, order->id);
    if (guardian_task && !guardian_task->kill && order->kind == WIRE__ORDER__KIND__KILL) {
        guardian_task->kill = order;
        pthread_cond_signal(&guardian_tasks->work_for_reaper);
        return;
    }
    struct guardian_task *batched_call = map_get(&guardian_tasks->batched_calls, order->id);
    if (batched_call && (!batched_call->kill || order->kind == WIRE__ORDER__KIND__KILL)) {
        proto_free(batched_call->kill);
        batched_call->kill = order;
        return;
    }
    for (size_t i = 0; !guardian_task && i < guardian_tasks->queued.count; i++) {
        struct guardian_task *queued = deque_at(&guardian_tasks->queued, i);
        if (queued->order->id == order->id) {
            deque_remove(&guardian_tasks->queued, queued);
            guardian_task_report_unstarted(guardian_tasks, queued, NULL);
            guardian_task_free(queued);
            break;
        }
    }
    proto_free(order);
}
