#include "host/guardian/lane_queue.h"

#include "base/alloc.h"
#include "host/clock.h"
#include "host/guardian/task_attempt.h"
#include "wire/proto.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/param.h>

static void retire(struct guardian_process *guardian, struct guardian_task *task)
{
    map_take(&guardian->active, task->order->id);
    if (map_get(&guardian->lanes, task->lane) == task)
        map_take(&guardian->lanes, task->lane);
    guardian->outside_lanes -= task->order->aside != 0;
    guardian_task_free(task);
    pthread_cond_broadcast(&guardian->progress);
}

static void activate(struct guardian_process *guardian, struct guardian_task *task)
{
    map_put(&guardian->active, task->order->id, task);
    if (!task->order->takes_lane)
        return;
    for (task->lane = 1; map_get(&guardian->lanes, task->lane);)
        task->lane++;
    map_put(&guardian->lanes, task->lane, task);
}

/* The next queued task, if there is a lane for it now. */
static struct guardian_task *take_queued(struct guardian_process *guardian)
{
    struct guardian_task *task = guardian->queued.count ? deque_at(&guardian->queued, 0) : NULL;
    if (!task || guardian->ending || guardian->paused || guardian->stops ||
        guardian->active.count - guardian->outside_lanes >= task->order->lanes)
        return NULL;
    activate(guardian, deque_pop_front(&guardian->queued));
    return task;
}

static void run_lane(struct guardian_process *guardian, struct guardian_task *task,
                     struct task_thread *task_thread)
{
    guardian->idle_task_threads--;
    for (; task; task = take_queued(guardian)) {
        pthread_mutex_unlock(&guardian->lock);
        const bool had_room = task_run(guardian, task, task_thread);
        pthread_mutex_lock(&guardian->lock);
        retire(guardian, task);
        if (!had_room) {
            guardian->refusals++;
            pthread_cond_broadcast(&guardian->work_for_task_threads);
        }
    }
    guardian->idle_task_threads++;
    buffer_free(&task_thread->variables.text);
    task_thread->variables.job_mark = 0;
    if (!task_thread->reports.frames.size)
        return;
    pthread_mutex_unlock(&guardian->lock);
    guardian_process_send_reports(guardian, &task_thread->reports);
    pthread_mutex_lock(&guardian->lock);
}

/* Threads count against the limit on processes, so idle ones leave once a start is refused.
 * A parent stays, or the reaper would inherit its child and take the exit status. */
static void *task_thread_main(void *argument)
{
    struct guardian_process *guardian = argument;
    pthread_mutex_lock(&guardian->lock);
    const uint64_t earlier_refusals = guardian->refusals;
    struct task_thread task_thread = {0};
    while (guardian->admitted.count || guardian->refusals == earlier_refusals ||
           task_thread.is_parent) {
        if (guardian->admitted.count)
            run_lane(guardian, deque_pop_front(&guardian->admitted), &task_thread);
        else
            pthread_cond_wait(&guardian->work_for_task_threads, &guardian->lock);
    }
    guardian->idle_task_threads--;
    pthread_mutex_unlock(&guardian->lock);
    alarm_close(&task_thread.alarm);
    return NULL;
}

static void hand_to_task_thread(struct guardian_process *guardian, struct guardian_task *task)
{
    if (guardian->idle_task_threads == guardian->admitted.count) {
        if (!guardian_process_start_thread(guardian, task_thread_main)) {
            guardian_process_report_unstarted(
                guardian, task, "cannot start a thread: the limit on processes is reached");
            retire(guardian, task);
            return;
        }
        guardian->idle_task_threads++;
    }
    deque_push_back(&guardian->admitted, task);
    pthread_cond_signal(&guardian->work_for_task_threads);
}

void lane_queue_release(struct guardian_process *guardian, const struct guardian_task *task)
{
    pthread_mutex_lock(&guardian->lock);
    map_take(&guardian->lanes, task->lane);
    pthread_mutex_unlock(&guardian->lock);
}

void lane_queue_admit(struct guardian_process *guardian)
{
    for (struct guardian_task *task; (task = take_queued(guardian));)
        hand_to_task_thread(guardian, task);
}

void lane_queue_add(struct guardian_process *guardian, Wire__Order *order)
{
    struct guardian_task *task = alloc_zeroed(1, sizeof *task);
    task->order = order;
    task->lease_end_ms = order->lease_end_ms;
    if (order->lanes) {
        deque_push_back(&guardian->queued, task);
    } else {
        activate(guardian, task);
        guardian->outside_lanes += order->aside != 0;
        hand_to_task_thread(guardian, task);
    }
}

void lane_queue_kill(struct guardian_process *guardian, Wire__Order *order)
{
    struct guardian_task *task = map_get(&guardian->active, order->id);
    const bool is_at_once = order->signal == SIGKILL;
    if (task && (!task->kill || is_at_once) && order->kind == WIRE__ORDER__KIND__KILL) {
        proto_free(task->kill);
        task->kill = order;
        if (is_at_once) {
            task->steps_taken = order->n_kill_steps;
            task->next_step_ms = MIN(task->next_step_ms, clock_steady_ms());
        }
        pthread_cond_signal(&guardian->work_for_reaper);
        return;
    }
    struct guardian_task *batched_call = map_get(&guardian->batched_calls, order->id);
    if (batched_call && (!batched_call->kill || order->kind == WIRE__ORDER__KIND__KILL)) {
        proto_free(batched_call->kill);
        batched_call->kill = order;
        return;
    }
    for (size_t i = 0; !task && i < guardian->queued.count; i++) {
        struct guardian_task *queued = deque_at(&guardian->queued, i);
        if (queued->order->id == order->id) {
            deque_remove(&guardian->queued, queued);
            guardian_process_report_unstarted(guardian, queued, NULL);
            guardian_task_free(queued);
            break;
        }
    }
    proto_free(order);
}
