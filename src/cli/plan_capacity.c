#include "cli/plan.h"
#include "host/machine.h"
#include "wire/amount.h"
#include "wire/proto.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

static uint64_t count_gpus(struct plan *plan, const Wire__Amount *declared)
{
    struct words *names = &plan->gpus;
    machine_gpus(names);
    const size_t count = MIN(declared ? declared->amount : names->count, AMOUNT_MAX_GPUS);
    if (count > names->count) {
        words_free(names);
        while (names->count < count)
            words_adopt(names, alloc_format("%zu", names->count));
    }
    return count;
}

static uint64_t supply_of(struct plan *plan, const Wire__Amount *need)
{
    const struct options *options = plan->options;
    const Wire__Amount *declared = amount_find(options->have, options->have_count, need->name);
    if (strcmp(need->name, AMOUNT_GPUS) == 0)
        return count_gpus(plan, declared);
    if (declared)
        return declared->amount;
    if (strcmp(need->name, AMOUNT_CPUS) == 0)
        return (uint64_t)plan->cpus * AMOUNT_PER_CPU;
    if (strcmp(need->name, AMOUNT_MEMORY) == 0)
        return machine_memory_bytes();
    return 0;
}

static double as_typed(const char *name, uint64_t amount)
{
    if (strcmp(name, AMOUNT_CPUS) == 0)
        return (double)amount / AMOUNT_PER_CPU;
    return strcmp(name, AMOUNT_MEMORY) == 0 ? (double)(amount >> 20) : (double)amount;
}

static bool check_fit(const Wire__Amount *need, uint64_t supply, struct error *error)
{
    const char *unit = strcmp(need->name, AMOUNT_MEMORY) == 0 ? "M" : "";
    return supply >= need->amount ||
           fail(error,
                "a task needs %s=%.15g%s, but this machine has %.15g%s; --have %s=N declares more",
                need->name, as_typed(need->name, need->amount), unit, as_typed(need->name, supply),
                unit, need->name);
}

bool plan_capacity(struct plan *plan, struct error *error)
{
    const struct options *options = plan->options;
    const Wire__Job *spec = &options->job;
    Wire__Hello capacity = WIRE__HELLO__INIT;
    Wire__Amount *amounts = alloc_zeroed(spec->n_needs, sizeof *amounts);
    capacity.resources = alloc_zeroed(spec->n_needs, sizeof(Wire__Amount *));
    const uint64_t declared_cpus = amount_of(options->have, options->have_count, AMOUNT_CPUS);
    if (declared_cpus)
        plan->cpus = (uint32_t)MIN(howmany(declared_cpus, AMOUNT_PER_CPU), OPTIONS_SLOTS_MAX);
    bool fits = options_slots(options->jobs, plan->cpus, &capacity.slots, error);
    for (size_t i = 0; fits && i < spec->n_needs; i++) {
        const Wire__Amount *need = spec->needs[i];
        amounts[i] = *need;
        amounts[i].amount = supply_of(plan, need);
        capacity.resources[capacity.n_resources++] = &amounts[i];
        fits = options->dry_run || check_fit(need, amounts[i].amount, error);
        /* A share of a core asks for more tasks than cores, unless -j says otherwise. */
        if (!options->jobs && strcmp(need->name, AMOUNT_CPUS) == 0)
            capacity.slots =
                (uint32_t)MAX(MIN(amounts[i].amount / need->amount, OPTIONS_SLOTS_MAX), 1);
    }
    plan->capacity = proto_copy(&capacity);
    free(capacity.resources);
    free(amounts);
    return fits;
}
