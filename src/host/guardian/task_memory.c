#include "host/guardian/task_memory.h"

#include "host/cgroup.h"
#include "host/clock.h"
#include "host/guardian/guardian.h"
#include "host/guardian/task_attempt.h"
#include "host/guardian/task_reap.h"
#include "host/idle/own_usage.h"
#include "host/memory_use.h"
#include "host/task_cgroup.h"
#include "wire/memory.h"
#include "wire/proto.h"
#include "wire/result.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    LOOK_MS = 100,
    FIRST_LOOK_MS = 20,              /* which is also the least between two */
    FASTEST_BYTES_PER_MS = 10 << 20, /* at which tasks are expected to take memory */
    DYING_MS = 10000,                /* a large process takes long to give its memory back */
    CALM_SAMPLE_MS = 5000,
    REST_FOR_EACH_MS = 10, /* of CPU time in a sample */
    SWEEP_MS = 10000,
};

/* What the running tasks ask for. */
struct terms {
    uint64_t oldest_order; /* 0 if none runs */
    uint64_t newest_order;
    bool has_limit;
    uint64_t node_bytes;
    uint64_t min_free_bytes;
};

struct sampler {
    struct guardian_process *guardian;
    uint64_t cgroup_limit_bytes;
    struct own_usage descendants;
    uint64_t sampled_ms;
    uint64_t sampled_spare_bytes;
    uint64_t rest_ms;
    uint64_t sweep_ms;
    bool is_awake;
};

/* One task in a sample. */
struct entry {
    uint64_t limit_bytes;
    size_t processes;
};

static bool is_watched(const struct guardian_task *task)
{
    return task->pid && task->order->node_memory_bytes;
}

static struct terms gather_terms(const struct guardian_process *guardian)
{
    struct terms terms = {0};
    size_t cursor = 0;
    for (const struct guardian_task *task; (task = map_next(&guardian->active, &cursor));) {
        const Wire__Order *order = task->order;
        if (!is_watched(task))
            continue;
        terms.oldest_order = terms.oldest_order ? MIN(terms.oldest_order, order->id) : order->id;
        terms.newest_order = MAX(terms.newest_order, order->id);
        terms.has_limit = terms.has_limit || order->memory_limit_bytes;
        terms.node_bytes = order->node_memory_bytes;
        terms.min_free_bytes = MAX(terms.min_free_bytes, order->min_free_bytes);
    }
    return terms;
}

static bool is_scarce(const Wire__MemorySample *sample, const struct terms *terms)
{
    return sample->spare_bytes < 2 * memory_margin_bytes(sample) ||
           sample->free_bytes < terms->min_free_bytes / 2;
}

static bool is_due(const struct sampler *sampler, const Wire__MemorySample *sample,
                   const struct terms *terms)
{
    const uint64_t change_bytes = MAX(sample->spare_bytes, sampler->sampled_spare_bytes) -
                                  MIN(sample->spare_bytes, sampler->sampled_spare_bytes);
    return terms->has_limit || terms->node_bytes < sample->total_bytes ||
           is_scarce(sample, terms) || change_bytes > memory_margin_bytes(sample) / 2 ||
           clock_steady_ms() - sampler->sampled_ms >= CALM_SAMPLE_MS;
}

/* Lists the tasks in the sample, and gives each of their processes the task's place there, from 1.
 * The caller frees the entries. */
static struct entry *list_tasks(struct guardian_process *guardian, struct process_table *table,
                                Wire__MemorySample *sample)
{
    pthread_mutex_lock(&guardian->lock);
    const size_t most = guardian->active.count;
    struct entry *entries = alloc_zeroed(most + 1, sizeof *entries);
    sample->orders = alloc_zeroed(most, sizeof *sample->orders);
    sample->slots = alloc_zeroed(most, sizeof *sample->slots);
    sample->used_bytes = alloc_zeroed(most, sizeof *sample->used_bytes);
    struct map by_order = {0};
    size_t cursor = 0, count = 0;
    for (const struct guardian_task *task; (task = map_next(&guardian->active, &cursor));) {
        struct process *first = is_watched(task) ? process_table_find(table, task->pid) : NULL;
        if (!first)
            continue;
        first->mark = sample->orders[count] = task->order->id;
        sample->slots[count++] = task->order->slot;
        entries[count].limit_bytes = task->order->memory_limit_bytes;
        map_put(&by_order, task->order->id, &entries[count]);
    }
    for (size_t i = 0; i < count; i++)
        task_reap_mark(table, map_get(&guardian->active, sample->orders[i]));
    pthread_mutex_unlock(&guardian->lock);
    sample->n_orders = sample->n_slots = sample->n_used_bytes = count;
    process_table_inherit_marks(table);
    for (size_t i = 0; i < table->count; i++) {
        struct entry *entry = map_get(&by_order, table->items[i].mark);
        table->items[i].mark = entry ? (uint64_t)(entry - entries) : 0;
        entries[table->items[i].mark].processes++;
    }
    map_free(&by_order, NULL);
    return entries;
}

