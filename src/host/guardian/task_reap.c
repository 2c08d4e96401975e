#include "host/guardian/task_reap.h"

#include "base/alloc.h"
#include "host/clock.h"
#include "host/guardian/function_process.h"
#include "host/guardian/spawn.h"
#include "host/guardian/task_lease.h"
#include "host/sandbox/sandbox.h"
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
    SANDBOX_GRACE_MS = 1000,
    /* What the last tasks of a job left behind may be about to finish. */
    LEFTOVER_GRACE_MS = 1000,
};

/* Orphans become children of this thread alone, so the other threads' tasks are not touched. */
static void reap_orphans(void)
{
    while (waitpid(-1, NULL, WNOHANG | __WNOTHREAD) > 0) {
    }
}

void task_reap_mark(struct process_table *table, const struct guardian_task *task)
{
    char marker[64];
    guardian_task_marker(task->marker, marker, sizeof marker);
    const pid_t guardian_pid = getpid();
    for (size_t i = 0; i < table->count; i++) {
        struct process *process = &table->items[i];
        const struct process *seen = process_table_find(&task->seen, process->pid);
        /* Other tasks lead a group of this session, and need no asking. */
        const bool suspect = process->parent == guardian_pid && !process->mark &&
                             (process->group != process->pid || getsid(process->pid) != getsid(0));
        if ((seen && seen->start_ticks == process->start_ticks) ||
            (task->pid ? process->pid == task->pid || process->group == task->pid ||
                             (suspect && process_has_variable(process->pid, marker))
                       : process->parent == guardian_pid &&
                             spawn_has_job_mark(process->pid, task->order->job_mark)))
            process->mark = task->order->id;
    }
}

static void remember_survivors(struct guardian_task *task, const struct process_table *table)
{
    struct process_table *seen = &task->seen;
    seen->count = 0;
    for (size_t i = 0; i < table->count; i++) {
        if (table->items[i].mark != task->order->id || table->items[i].zombie)
            continue;
        seen->items = alloc_resize(seen->items, seen->count + 1, sizeof *seen->items);
        seen->items[seen->count++] = table->items[i];
    }
}

/* The group of a confined task is its sandbox, which heeds only SIGKILL. That comes last, so that
 * the sandbox can still report what the task has used. */
static void signal_survivors(const struct guardian_task *task, int signal, bool is_late)
{
    if (task->pid)
        kill(-task->pid, task->order->sandbox.len && !is_late ? SIGCONT : signal);
    for (size_t i = 0; i < task->seen.count; i++)
        if (!task->pid || task->seen.items[i].group != task->pid)
            kill(task->seen.items[i].pid, signal);
}

static void take_step(struct guardian_task *task, uint64_t now_ms)
{
    if (now_ms < task->next_step_ms)
        return;
    if (task->steps_taken < task->kill->n_kill_steps) {
        const Wire__KillStep *step = task->kill->kill_steps[task->steps_taken++];
        const bool replaced = task->steps_taken == 1 && task->kill->signal;
        signal_survivors(task, (int)(replaced ? task->kill->signal : step->signal), false);
        signal_survivors(task, SIGCONT, false);
        task->next_step_ms = now_ms + step->wait_ms;
        return;
    }
    if (!task->next_step_ms)
        task->next_step_ms = now_ms;
    signal_survivors(task, SIGKILL, now_ms - task->next_step_ms > SANDBOX_GRACE_MS);
    /* What runs as another user, or sleeps in the kernel, may never die. */
    task->cleared = now_ms - task->next_step_ms > GIVE_UP_MS;
}

void task_reap_terminate(struct guardian_process *guardian, struct guardian_task *task)
{
    Wire__KillStep step = WIRE__KILL_STEP__INIT;
    step.signal = SIGTERM;
    step.wait_ms = TERMINATE_GRACE_MS;
    Wire__Order order = WIRE__ORDER__INIT;
    order.kind = WIRE__ORDER__KIND__KILL;
    order.kill_steps = (Wire__KillStep *[]){&step};
    order.n_kill_steps = 1;
    proto_free(task->kill);
    task->kill = proto_copy(&order);
    task->steps_taken = 0;
    task->next_step_ms = MIN(task->next_step_ms, clock_steady_ms());
    task->spared = false;
    pthread_cond_signal(&guardian->work_for_reaper);
}

void task_reap_leftovers(struct guardian_process *guardian, Wire__Order *order)
{
    if (!order->job_mark) {
        proto_free(order);
        return;
    }
    struct guardian_task *task = alloc_zeroed(1, sizeof *task);
    task->order = order;
    task_reap_terminate(guardian, task);
    task->next_step_ms = clock_steady_ms() + LEFTOVER_GRACE_MS;
    deque_push_back(&guardian->leftovers, task);
}

/* Adds those whose grace is over, and frees those that are gone. */
static void list_leftovers(struct guardian_process *guardian, struct deque *victims)
{
    for (size_t left = guardian->leftovers.count; left > 0; left--) {
        struct guardian_task *task = deque_pop_front(&guardian->leftovers);
        if (task->cleared) {
            process_table_free(&task->seen);
            guardian_task_free(task);
            continue;
        }
        deque_push_back(&guardian->leftovers, task);
        if (task->steps_taken || clock_steady_ms() >= task->next_step_ms)
            deque_push_back(victims, task);
    }
}

