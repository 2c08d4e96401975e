/* Plans a run that has other workers: the SSH hosts of -S, or ranks. */
#include "spec/plan/plan.h"
#include "wire/amount.h"
#include "wire/proto.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

/* -j as an agent's --slots takes it, where 0 would mean none and a file would be another host's. */
char *plan_describe_slots(const struct options *options)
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

void plan_describe_have(const struct options *options, struct words *have)
{
    for (size_t i = 0; i < options->have_count; i++) {
        const char *name = options->have[i]->name;
        words_adopt(have, alloc_format("%s=%.17g%s", name,
                                       amount_as_typed(name, options->have[i]->amount),
                                       amount_unit(name)));
    }
}

/* Tasks elsewhere cannot write to our descriptors. */
static void expect_hosts(struct plan *plan)
{
    plan->has_hosts = true;
    plan->options->job.awaits_hosts = true;
    plan->options->job.reads_terminal = plan->options->sharing == OPTIONS_SHARES_TERMINAL;
    if (plan->options->job.capture == WIRE__JOB__CAPTURE__INHERIT)
        plan->options->job.capture = WIRE__JOB__CAPTURE__STREAM;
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
    plan->host_slots = plan_keep(plan, plan_describe_slots(options));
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
            expect_hosts(plan);
        } else {
            plan->cpus = cpus;
            plan->own_slots = slots;
        }
    }
    plan->capacity->slots = (uint32_t)total;
    return !plan->has_hosts || choose_directory(plan, error);
}

char *plan_join_groups(const struct words *groups)
{
    struct buffer text = {0};
    for (size_t i = 0; i < groups->count; i++)
        buffer_format(&text, "%s%s", i ? "+" : "", groups->items[i]);
    return buffer_take(&text);
}

static void offer_own_groups(struct plan *plan, const struct login *login)
{
    Wire__Hello *hello = plan->capacity;
    struct words groups = {0};
    login_add_groups(login, &groups);
    setenv("PARALLEL_HOSTGROUPS", plan_keep(plan, plan_join_groups(&groups)), 1);
    hello->resources =
        alloc_resize(hello->resources, hello->n_resources + groups.count, sizeof(Wire__Amount *));
    for (size_t i = 0; i < groups.count; i++) {
        Wire__Amount *label = proto_new(&wire__amount__descriptor);
        label->name = alloc_format("%c%s", AMOUNT_LABEL_MARK, groups.items[i]);
        label->amount = OPTIONS_SLOTS_MAX;
        hello->resources[hello->n_resources++] = label;
    }
    words_free(&groups);
}

bool plan_host_groups(struct plan *plan, struct error *error)
{
    struct options *options = plan->options;
    struct words *names = &plan->source.host_groups.names;
    if (options->pool || options->ranks || options->job.stage || options->job.graph)
        return fail(error, "--hostgroups is for the hosts of -S; a pool has --have and --need");
    if (!plan->logins.count && !logins_add(&plan->logins, ":", NULL, error))
        return false;
    for (size_t i = 0; i < plan->logins.count; i++) {
        const struct login *login = &plan->logins.items[i];
        if (strchr(login->groups, '='))
            return fail(error, "--hostgroups: a group of %s has = in its name", login->name);
        login_add_groups(login, names);
        if (!login->program)
            offer_own_groups(plan, login);
    }
    /* This is for tasks that name no group. */
    setenv("PARALLEL_ARGHOSTGROUPS", plan_keep(plan, plan_join_groups(names)), 1);
    words_add(&options->variables, "PARALLEL_ARGHOSTGROUPS");
    return true;
}

bool plan_ranks(struct plan *plan, struct error *error)
{
    if (login_options_given(&plan->options->logins))
        return fail(error, "-S cannot be combined with the ranks of mpirun or srun");
    expect_hosts(plan);
    plan->host_slots = plan_keep(plan, plan_describe_slots(plan->options));
    if (!options_slots(plan->host_slots, plan->cpus, &plan->own_slots, error))
        return false;
    plan->capacity->slots =
        (uint32_t)MIN((uint64_t)plan->own_slots * plan->options->rank_count, UINT32_MAX);
    return true;
}
