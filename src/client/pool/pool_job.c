#include "client/pool/pool_job.h"

#include "base/console.h"
#include "base/error.h"
#include "base/text.h"
#include "base/units.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

bool pool_job_parse_id(const char *text, uint64_t *id)
{
    struct error no_number;
    return units_count(text, UNITS_MAX, id, &no_number) && *id > 0;
}

bool pool_job_find_stage(const Wire__JobView *job, const char *name, uint32_t *index,
                         struct error *error)
{
    struct buffer names = {0};
    for (*index = 0; *index < job->n_stages; ++*index) {
        if (name[0] ? strcmp(job->stages[*index]->stage, name) == 0 : *index + 1 == job->n_stages)
            break;
        buffer_format(&names, "%s%s", *index ? ", " : "", job->stages[*index]->stage);
    }
    const bool found = !name[0] || *index < job->n_stages ||
                       fail(error, "job %" PRIu64 " has no stage '%s'; it has %s", job->id, name,
                            job->n_stages ? buffer_text(&names) : "none");
    buffer_free(&names);
    return found;
}

/* Whether it has run out of tasks without ever getting the end of its list. */
static bool lacks_list(const Wire__JobView *job)
{
    return job->ended && job->lacks_items && job->cause == WIRE__ENDED__CAUSE__COMPLETE;
}

static bool fail_missing(const Wire__JobView *job, struct error *error)
{
    const uint64_t tasks = job->received;
    char total[32] = "";
    if (job->total > tasks)
        snprintf(total, sizeof total, " of %" PRIu64, job->total);
    return fail(error,
                "job %" PRIu64 " is incomplete: it has only %" PRIu64
                " task%s%s, and the rest of its list is missing because its submitter never sent "
                "it; to supply that, repeat the command that submitted it, with --resume",
                job->id, tasks, text_plural(tasks), total);
}

void pool_job_say_missing(const Wire__JobView *job)
{
    struct error error;
    fail_missing(job, &error);
    console_fail(&error);
}

/* False if the ended job has work left. */
static bool check_finished(const Wire__JobView *job, struct error *error)
{
    if (job->lacks_items)
        return fail_missing(job, error);
    return (job->sealed && job->received == job->done + job->failed) ||
           fail(error,
                "job %" PRIu64 " ended as %s before all its tasks had run; `muster retry %" PRIu64
                "` runs the rest",
                job->id, pool_job_state(job), job->id);
}

void pool_job_say_unfinished(const Wire__JobView *job)
{
    struct error error;
    if (!check_finished(job, &error))
        console_fail(&error);
}

const char *pool_job_state(const Wire__JobView *job)
{
    if (!job->ended && job->cause != WIRE__ENDED__CAUSE__COMPLETE)
        return "stopping";
    if (!job->ended)
        return job->paused ? "paused" : job->running ? "running" : "waiting";
    if (lacks_list(job))
        return "incomplete";
    switch (job->cause) {
    case WIRE__ENDED__CAUSE__HALTED_SOON:
    case WIRE__ENDED__CAUSE__HALTED_NOW:
        return "halted";
    case WIRE__ENDED__CAUSE__STOPPED:
        return "stopped";
    case WIRE__ENDED__CAUSE__CANCELLED:
        return "cancelled";
    default:
        return job->failed || job->trouble[0] ? "failed" : "done";
    }
}

void pool_job_say_left(uint64_t job)
{
    console_say("job %" PRIu64 " may still be running; `muster cancel %" PRIu64 "` ends it", job,
                job);
}

/* False if the ended job could not be carried out. */
static bool check_carried_out(const Wire__JobView *job, struct error *error)
{
    if (lacks_list(job))
        return fail_missing(job, error);
    if (job->trouble[0])
        return fail(error, "%s", job->trouble);
    return job->cause != WIRE__ENDED__CAUSE__CANCELLED ||
           fail(error, "job %" PRIu64 " was cancelled", job->id);
}

/* Whoever stopped the job knows that it is not whole, but a script that waits for it does not. */
int pool_job_waiter_status(const Wire__JobView *job, struct error *error)
{
    const int status = (int)(job->exit_status & 255);
    const bool sound =
        check_carried_out(job, error) &&
        (status || job->cause != WIRE__ENDED__CAUSE__STOPPED || check_finished(job, error));
    return sound ? status : -1;
}

int pool_job_conclude(const Wire__JobView *job, bool quiet)
{
    struct error error;
    if (!check_carried_out(job, &error))
        return console_fail(&error);
    if (job->failed && !quiet && isatty(STDERR_FILENO))
        console_say("%" PRIu64 " of %" PRIu64 " task%s failed; `muster status %" PRIu64
                    "` lists them, and `muster retry %" PRIu64 "` runs them again",
                    job->failed, job->total, text_plural(job->total), job->id, job->id);
    return (int)(job->exit_status & 255);
}
