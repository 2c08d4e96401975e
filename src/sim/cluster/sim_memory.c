#include "sim/cluster/sim_memory.h"

#include "sim/cluster/run.h"
#include "sim/cluster/user_tasks.h"
#include "wire/quorum.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    SAMPLE_MS = 100,
    MAX_USE = 9,
    PATIENCE_MS = 2000, /* for a task that should be stopped */
};

void sim_memory_draw(struct user *user)
{
    struct rng *rng = &user->computer.sim->rng;
    if (user->spec.together || quorum_duplicates(&user->spec))
        return;
    const uint64_t one_in = 1 + rng_scale(rng, 16);
    for (uint64_t i = 0; i < user->sim_task_count; i++)
        if (rng_one_in(rng, one_in))
            user->sim_tasks[i].used_memory = rng_between(rng, 1, MAX_USE);
    if (rng_one_in(rng, 4))
        user->spec.memory_limit_bytes = rng_between(rng, 1, MAX_USE);
}

static uint64_t count_used(const struct computer *computer)
{
    uint64_t used = 0;
    for (size_t i = 0; i < computer->running.count; i++)
        used += ((const struct run *)deque_at(&computer->running, i))->sim_task->used_memory;
    return used;
}

static bool passes_limit(const struct run *run)
{
    const uint64_t limit = run->user->spec.memory_limit_bytes;
    return limit && run->sim_task->used_memory > limit;
}

static bool is_short(const struct computer *computer)
{
    return computer->sim_memory.is_declared && count_used(computer) > computer->memory;
}

static int64_t excess_of(const struct run *run)
{
    return (int64_t)run->sim_task->used_memory - (int64_t)run->reserved_memory;
}

/* Samples are counted, since none is taken while the node is frozen. */
static void demand_relief(struct computer *computer, struct run *run)
{
    const bool is_due = !run->killed && (passes_limit(run) || is_short(computer));
    run->unheeded_samples = is_due ? run->unheeded_samples + 1 : 0;
    audit_demand(computer->sim, run->unheeded_samples * SAMPLE_MS <= PATIENCE_MS,
                 "memory: %s lets task %" PRIu64 ".%" PRIu64 " go on", computer->name,
                 run->user->job, run->sim_task->id);
}

static void take_sample(void *subject)
{
    struct computer *computer = subject;
    Wire__MemorySample sample = WIRE__MEMORY_SAMPLE__INIT;
    sample.total_bytes = sample.free_bytes = sample.spare_bytes = UINT32_MAX;
    sample.slots = alloc_zeroed(computer->running.count, sizeof *sample.slots);
    sample.used_bytes = alloc_zeroed(computer->running.count, sizeof *sample.used_bytes);
    for (size_t i = 0; i < computer->running.count; i++) {
        struct run *run = deque_at(&computer->running, i);
        if (!run->sim_task->used_memory)
            continue;
        sample.slots[sample.n_slots++] = run->slot;
        sample.used_bytes[sample.n_used_bytes++] = run->sim_task->used_memory;
        demand_relief(computer, run);
    }
    computer->sim_memory.is_watched = sample.n_slots;
    if (sample.n_slots) {
        computer_after(computer, SAMPLE_MS, take_sample, computer);
        computer->sim_memory.sample = &sample;
        computer_step(computer, &(struct event){EVENT_MEMORY, .memory = &sample, .more = true});
        computer->sim_memory.sample = NULL;
        computer_step(computer, &(struct event){.kind = EVENT_TIMER});
    }
    free(sample.slots);
    free(sample.used_bytes);
}

void sim_memory_watch(const struct run *run)
{
    struct computer *computer = run->computer;
    if (!run->sim_task->used_memory || computer->sim_memory.is_watched)
        return;
    computer->sim_memory.is_watched = true;
    computer_after(computer, SAMPLE_MS, take_sample, computer);
}

/* A call that has only just started may still be part of a range, which nobody can blame. */
static bool is_furthest_over(const struct run *run)
{
    const struct computer *computer = run->computer;
    for (size_t i = 0; i < computer->running.count; i++) {
        const struct run *other = deque_at(&computer->running, i);
        if (other->sim_task->used_memory && excess_of(other) > excess_of(run) &&
            computer->sim->now_ms - other->start_ms > SAMPLE_MS)
            return false;
    }
    return excess_of(run) > 0;
}

void sim_memory_note_kill(struct run *run)
{
    struct computer *computer = run->computer;
    /* One task is stopped at a time, so the wait begins again. */
    for (size_t i = 0; i < computer->running.count; i++)
        ((struct run *)deque_at(&computer->running, i))->unheeded_samples = 0;
    if (!computer->sim_memory.sample)
        return;
    run->outgrew = true;
    audit_demand(computer->sim, passes_limit(run) || (is_short(computer) && is_furthest_over(run)),
                 "memory: %s stops task %" PRIu64 ".%" PRIu64 ", which is not the cause",
                 computer->name, run->user->job, run->sim_task->id);
}

bool sim_memory_fits_somewhere(const struct user *user, const struct sim_task *sim_task)
{
    const struct deque *nodes = &user->computer.sim->nodes;
    for (size_t i = 0; i < nodes->count; i++) {
        const struct computer *node = deque_at(nodes, i);
        if (node->core && !node->failure_status && user_tasks_fit(user, sim_task->kind, node) &&
            node->memory >= sim_task->raised_memory)
            return true;
    }
    return false;
}
