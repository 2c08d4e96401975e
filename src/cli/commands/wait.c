/* `muster wait` subscribes to a pool's job until it ends, and exits as `muster run` would have. */
#include "base/console.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/failures.h"
#include "cli/job_operand.h"
#include "client/pool/pool_job.h"
#include "client/pool/watch.h"
#include "spec/options/flags.h"
#include "wire/proto.h"

#include <inttypes.h>
#include <stdio.h>

static const struct flags_help help = {
    .synopsis = "muster wait JOB",
    .description =
        "Waits for a pool's job to end, and exits as `muster run` would, naming the first tasks "
        "that failed. It rides out a lost link, and Ctrl-C leaves the job running.",
    .epilogue = "Example: job=$(muster submit gzip ::: *.log) && muster wait \"$job\""};

static bool say_stall(void *context, const char *text, bool hopeless, struct error *error)
{
    (void)context, (void)hopeless, (void)error;
    console_say("%s", text);
    return true;
}

/* It prints no task's output, so nothing else would say what went wrong. */
static void list_failures(struct session *session, const Wire__JobView *job)
{
    struct buffer text = {0};
    struct error error;
    if (!failures_list_job(session, job, &text, &error))
        return;
    console_say("%" PRIu64 " of %" PRIu64 " task%s failed; `muster retry %" PRIu64 "` tries again",
                job->failed, job->total, text_plural(job->total), job->id);
    fputs(buffer_text(&text), stderr);
    buffer_free(&text);
}

static void name_faulty_nodes(struct session *session, uint64_t job)
{
    Wire__Request request = session_request(WIRE__REQUEST__KIND__FAILURE_GROUPS, job);
    struct error error;
    Wire__Response *page = session_ask(session, &request, &error);
    for (size_t i = 0; page && i < page->n_failure_groups; i++) {
        const Wire__FailureGroup *failure_group = page->failure_groups[i];
        if (failure_group->kind == WIRE__FAILURE_GROUP__KIND__DISSENT)
            console_say("%s was outvoted on %" PRIu64 " task%s%s%s", failure_group->cause,
                        failure_group->count, text_plural(failure_group->count),
                        failure_group->stage[0] ? " of stage " : "", failure_group->stage);
        else if (failure_group->kind == WIRE__FAILURE_GROUP__KIND__REPEAT)
            console_say("%" PRIu64 " task%s%s%s ran again, since %s seemed unable to run the job",
                        failure_group->count, text_plural(failure_group->count),
                        failure_group->stage[0] ? " of stage " : "", failure_group->stage,
                        failure_group->cause);
    }
    proto_free(page);
}

int command_wait(size_t count, char *const *argv)
{
    struct flags flags = {.command = "wait", .help = &help};
    uint64_t job;
    if (!job_operand_parse(&flags, count, argv, &job))
        return flags.status;
    struct session session;
    struct error error;
    Wire__JobView *end = session_open_patiently(&session, &error)
                             ? watch_await_end(&session, job, say_stall, NULL, &error)
                             : NULL;
    if (end && end->failed && end->cause != WIRE__ENDED__CAUSE__CANCELLED)
        list_failures(&session, end);
    if (end)
        name_faulty_nodes(&session, job);
    session_close(&session);
    const int status = end ? pool_job_waiter_status(end, &error) : -1;
    proto_free(end);
    return status < 0 ? console_fail(&error) : status;
}
