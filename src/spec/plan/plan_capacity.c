/* Works out a run's slots, and checks that a task fits this machine. */
#include "base/units.h"
#include "host/gpus.h"
#include "host/slurm/launcher.h"
#include "host/slurm/slurm_deadline.h"
#include "spec/plan/capacity.h"
#include "spec/plan/plan.h"
#include "wire/amount.h"
#include "wire/quorum.h"

#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

static bool check_fit(const Wire__Amount *need, uint64_t supply, struct error *error)
{
    const char *name = need->name;
    if (supply < need->amount && strcmp(name, AMOUNT_GPUS) == 0 && gpus_variable())
        return fail(error,
                    "a task needs gpus=%" PRIu64 ", but this machine has %" PRIu64
                    " that %s and --have allow",
                    need->amount, supply, gpus_variable());
    return supply >= need->amount ||
           fail(error,
                "a task needs %s=%.15g%s, but this machine has %.15g%s; --have %s=N declares more",
                name, amount_as_typed(name, need->amount), amount_unit(name),
                amount_as_typed(name, supply), amount_unit(name), name);
}

static const char *keys_of(const Wire__Amount *need)
{
    return strcmp(need->name, AMOUNT_CPUS) == 0     ? "cpus need"
           : strcmp(need->name, AMOUNT_MEMORY) == 0 ? "mem need"
           : strcmp(need->name, AMOUNT_GPUS) == 0   ? "gpus need"
                                                    : "need";
}

static bool read_margin(struct plan *plan, struct error *error)
{
    const char *text = plan->options->stop_before;
    plan->stop_before_ms = plan->quiet ? 0 : SLURM_DEADLINE_USUAL_MARGIN;
    return !text || units_duration_ms(text, &plan->stop_before_ms, error) ||
           fail(error, "--stop-before %s: use a duration such as 90s or 5m", text);
}

bool plan_capacity(struct plan *plan, struct error *error)
{
    const struct options *options = plan->options;
    const Wire__Job *spec = &options->job;
    const struct ranks *ranks = plan->ranks = options->ranks;
    Wire__Hello *capacity = plan->capacity =
        capacity_describe(ranks ? options->rank_name : NULL, options->have, options->have_count,
                          ranks ? options->rank_slurm_allocation : NULL, &plan->gpus);
    plan->cpus = options->cpu_unit ? MIN(capacity->slots, machine_count(options->cpu_unit))
                                   : capacity->slots;
    launcher_claim();
    if (!read_margin(plan, error) || (ranks && !plan_ranks(plan, error)))
        return false;
    if (login_options_given(&options->logins) && !plan_hosts(plan, error))
        return false;
    const size_t nodes = ranks ? options->rank_count : plan->has_hosts ? plan->logins.count : 1;
    if (nodes < quorum_of(spec) && !options->dry_run)
        return fail_about(error, quorum_option(spec),
                          "too few nodes: %s %" PRIu32
                          " needs that many, and this run has %zu; %s more",
                          quorum_option(spec), quorum_of(spec), nodes,
                          spec->stage ? "--pool brings" : "-S and --pool bring");
    if (plan->has_hosts)
        return true;
    plan->options->job.balance = 0; /* with nobody to steal from, it would only slow each start */
    if (!options_slots(options->jobs, plan->cpus, &capacity->slots, error))
        return false;
    for (size_t i = 0; i < spec->n_needs; i++) {
        const Wire__Amount *need = spec->needs[i];
        const uint64_t supply = amount_of(capacity->resources, capacity->n_resources, need->name);
        if (!options->dry_run && !check_fit(need, supply, error))
            return error_about(error, keys_of(need));
        /* A share of a core asks for more tasks than cores, unless -j says otherwise. */
        if (!options->jobs && strcmp(need->name, AMOUNT_CPUS) == 0)
            capacity->slots = (uint32_t)MAX(MIN(supply / need->amount, OPTIONS_SLOTS_MAX), 1);
    }
    return true;
}
