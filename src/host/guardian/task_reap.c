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

static void mark_roots(struct process_table *table, const struct ward *ward)
{
    char marker[64];
    ward_marker(ward->marker, marker, sizeof marker);
    const pid_t guardian = getpid();
    for (size_t i = 0; i < table->count; i++) {
        struct process *process = &table->items[i];
        const struct process *seen = process_table_find(&ward->seen, process->pid);
        /* Other tasks lead a group of this session, and need no asking. */
        const bool suspect = process->parent == guardian && !process->mark &&
                             (process->group != process->pid || getsid(process->pid) != getsid(0));
        if ((seen && seen->start_ticks == process->start_ticks) ||
            (ward->pid ? process->pid == ward->pid || process->group == ward->pid ||
                             (suspect && process_has_variable(process->pid, marker))
                       : process->parent == guardian &&
                             spawn_has_job_mark(process->pid, ward->order->job_mark)))
            process->mark = ward->order->id;
    }
}

static void remember_survivors(struct ward *ward, const struct process_table *table)
{
    struct process_table *seen = &ward->seen;
    seen->count = 0;
    for (size_t i = 0; i < table->count; i++) {
        if (table->items[i].mark != ward->order->id || table->items[i].zombie)
            continue;
        seen->items = alloc_resize(seen->items, seen->count + 1, sizeof *seen->items);
        seen->items[seen->count++] = table->items[i];
    }
}

static void signal_survivors(const struct ward *ward, int signal)
{
    if (ward->pid)
        kill(-ward->pid, signal);
    for (size_t i = 0; i < ward->seen.count; i++)
        if (!ward->pid || ward->seen.items[i].group != ward->pid)
            kill(ward->seen.items[i].pid, signal);
}

static void take_step(struct ward *ward, uint64_t now_ms)
{
    if (now_ms < ward->next_step_ms)
        return;
    if (ward->steps_taken < ward->kill->n_kill_steps) {
        const Wire__KillStep *step = ward->kill->kill_steps[ward->steps_taken++];
        signal_survivors(ward, (int)step->signal);
        signal_survivors(ward, SIGCONT);
        ward->next_step_ms = now_ms + step->wait_ms;
        return;
    }
    signal_survivors(ward, SIGKILL);
    if (!ward->next_step_ms)
        ward->next_step_ms = now_ms;
    /* What runs as another user, or sleeps in the kernel, may never die. */
    ward->cleared = now_ms - ward->next_step_ms > GIVE_UP_MS;
}

void ward_terminate(struct wards *wards, struct ward *ward)
{
    Wire__KillStep step = WIRE__KILL_STEP__INIT;
    step.signal = SIGTERM;
    step.wait_ms = TERMINATE_GRACE_MS;
    Wire__Order order = WIRE__ORDER__INIT;
    order.kind = WIRE__ORDER__KIND__KILL;
    order.kill_steps = (Wire__KillStep *[]){&step};
    order.n_kill_steps = 1;
    proto_free(ward->kill);
    ward->kill = proto_copy(&order);
    ward->steps_taken = 0;
    ward->next_step_ms = MIN(ward->next_step_ms, clock_steady_ms());
    ward->spared = false;
    pthread_cond_signal(&wards->work_for_reaper);
}

void ward_end_leftovers(struct wards *wards, Wire__Order *order)
{
    if (!order->job_mark) {
        proto_free(order);
        return;
    }
    struct ward *ward = alloc_zeroed(1, sizeof *ward);
    ward->order = order;
    ward_terminate(wards, ward);
    ward->next_step_ms = clock_steady_ms() + LEFTOVER_GRACE_MS;
    deque_push_back(&wards->leftovers, ward);
}

/* Adds those whose grace is over, and frees those that are gone. */
static void list_leftovers(struct wards *wards, struct deque *doomed)
{
    for (size_t left = wards->leftovers.count; left > 0; left--) {
        struct ward *ward = deque_pop_front(&wards->leftovers);
        if (ward->cleared) {
            process_table_free(&ward->seen);
            ward_free(ward);
            continue;
        }
        deque_push_back(&wards->leftovers, ward);
        if (ward->steps_taken || clock_steady_ms() >= ward->next_step_ms)
            deque_push_back(doomed, ward);
    }
}

