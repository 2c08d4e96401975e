#include "cli/plan.h"
#include "wire/amount.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

/* -j as an agent's --slots takes it, where 0 would mean none and a file would be another host's. */
static char *describe_slots(const struct options *options)
{
    const uint64_t need = amount_of(options->job.needs, options->job.n_needs, AMOUNT_CPUS);
    if (!options->jobs)
        return alloc_format("%" PRIu64 "%%", need ? MAX(AMOUNT_PER_CPU / need, 1) * 100 : 100);
    uint32_t slots = 0;
    struct error checked_already;
    if (options_slots(options->jobs, 1, &slots, &checked_already) && slots == OPTIONS_SLOTS_MAX)
        return alloc_format("%" PRIu32, slots);
    struct buffer text = {0};
    if (!options_jobs_text(options->jobs, &text, &checked_already))
        buffer_add_text(&text, options->jobs);
    return buffer_take(&text);
}

/* As in GNU parallel, "." is the same place below each host's home, if it is below ours. */
static bool choose_directory(struct plan *plan, struct error *error)
{
    Wire__Job *spec = &plan->options->job;
    spec->login_directory = true;
    if (strcmp(spec->workdir, ".") != 0)
        return true;
    char *here = getcwd(NULL, 0);
    if (!here)
        return fail_errno(error, "cannot tell the current directory");
    const char *variable = getenv("HOME");
    char *home = variable ? realpath(variable, NULL) : NULL;
    const size_t size = home ? strlen(home) : 0;
    const bool below = home && strncmp(here, home, size) == 0 && (!here[size] || here[size] == '/');
    spec->login_subdirectory =
        plan_keep(plan, below ? alloc_format(".%s", here + size) : alloc_string(here));
    free(home);
    free(here);
    return true;
}

bool plan_hosts(struct plan *plan, struct error *error)
{
    struct options *options = plan->options;
    if (!logins_read(&plan->logins, &options->logins, error))
        return false;
    plan->host_slots = plan_keep(plan, describe_slots(options));
    const uint32_t own_cpus = plan->cpus;
    uint64_t total = 0;
    plan->cpus = 0;
    for (size_t i = 0; i < plan->logins.count; i++) {
        const struct login *login = &plan->logins.items[i];
        const uint32_t cpus = login->cpus ? login->cpus : own_cpus;
        uint32_t slots = 0;
        if (!options_slots(plan->host_slots, cpus, &slots, error))
            return false;
        total += slots;
        if (login->program) {
            plan->has_hosts = true;
        } else {
            plan->cpus = cpus;
            plan->own_slots = slots;
        }
    }
    plan->capacity->slots = (uint32_t)total;
    if (!plan->has_hosts)
        return true;
    if (options->job.capture == WIRE__JOB__CAPTURE__INHERIT)
        options->job.capture = WIRE__JOB__CAPTURE__STREAM;
    return choose_directory(plan, error);
}