static uint64_t measure_task(const struct process_table *table, uint64_t place)
{
    uint64_t bytes = 0;
    for (size_t i = 0; i < table->count; i++)
        bytes +=
            table->items[i].mark == place ? memory_use_of_process(table->items[i].pid, true) : 0;
    return bytes;
}

/* The quick figure counts a page for each process that shares it, as after a fork. So a task is
 * measured again, exactly, before anything can be decided against it. */
static void measure_tasks(struct sampler *sampler, const struct terms *terms,
                          Wire__MemorySample *sample)
{
    own_usage_update(&sampler->descendants);
    struct process_table table = own_usage_copy_descendants(&sampler->descendants);
    struct entry *entries = list_tasks(sampler->guardian, &table, sample);
    uint64_t sum_bytes = 0;
    for (size_t i = 0; i < table.count; i++) {
        if (!table.items[i].mark)
            continue;
        const uint64_t bytes = memory_use_of_process(table.items[i].pid, false);
        sample->used_bytes[table.items[i].mark - 1] += bytes;
        sum_bytes += bytes;
    }
    const bool all_count = is_scarce(sample, terms) || sum_bytes > terms->node_bytes;
    for (size_t i = 0; i < sample->n_used_bytes; i++) {
        const struct entry *entry = &entries[i + 1];
        if (entry->processes > 1 &&
            (all_count || (entry->limit_bytes && sample->used_bytes[i] > entry->limit_bytes)))
            sample->used_bytes[i] = measure_task(&table, i + 1);
    }
    free(entries);
    process_table_free(&table);
}

/* A node that reads no reports just now has no use for an old sample. */
static void send_sample(const struct guardian_process *guardian, Wire__MemorySample *sample)
{
    Wire__Report report = WIRE__REPORT__INIT;
    report.memory = sample;
    struct buffer frame = {0};
    proto_pack_frame(&report, &frame);
    if (frame.size <= GUARDIAN_MESSAGE_MAX_BYTES)
        send(guardian->socket, frame.data, frame.size, MSG_NOSIGNAL | MSG_DONTWAIT);
    buffer_free(&frame);
}

static void look(struct sampler *sampler, const struct terms *terms)
{
    const uint64_t start_us = clock_read_us(CLOCK_THREAD_CPUTIME_ID);
    Wire__MemorySample *sample = proto_new(&wire__memory_sample__descriptor);
    memory_use_read_machine(sampler->cgroup_limit_bytes, sample);
    if (is_due(sampler, sample, terms)) {
        measure_tasks(sampler, terms, sample);
        send_sample(sampler->guardian, sample);
        sampler->sampled_ms = clock_steady_ms();
        sampler->sampled_spare_bytes = sample->spare_bytes;
    }
    const uint64_t left_ms = sample->spare_bytes / FASTEST_BYTES_PER_MS;
    const uint64_t cost_us = clock_read_us(CLOCK_THREAD_CPUTIME_ID) - start_us;
    sampler->rest_ms =
        MAX(MIN(MAX(left_ms, FIRST_LOOK_MS), LOOK_MS), cost_us * REST_FOR_EACH_MS / 1000);
    proto_free(sample);
}

/* With the lock held. */
static void count_kills(struct task_memory *memory)
{
    const uint64_t kills = memory_use_count_kills();
    memory->kill_ms = kills > memory->kills ? clock_steady_ms() : memory->kill_ms;
    memory->kills = kills;
}

/* With the lock held. Kills from before a rest say nothing of the tasks that follow it. */
static void wake_up(struct sampler *sampler, struct task_memory *memory)
{
    Wire__MemorySample machine = WIRE__MEMORY_SAMPLE__INIT;
    sampler->cgroup_limit_bytes = cgroup_memory_bytes("");
    memory_use_read_machine(sampler->cgroup_limit_bytes, &machine);
    memory->least_bytes = memory_margin_bytes(&machine);
    memory->kills = memory_use_count_kills();
    sampler->is_awake = true;
}