/* Returns whether any ward is still dying. */
static bool kill_doomed(struct wards *wards)
{
    struct deque doomed = {0};
    size_t cursor = 0;
    for (struct ward *ward; (ward = map_next(&wards->active, &cursor));)
        if (ward_is_doomed(ward) && !ward->cleared)
            deque_push_back(&doomed, ward);
    list_leftovers(wards, &doomed);
    if (doomed.count == 0)
        return false;
    struct process_table table;
    const bool whole = process_table_read(&table);
    for (size_t i = 0; i < doomed.count; i++)
        mark_roots(&table, deque_at(&doomed, i));
    process_table_inherit_marks(&table);
    for (struct ward *ward; (ward = deque_pop_front(&doomed));) {
        remember_survivors(ward, &table);
        if (whole && ward->seen.count == 0)
            ward->cleared = true;
        else
            take_step(ward, clock_steady_ms());
    }
    pthread_cond_broadcast(&wards->progress);
    process_table_free(&table);
    deque_free(&doomed, NULL);
    return true;
}

void ward_pause(struct wards *wards)
{
    wards->paused = true;
    wards->sweeps = MAX_SWEEPS;
    size_t cursor = 0;
    for (const struct ward *ward; (ward = map_next(&wards->active, &cursor));)
        if (ward->pid && !ward->kill)
            kill(-ward->pid, SIGSTOP);
    pthread_cond_signal(&wards->work_for_reaper);
}

/* Stops what has left its task's group. That may fork under the scan, so scans go on until one
 * finds nothing running. Returns whether another is due. */
static bool stop_strays(struct wards *wards)
{
    if (!wards->paused || !wards->sweeps)
        return false;
    enum { STRAY = 1, SPARED };
    struct process_table table;
    bool again = !process_table_read(&table);
    const pid_t guardian = getpid();
    for (size_t i = 0; i < table.count; i++) {
        struct process *process = &table.items[i];
        /* A child that has yet to execute holds up its keeper, which will pause it. */
        if (process->parent == guardian)
            process->mark = strcmp(process->name, WARD_GUARDIAN_NAME) == 0 ? SPARED : STRAY;
    }
    for (size_t cursor = 0, i = 0; i < wards->active.count; i++) {
        const struct ward *ward = map_next(&wards->active, &cursor);
        struct process *leader = ward->pid ? process_table_find(&table, ward->pid) : NULL;
        if (leader)
            leader->mark = ward->kill ? SPARED : STRAY;
    }
    process_table_inherit_marks(&table);
    for (size_t i = 0; i < table.count; i++) {
        const struct process *process = &table.items[i];
        if (process->mark == STRAY && !process->stopped && !process->zombie)
            again = kill(process->pid, SIGSTOP) == 0 || again;
    }
    process_table_free(&table);
    wards->sweeps = again ? wards->sweeps - 1 : 0;
    return wards->sweeps;
}

static void end_callees(struct wards *wards, struct deque *list)
{
    while (list->count) {
        struct deque callees = *list;
        *list = (struct deque){0};
        pthread_mutex_unlock(&wards->lock);
        callee_end_all(&callees);
        pthread_mutex_lock(&wards->lock);
    }
}

void ward_reap(struct wards *wards)
{
    pthread_mutex_lock(&wards->lock);
    while (!wards->ending) {
        const bool waiting = ward_lease_enforce(wards) || wards->leftovers.count;
        const bool stopping = stop_strays(wards);
        const bool killing = kill_doomed(wards);
        reap_orphans();
        ward_wait_until(wards, &wards->work_for_reaper,
                        clock_steady_ms() + (killing || stopping ? KILLING_TICK_MS
                                             : waiting           ? WAITING_TICK_MS
                                                                 : IDLE_TICK_MS));
        end_callees(wards, &wards->dismissed);
    }
    end_callees(wards, &wards->dismissed);
    if (wards->spare_leftovers)
        end_callees(wards, &wards->callees);
    pthread_cond_broadcast(&wards->progress);
    /* Attempts remove their drafts as they end. One may start a process after a sweep. */
    const uint64_t give_up_ms = clock_steady_ms() + GIVE_UP_MS;
    for (bool swept = wards->spare_leftovers; !swept && clock_steady_ms() < give_up_ms;) {
        swept = wards->active.count == 0;
        pthread_mutex_unlock(&wards->lock);
        process_end_descendants();
        pthread_mutex_lock(&wards->lock);
        wards->swept = true;
        pthread_cond_broadcast(&wards->progress);
        if (wards->active.count)
            ward_wait_until(wards, &wards->progress, clock_steady_ms() + KILLING_TICK_MS);
    }
    pthread_mutex_unlock(&wards->lock);
    reap_orphans();
}