/* Returns whether any task is still dying. */
static bool kill_tasks(struct guardian_process *guardian)
{
    struct deque victims = {0};
    size_t cursor = 0;
    for (struct guardian_task *task; (task = map_next(&guardian->active, &cursor));)
        if (guardian_task_is_being_killed(task) && !task->cleared)
            deque_push_back(&victims, task);
    list_leftovers(guardian, &victims);
    if (victims.count == 0)
        return false;
    struct process_table table;
    const bool whole = process_table_read(&table);
    for (size_t i = 0; i < victims.count; i++)
        task_reap_mark(&table, deque_at(&victims, i));
    process_table_inherit_marks(&table);
    for (struct guardian_task *task; (task = deque_pop_front(&victims));) {
        remember_survivors(task, &table);
        if (whole && task->seen.count == 0)
            task->cleared = true;
        else
            take_step(task, clock_steady_ms());
    }
    pthread_cond_broadcast(&guardian->progress);
    process_table_free(&table);
    deque_free(&victims, NULL);
    return true;
}

void task_reap_pause(struct guardian_process *guardian)
{
    guardian->paused = true;
    guardian->sweeps = MAX_SWEEPS;
    size_t cursor = 0;
    for (const struct guardian_task *task; (task = map_next(&guardian->active, &cursor));)
        if (task->pid && !task->kill)
            kill(-task->pid, SIGSTOP);
    pthread_cond_signal(&guardian->work_for_reaper);
}

/* Stops what has left its task's group. That may fork under the scan, so scans go on until one
 * finds nothing running. Returns whether another is due. */
static bool stop_strays(struct guardian_process *guardian)
{
    if (!guardian->paused || !guardian->sweeps)
        return false;
    enum { STRAY = 1, SPARED };
    struct process_table table;
    bool again = !process_table_read(&table);
    const pid_t guardian_pid = getpid();
    for (size_t i = 0; i < table.count; i++) {
        struct process *process = &table.items[i];
        /* A child that has yet to execute holds up its task thread, which will pause it. */
        if (process->parent == guardian_pid)
            process->mark = strcmp(process->name, GUARDIAN_PROCESS_NAME) == 0 ? SPARED : STRAY;
    }
    for (size_t cursor = 0, i = 0; i < guardian->active.count; i++) {
        const struct guardian_task *task = map_next(&guardian->active, &cursor);
        struct process *leader = task->pid ? process_table_find(&table, task->pid) : NULL;
        if (leader)
            leader->mark = task->kill ? SPARED : STRAY;
    }
    process_table_inherit_marks(&table);
    for (size_t i = 0; i < table.count; i++) {
        const struct process *process = &table.items[i];
        if (process->mark == STRAY && !process->stopped && !process->zombie)
            again = kill(process->pid, SIGSTOP) == 0 || again;
    }
    process_table_free(&table);
    guardian->sweeps = again ? guardian->sweeps - 1 : 0;
    return guardian->sweeps;
}

static void end_function_processes(struct guardian_process *guardian, struct deque *list)
{
    while (list->count) {
        struct deque function_processes = *list;
        *list = (struct deque){0};
        pthread_mutex_unlock(&guardian->lock);
        function_process_end_all(&function_processes);
        pthread_mutex_lock(&guardian->lock);
    }
}

static void close_sandboxes(struct guardian_process *guardian, struct deque *list)
{
    for (struct sandbox *sandbox; (sandbox = deque_pop_front(list));) {
        pthread_mutex_unlock(&guardian->lock);
        sandbox_close(sandbox);
        pthread_mutex_lock(&guardian->lock);
    }
}

void task_reap_main(struct guardian_process *guardian)
{
    pthread_mutex_lock(&guardian->lock);
    while (!guardian->ending) {
        const bool waiting = task_lease_enforce(guardian) || guardian->leftovers.count;
        const bool stopping = stop_strays(guardian);
        const bool killing = kill_tasks(guardian);
        reap_orphans();
        guardian_process_wait_until(guardian, &guardian->work_for_reaper,
                                    clock_steady_ms() + (killing || stopping ? KILLING_TICK_MS
                                                         : waiting           ? WAITING_TICK_MS
                                                                             : IDLE_TICK_MS));
        end_function_processes(guardian, &guardian->dismissed);
        close_sandboxes(guardian, &guardian->dismissed_sandboxes);
    }
    end_function_processes(guardian, &guardian->dismissed);
    close_sandboxes(guardian, &guardian->sandboxes);
    if (guardian->spare_leftovers)
        end_function_processes(guardian, &guardian->function_processes);
    pthread_cond_broadcast(&guardian->progress);
    /* Attempts remove their drafts as they end. One may start a process after a sweep. */
    const uint64_t give_up_ms = clock_steady_ms() + GIVE_UP_MS;
    for (bool swept = guardian->spare_leftovers; !swept && clock_steady_ms() < give_up_ms;) {
        swept = guardian->active.count == 0;
        pthread_mutex_unlock(&guardian->lock);
        process_end_descendants();
        pthread_mutex_lock(&guardian->lock);
        guardian->swept = true;
        pthread_cond_broadcast(&guardian->progress);
        if (guardian->active.count)
            guardian_process_wait_until(guardian, &guardian->progress,
                                        clock_steady_ms() + KILLING_TICK_MS);
    }
    pthread_mutex_unlock(&guardian->lock);
    reap_orphans();
}
