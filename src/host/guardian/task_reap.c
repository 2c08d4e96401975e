/* Killing and pausing. One thread does it for every task, so that one scan of /proc serves them
 * all. */
#include "base/alloc.h"
#include "host/clock.h"
#include "host/guardian/function_process.h"
#include "host/guardian/guardian_task.h"
#include "host/guardian/spawn.h"
#include "wire/proto.h"

#include <signal.h>
#include <string.h>
#include <sys/param.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    KILLING_TICK_MS = 10,
    WAITING_TICK_MS = 100,
    IDLE_TICK_MS = 2000,
    GIVE_UP_MS = 5000,
    MAX_SWEEPS = 8,
    TERMINATE_GRACE_MS = 200,
    /* What the last tasks of a job left behind may be about to finish. */
    LEFTOVER_GRACE_MS = 1000,
};

/* Orphans become children of this thread alone, so the other threads' tasks are not touched. */
static void reap_orphans(void)
{
    while (waitpid(-1, NULL, WNOHANG | __WNOTHREAD) > 0) {
    }
}

static void mark_roots(struct process_table *table, const struct guardian_task *guardian_task)
{
    char marker[64];
    guardian_task_marker(guardian_task->marker, marker, sizeof marker);
    const pid_t guardian = getpid();
    for (size_t i = 0; i < table->count; i++) {
        struct process *process = &table->items[i];
        const struct process *seen = process_table_find(&guardian_task->seen, process->pid);
        /* Other tasks lead a group of this session, and need no asking. */
        const bool suspect = process->parent == guardian && !process->mark &&
                             (process->group != process->pid || getsid(process->pid) != getsid(0));
        if ((seen && seen->start_ticks == process->start_ticks) ||
            (guardian_task->pid
                 ? process->pid == guardian_task->pid || process->group == guardian_task->pid ||
                       (suspect && process_has_variable(process->pid, marker))
                 : process->parent == guardian &&
                       spawn_has_job_mark(process->pid, guardian_task->order->job_mark)))
            process->mark = guardian_task->order->id;
    }
}

static void remember_survivors(struct guardian_task *guardian_task,
                               const struct process_table *table)
{
    struct process_table *seen = &guardian_task->seen;
    seen->count = 0;
    for (size_t i = 0; i < table->count; i++) {
        if (table->items[i].mark != guardian_task->order->id || table->items[i].zombie)
            continue;
        seen->items = alloc_resize(seen->items, seen->count + 1, sizeof *seen->items);
        seen->items[seen->count++] = table->items[i];
    }
}

static void signal_survivors(const struct guardian_task *guardian_task, int signal)
{
    if (guardian_task->pid)
        kill(-guardian_task->pid, signal);
    for (size_t i = 0; i < guardian_task->seen.count; i++)
        if (!guardian_task->pid || guardian_task->seen.items[i].group != guardian_task->pid)
            kill(guardian_task->seen.items[i].pid, signal);
}

static void take_step(struct guardian_task *guardian_task, uint64_t now_ms)
{
    if (now_ms < guardian_task->next_step_ms)
        return;
    if (guardian_task->steps_taken < guardian_task->kill->n_kill_steps) {
        const Wire__KillStep *step = guardian_task->kill->kill_steps[guardian_task->steps_taken++];
        signal_survivors(guardian_task, (int)step->signal);
        signal_survivors(guardian_task, SIGCONT);
        guardian_task->next_step_ms = now_ms + step->wait_ms;
        return;
    }
    signal_survivors(guardian_task, SIGKILL);
    if (!guardian_task->next_step_ms)
        guardian_task->next_step_ms = now_ms;
    /* What runs as another user, or sleeps in the kernel, may never die. */
    guardian_task->cleared = now_ms - guardian_task->next_step_ms > GIVE_UP_MS;
}

