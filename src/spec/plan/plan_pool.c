/* Plans a run for a pool, whose slots it asks for when the input is cut to suit them. */
#include "base/console.h"
#include "client/pool/session.h"
#include "host/machine.h"
#include "spec/plan/plan.h"
#include "wire/proto.h"
#include "wire/quorum.h"
#include "wire/validate.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>

static bool check_options(const struct options *options, struct error *error)
{
    if (options->resume_from || (options->resume == OPTIONS_RETRY_FAILED && !options->joblog))
        return fail(error, "a pool runs a job's failed tasks again with `muster retry JOB`, and "
                           "--resume takes up the last job of the same command");
    if (options->resume != OPTIONS_AFRESH && options->dry_run && !options->joblog)
        return fail(error, "--dry-run does not ask the pool what --resume would skip; `muster "
                           "report JOB --csv` has the state of each task");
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
           fail_about(error, unheard,
                      "submit leaves before any output comes, so %s needs `%s --pool`", unheard,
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
        console_say("%s", error->text);
    return options->submit || error_about(error, quorum_option(&options->job));
}

/* The list then belongs to the options. */
static bool find_jobs(const struct words *typed, const char *option, uint64_t **jobs, size_t *count,
                      struct error *error)
{
    struct session session;
    struct error why;
    bool found = session_open(&session, &why);
    for (size_t i = 0; found && i < typed->count; i++) {
        char *names = alloc_string(typed->items[i]), *rest = names;
        for (const char *name; found && (name = strsep(&rest, ","));) {
            Wire__Response *response =
                *count < VALIDATE_MAX_AFTER ||
                        fail(&why, "it takes at most %d jobs", VALIDATE_MAX_AFTER)
                    ? session_find_job(&session, name, &why)
                    : NULL;
            found = response;
            *jobs = alloc_resize(*jobs, *count + 1, sizeof **jobs);
            (*jobs)[(*count)++] = found ? response->jobs[0]->id : 0;
            proto_free(response);
        }
        free(names);
    }
    session_close(&session);
    return found || fail(error, "%s: %s", option, why.text);
}

static bool find_predecessors(struct options *options, struct error *error)
{
    Wire__Job *job = &options->job;
    return options->dry_run ||
           ((!options->after.count ||
             find_jobs(&options->after, "--after", &job->after, &job->n_after, error)) &&
            (!options->after_any.count || find_jobs(&options->after_any, "--after-any",
                                                    &job->after_any, &job->n_after_any, error)));
}

bool plan_pool(struct plan *plan, struct error *error)
{
    struct options *options = plan->options;
    struct session_supply supply = {0};
    if (!check_options(options, error) ||
        (!options->dry_run && !options->exec &&
         !session_browse_once(WIRE__REQUEST__KIND__NODES, session_count_supply, &supply, error)) ||
        !check_quorum(options, supply.nodes, error) || !find_predecessors(options, error))
        return false;
    plan->cpus = supply.most_slots ? supply.most_slots : machine_cpus();
    if (options->jobs && !options_slots(options->jobs, plan->cpus, &options->job.max_slots, error))
        return false;
    if (options->joblog) {
        struct stat log;
        plan->starts_joblog = stat(options->joblog, &log) != 0 || log.st_size == 0;
        options->job.joblog = proto_borrow(options->joblog);
    }
    if (options->job.capture != WIRE__JOB__CAPTURE__GROUP && !options->submit &&
        !options->results && !options->files)
        options->follows = options->job.capture == WIRE__JOB__CAPTURE__STREAM || options->tag
                               ? OPTIONS_FOLLOWS_LINES
                               : OPTIONS_FOLLOWS_BYTES;
    options->job.capture = WIRE__JOB__CAPTURE__GROUP;
    /* For -X and --pipepart, which cut their input to suit the slots. */
    plan->capacity = proto_new(&wire__hello__descriptor);
    plan->capacity->slots =
        supply.slots ? (uint32_t)MIN(supply.slots, VALIDATE_MAX_SLOTS) : plan->cpus;
    return true;
}
