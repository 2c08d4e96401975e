#include "client/pool/pool_job.h"

#include "base/console.h"
#include "base/error.h"
#include "base/text.h"
#include "base/units.h"

#include <inttypes.h>
#include <unistd.h>

bool pool_job_parse_id(const char *text, uint64_t *id)
{
    struct error no_number;
    return units_count(text, UNITS_MAX, id, &no_number) && *id > 0;
}

/* Whether it has run out of tasks without ever getting the end of its list. */
static bool lacks_list(const Wire__JobView *job)
{
    return job->ended && job->lacks_items && job->cause == WIRE__ENDED__CAUSE__COMPLETE;
}

void pool_job_say_missing(const Wire__JobView *job)
{
    const uint64_t tasks = job->received;
    struct buffer text = {0};
    buffer_format(&text, "job %" PRIu64 " is incomplete: it has only %" PRIu64 " task%s", job->id,
                  tasks, text_plural(tasks));
    if (job->total > tasks)
        buffer_format(&text, " of %" PRIu64, job->total);
    console_say("%s, and the rest of its list is missing because its submitter never sent it; to "
                "supply that, repeat the command that submitted it, with --resume",
                text.data);
    buffer_free(&text);
}

bool pool_job_say_unfinished(const Wire__JobView *job)
{
    const uint64_t left = job->received - job->done - job->failed;
    if (job->lacks_items)
        pool_job_say_missing(job);
    else if (left || !job->sealed)
        console_say("job %" PRIu64
                    " ended as %s before all its tasks had run; `muster retry %" PRIu64
                    "` runs the rest",
                    job->id, pool_job_state(job), job->id);
    return left || !job->sealed;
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

int pool_job_conclude(const Wire__JobView *job, bool quiet)
{
    if (lacks_list(job)) {
        pool_job_say_missing(job);
        return CONSOLE_FAILED;
    }
    if (job->trouble[0]) {
        console_say("%s", job->trouble);
        return CONSOLE_FAILED;
    }
    if (job->cause == WIRE__ENDED__CAUSE__CANCELLED) {
        console_say("job %" PRIu64 " was cancelled", job->id);
        return CONSOLE_FAILED;
    }
    if (job->failed && !quiet && isatty(STDERR_FILENO))
        console_say("%" PRIu64 " of %" PRIu64 " task%s failed; `muster status %" PRIu64
                    "` lists them, and `muster retry %" PRIu64 "` runs them again",
                    job->failed, job->total, text_plural(job->total), job->id, job->id);
    return (int)(job->exit_status & 255);
}
