#include "core/needs.h"

#include "wire/amount.h"
#include "wire/proto.h"

#include <assert.h>
#include <string.h>
#include <sys/param.h>

const Wire__Amount *needs_next(struct needs needs, size_t *cursor)
{
    const size_t own = needs.own ? needs.own->n_needs : 0;
    while (*cursor < own + needs.job->n_needs) {
        const size_t index = (*cursor)++;
        const Wire__Amount *need =
            index < own ? needs.own->needs[index] : needs.job->needs[index - own];
        const bool repeated = (own && amount_find(needs.own->needs, MIN(index, own), need->name)) ||
                              amount_find(needs.job->needs, index - MIN(index, own), need->name);
        if (need->amount && !repeated)
            return need;
    }
    return NULL;
}

uint64_t needs_amount(struct needs needs, const char *name)
{
    const Wire__Amount *own =
        needs.own ? amount_find(needs.own->needs, needs.own->n_needs, name) : NULL;
    return own ? own->amount : amount_of(needs.job->needs, needs.job->n_needs, name);
}

static uint64_t supply_of(const Wire__Hello *worker, const char *name)
{
    return amount_supply(worker->resources, worker->n_resources, name);
}

uint32_t needs_fit(struct needs needs, const Wire__Hello *worker)
{
    const uint32_t limit = needs.job->max_slots;
    uint64_t tasks = limit ? MIN(limit, worker->slots) : worker->slots;
    size_t cursor = 0;
    for (const Wire__Amount *need; (need = needs_next(needs, &cursor));)
        tasks = MIN(tasks, supply_of(worker, need->name) / need->amount);
    return (uint32_t)tasks;
}

static Wire__Amount *find_used(const struct usage *usage, const char *name)
{
    for (size_t i = 0; i < usage->amounts.count; i++) {
        Wire__Amount *used = deque_at(&usage->amounts, i);
        if (strcmp(used->name, name) == 0)
            return used;
    }
    return NULL;
}

void usage_count(struct usage *usage, struct needs needs, int sign)
{
    assert(sign > 0 || usage->tasks > 0);
    usage->tasks += (size_t)sign;
    size_t cursor = 0;
    for (const Wire__Amount *need; (need = needs_next(needs, &cursor));) {
        Wire__Amount *used = find_used(usage, need->name);
        if (used)
            used->amount += (uint64_t)sign * need->amount;
        else
            deque_push_back(&usage->amounts, proto_copy(need));
        usage->with_cores += strcmp(need->name, AMOUNT_CPUS) == 0 ? (size_t)sign : 0;
    }
}

/* What a task counts as that reserves no cores. */
static uint64_t slot_cores(const Wire__Hello *worker)
{
    return MAX(MIN(supply_of(worker, AMOUNT_CPUS) / MAX(worker->slots, 1), AMOUNT_PER_CPU), 1);
}

static uint64_t share_of(struct needs needs, const char *name, const Wire__Hello *worker)
{
    const uint64_t amount = needs_amount(needs, name);
    return amount || strcmp(name, AMOUNT_CPUS) != 0 ? amount : slot_cores(worker);
}

static uint64_t count_free(const struct usage *usage, const char *name, const Wire__Hello *worker)
{
    const Wire__Amount *reserved = find_used(usage, name);
    uint64_t used = reserved ? reserved->amount : 0;
    if (strcmp(name, AMOUNT_CPUS) == 0)
        used += (usage->tasks - usage->with_cores) * slot_cores(worker);
    const uint64_t supply = supply_of(worker, name);
    return supply - MIN(used, supply);
}

bool usage_has_room(const struct usage *usage, struct needs needs, const Wire__Hello *worker)
{
    if (usage->tasks >= worker->slots)
        return false;
    size_t cursor = 0;
    for (const Wire__Amount *need; (need = needs_next(needs, &cursor));)
        if (need->amount > count_free(usage, need->name, worker))
            return false;
    return !usage->with_cores ||
           share_of(needs, AMOUNT_CPUS, worker) <= count_free(usage, AMOUNT_CPUS, worker);
}

static bool leaves_too_little(const struct usage *usage, struct needs task, struct needs waiting,
                              const char *name, const Wire__Hello *worker)
{
    const uint64_t taken = share_of(task, name, worker),
                   available = count_free(usage, name, worker);
    return taken && share_of(waiting, name, worker) > available - MIN(taken, available);
}

bool usage_delays(const struct usage *usage, struct needs task, struct needs waiting,
                  const Wire__Hello *worker)
{
    if (usage->tasks + 2 > worker->slots)
        return true;
    size_t cursor = 0;
    for (const Wire__Amount *need; (need = needs_next(waiting, &cursor));)
        if (leaves_too_little(usage, task, waiting, need->name, worker))
            return true;
    return (usage->with_cores || needs_amount(task, AMOUNT_CPUS)) &&
           leaves_too_little(usage, task, waiting, AMOUNT_CPUS, worker);
}

void usage_free(struct usage *usage)
{
    deque_free(&usage->amounts, proto_free);
}