void guardian_task_terminate(struct guardian_tasks *guardian_tasks,
                             struct guardian_task *guardian_task)
{
    Wire__KillStep step = WIRE__KILL_STEP__INIT;
    step.signal = SIGTERM;
    step.wait_ms = TERMINATE_GRACE_MS;
    Wire__Order order = WIRE__ORDER__INIT;
    order.kind = WIRE__ORDER__KIND__KILL;
    order.kill_steps = (Wire__KillStep *[]){&step};
    order.n_kill_steps = 1;
    proto_free(guardian_task->kill);
    guardian_task->kill = proto_copy(&order);
    guardian_task->steps_taken = 0;
    guardian_task->next_step_ms = MIN(guardian_task->next_step_ms, clock_steady_ms());
    guardian_task->spared = false;
    pthread_cond_signal(&guardian_tasks->work_for_reaper);
}

void guardian_task_end_leftovers(struct guardian_tasks *guardian_tasks, Wire__Order *order)
{
    if (!order->job_mark) {
        proto_free(order);
        return;
    }
    struct guardian_task *guardian_task = alloc_zeroed(1, sizeof *guardian_task);
    guardian_task->order = order;
    guardian_task_terminate(guardian_tasks, guardian_task);
    guardian_task->next_step_ms = clock_steady_ms() + LEFTOVER_GRACE_MS;
    deque_push_back(&guardian_tasks->leftovers, guardian_task);
}

/* Adds those whose grace is over, and frees those that are gone. */
static void list_leftovers(struct guardian_tasks *guardian_tasks, struct deque *doomed)
{
    for (size_t left = guardian_tasks->leftovers.count; left > 0; left--) {
        struct guardian_task *guardian_task = deque_pop_front(&guardian_tasks->leftovers);
        if (guardian_task->cleared) {
            process_table_free(&guardian_task->seen);
            guardian_task_free(guardian_task);
            continue;
        }
        deque_push_back(&guardian_tasks->leftovers, guardian_task);
        if (guardian_task->steps_taken || clock_steady_ms() >= guardian_task->next_step_ms)
            deque_push_back(doomed, guardian_task);
    }
}

/* Returns whether any guardian task is still dying. */
static bool kill_doomed(struct guardian_tasks *guardian_tasks)
{
    struct deque doomed = {0};
    size_t cursor = 0;
    for (struct guardian_task *guardian_task;
         (guardian_task = map_next(&guardian_tasks->active, &cursor));)
        if (guardian_task_is_doomed(guardian_task) && !guardian_task->cleared)
            deque_push_back(&doomed, guardian_task);
    list_leftovers(guardian_tasks, &doomed);
    if (doomed.count == 0)
        return false;
    struct process_table table;
    const bool whole = process_table_read(&table);
    for (size_t i = 0; i < doomed.count; i++)
        mark_roots(&table, deque_at(&doomed, i));
    process_table_inherit_marks(&table);
    for (struct guardian_task *guardian_task; (guardian_task = deque_pop_front(&doomed));) {
        remember_survivors(guardian_task, &table);
        if (whole && guardian_task->seen.count == 0)
            guardian_task->cleared = true;
        else
            take_step(guardian_task, clock_steady_ms());
    }
    pthread_cond_broadcast(&guardian_tasks->progress);
    process_table_free(&table);
    deque_free(&doomed, NULL);
    return true;
}

void guardian_task_pause(struct guardian_tasks *guardian_tasks)
{
    guardian_tasks->paused = true;
    guardian_tasks->sweeps = MAX_SWEEPS;
    size_t cursor = 0;
    for (const struct guardian_task *guardian_task;
         (guardian_task = map_next(&guardian_tasks->active, &cursor));)
        if (guardian_task->pid && !guardian_task->kill)
            kill(-guardian_task->pid, SIGSTOP);
    pthread_cond_signal(&guardian_tasks->work_for_reaper);
}

/* Stops what has left its task's group. That may fork under the scan, so scans go on until one
 * finds nothing running. Returns whether another is due. */