/* With the lock held. It waits while there is no task. */
static void keep_house(struct sampler *sampler)
{
    struct guardian_process *guardian = sampler->guardian;
    struct task_memory *memory = &guardian->memory;
    const bool is_idle = !guardian->active.count && !guardian->queued.count;
    if (memory->cgroup && (is_idle || clock_steady_ms() >= sampler->sweep_ms)) {
        task_cgroup_sweep(memory->cgroup, &guardian->active);
        sampler->sweep_ms = clock_steady_ms() + SWEEP_MS;
    }
    if (is_idle) {
        own_usage_free(&sampler->descendants);
        sampler->is_awake = false;
        memory->least_bytes = 0;
        pthread_cond_wait(&memory->work, &guardian->lock);
    } else if (sampler->is_awake) {
        count_kills(memory);
    } else {
        wake_up(sampler, memory);
    }
}

static void *sampler_main(void *argument)
{
    struct guardian_process *guardian = argument;
    struct sampler sampler = {.guardian = guardian};
    for (uint64_t seen_order = 0;;) {
        clock_sleep_ms(sampler.is_awake ? (uint32_t)sampler.rest_ms : FIRST_LOOK_MS);
        sampler.rest_ms = LOOK_MS;
        pthread_mutex_lock(&guardian->lock);
        keep_house(&sampler);
        const struct terms terms = gather_terms(guardian);
        pthread_mutex_unlock(&guardian->lock);
        /* Tasks that come and go between two looks cost nothing, unless they have a limit. */
        if (sampler.is_awake && terms.oldest_order &&
            (terms.oldest_order <= seen_order || terms.has_limit))
            look(&sampler, &terms);
        seen_order = MAX(seen_order, terms.newest_order);
    }
    return NULL;
}

void task_memory_note_order(struct guardian_process *guardian, const Wire__Order *order)
{
    struct task_memory *memory = &guardian->memory;
    if (order->memory_limit_bytes && !memory->has_sought_cgroup) {
        memory->has_sought_cgroup = true;
        memory->cgroup = task_cgroup_open_parent("", getppid());
    }
    if (memory->has_thread) {
        pthread_cond_signal(&memory->work);
    } else if (order->node_memory_bytes) {
        pthread_cond_init(&memory->work, NULL);
        memory->has_thread = guardian_process_start_thread(guardian, sampler_main);
    }
}

/* The parent is settled before the first order with a limit reaches a task's thread. */
int task_memory_open_cgroup(const struct guardian_process *guardian, const Wire__Order *order)
{
    return order->memory_limit_bytes && guardian->memory.cgroup
               ? task_cgroup_make(guardian->memory.cgroup, order->id, order->memory_limit_bytes)
               : -1;
}

/* The kernel does not say whom it has killed, but it picks the largest. */
static bool was_killed_in_shortage(struct task_attempt *attempt, uint64_t peak_bytes)
{
    struct guardian_process *guardian = attempt->guardian;
    if (attempt->killed || !attempt->order->node_memory_bytes ||
        result_status(&attempt->result) != 128 + SIGKILL)
        return false;
    pthread_mutex_lock(&guardian->lock);
    struct task_memory *memory = &guardian->memory;
    if (memory->least_bytes)
        count_kills(memory);
    const bool was = memory->kill_ms && clock_steady_ms() - memory->kill_ms < DYING_MS &&
                     peak_bytes >= memory->least_bytes;
    pthread_mutex_unlock(&guardian->lock);
    return was;
}

void task_memory_conclude(struct task_attempt *attempt, uint64_t peak_bytes)
{
    const char *cgroup =
        attempt->order->memory_limit_bytes ? attempt->guardian->memory.cgroup : NULL;
    Wire__Result *result = &attempt->result;
    if (cgroup && task_cgroup_end(cgroup, attempt->task->marker) && result_failed(result)) {
        result->cause = WIRE__RESULT__CAUSE__MEMORY_LIMIT;
    } else if (was_killed_in_shortage(attempt, peak_bytes)) {
        result->cause = WIRE__RESULT__CAUSE__MEMORY_SHORT;
        result->peak_bytes = peak_bytes;
    }
}
