#include "cli/command.h"
#include "cli/plan.h"
#include "cli/session.h"
#include "host/machine.h"
#include "wire/proto.h"
#include "wire/quorum.h"
#include "wire/vet.h"

#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

struct supply {
    uint64_t nodes; /* with a slot */
    uint64_t slots;
    uint32_t most_slots; /* of one node */
};

static bool count_slots(void *context, const Wire__Response *page, struct error *error)
{
    (void)error;
    struct supply *supply = context;
    for (size_t i = 0; i < page->n_nodes; i++) {
        if (strcmp(page->nodes[i]->state, "lost") == 0)
            continue;
        supply->nodes += page->nodes[i]->slots > 0;
        supply->slots += page->nodes[i]->slots;
        supply->most_slots = MAX(supply->most_slots, page->nodes[i]->slots);
    }
    return true;
}

static bool check_options(const struct options *options, struct error *error)
{
    if (options->resume_from || (options->resume != OPTIONS_AFRESH && !options->joblog))
        return fail(error, "a pool resumes a job with `muster retry JOB`; --resume and its kin "
                           "work there only with --joblog");
    if (login_options_given(&options->logins))
        return fail(error, "-S cannot be combined with a pool; `muster up` adds SSH hosts to one");
    if (options->ledger)
        return fail(error, "--ledger is for a local run; a pool keeps its own");
    if (options->stop_before)
        return fail(error, "--stop-before is for a run in an allocation; a pool outlasts those");
    if (options->have_count)
        return fail(error, "in a pool, --have is an option of `muster join`");
    const bool resumes = options->resume != OPTIONS_AFRESH;
    const char *unheard = options->joblog && !resumes ? "--joblog"
                          : options->results          ? "--results"
                          : options->files            ? "--files"
                          : options->tag              ? "--tag"
                                                      : NULL;
    return !options->submit || !unheard ||
           fail(error, "submit leaves before any output comes, so %s needs `%s --pool`", unheard,
                options->job.stage ? "job" : "run");
}

static bool check_quorum(const struct options *options, uint64_t nodes, struct error *error)
{
    const uint32_t quorum = quorum_of(&options->job);
    if (quorum == 1 || nodes >= quorum || options->dry_run)
        return true;
    error_format(
        error, "too few nodes: %s %" PRIu32 " needs that many, and the pool has %" PRIu64 "; %s",
        quorum_option(&options->job), quorum, nodes,
        options->submit ? "the job waits for more" : "`muster submit` would wait for more");
    if (options->submit)
        command_say("%s", error->text);
    return options->submit;
}

bool plan_pool(struct plan *plan, struct error *error)
{
    struct options *options = plan->options;
    struct supply supply = {0};
    if (!check_options(options, error) ||
        (!options->dry_run &&
         !session_browse_once(WIRE__REQUEST__KIND__NODES, count_slots, &supply, error)) ||
        !check_quorum(options, supply.nodes, error))
        return false;
    plan->cpus = supply.most_slots ? supply.most_slots : machine_cpus();
    if (options->jobs && !options_slots(options->jobs, plan->cpus, &options->job.max_slots, error))
        return false;
    options->job.capture = WIRE__JOB__CAPTURE__GROUP;
    /* For -X and --pipepart, which cut their input to suit the slots. */
    plan->capacity = proto_new(&wire__hello__descriptor);
    plan->capacity->slots = supply.slots ? (uint32_t)MIN(supply.slots, VET_MAX_SLOTS) : plan->cpus;
    return true;
}