static bool stop_strays(struct guardian_tasks *guardian_tasks)
{
    if (!guardian_tasks->paused || !guardian_tasks->sweeps)
        return false;
    enum { STRAY = 1, SPARED };
    struct process_table table;
    bool again = !process_table_read(&table);
    const pid_t guardian = getpid();
    for (size_t i = 0; i < table.count; i++) {
        struct process *process = &table.items[i];
        /* A child that has yet to execute holds up its task thread, which will pause it. */
        if (process->parent == guardian)
            process->mark =
                strcmp(process->name, GUARDIAN_TASK_GUARDIAN_NAME) == 0 ? SPARED : STRAY;
    }
    for (size_t cursor = 0, i = 0; i < guardian_tasks->active.count; i++) {
        const struct guardian_task *guardian_task = map_next(&guardian_tasks->active, &cursor);
        struct process *leader =
            guardian_task->pid ? process_table_find(&table, guardian_task->pid) : NULL;
        if (leader)
            leader->mark = guardian_task->kill ? SPARED : STRAY;
    }
    process_table_inherit_marks(&table);
    for (size_t i = 0; i < table.count; i++) {
        const struct process *process = &table.items[i];
        if (process->mark == STRAY && !process->stopped && !process->zombie)
            again = kill(process->pid, SIGSTOP) == 0 || again;
    }
    process_table_free(&table);
    guardian_tasks->sweeps = again ? guardian_tasks->sweeps - 1 : 0;
    return guardian_tasks->sweeps;
}

static void end_function_processes(struct guardian_tasks *guardian_tasks, struct deque *list)
{
    while (list->count) {
        struct deque function_processes = *list;
        *list = (struct deque){0};
        pthread_mutex_unlock(&guardian_tasks->lock);
        function_process_end_all(&function_processes);
        pthread_mutex_lock(&guardian_tasks->lock);
    }
}

void guardian_task_reap(struct guardian_tasks *guardian_tasks)
{
    pthread_mutex_lock(&guardian_tasks->lock);
    while (!guardian_tasks->ending) {
        const bool waiting =
            guardian_task_lease_enforce(guardian_tasks) || guardian_tasks->leftovers.count;
        const bool stopping = stop_strays(guardian_tasks);
        const bool killing = kill_doomed(guardian_tasks);
        reap_orphans();
        guardian_task_wait_until(guardian_tasks, &guardian_tasks->work_for_reaper,
                                 clock_steady_ms() + (killing || stopping ? KILLING_TICK_MS
                                                      : waiting           ? WAITING_TICK_MS
                                                                          : IDLE_TICK_MS));
        end_function_processes(guardian_tasks, &guardian_tasks->dismissed);
    }
    end_function_processes(guardian_tasks, &guardian_tasks->dismissed);
    if (guardian_tasks->spare_leftovers)
        end_function_processes(guardian_tasks, &guardian_tasks->function_processes);
    pthread_cond_broadcast(&guardian_tasks->progress);
    /* Attempts remove their drafts as they end. One may start a process after a sweep. */
    const uint64_t give_up_ms = clock_steady_ms() + GIVE_UP_MS;
    for (bool swept = guardian_tasks->spare_leftovers; !swept && clock_steady_ms() < give_up_ms;) {
        swept = guardian_tasks->active.count == 0;
        pthread_mutex_unlock(&guardian_tasks->lock);
        process_end_descendants();
        pthread_mutex_lock(&guardian_tasks->lock);
        guardian_tasks->swept = true;
        pthread_cond_broadcast(&guardian_tasks->progress);
        if (guardian_tasks->active.count)
            guardian_task_wait_until(guardian_tasks, &guardian_tasks->progress,
                                     clock_steady_ms() + KILLING_TICK_MS);
    }
    pthread_mutex_unlock(&guardian_tasks->lock);
    reap_orphans();
}
