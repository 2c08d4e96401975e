/* The commands that steer a pool: `muster cancel`, `close`, `pause`, `resume`, `retry`, `remove`,
 * `drain` and `revoke`. */
#include "base/console.h"
#include "cli/command.h"
#include "cli/job_operand.h"
#include "client/pool/pool_job.h"
#include "client/pool/session.h"
#include "spec/options/flags.h"
#include "spec/plan/retry.h"
#include "wire/proto.h"
#include <stdio.h>

static bool ask(struct session *session, Wire__Request request, struct error *error)
{
    Wire__Response *response = session_ask(session, &request, error);
    const bool answered = response;
    proto_free(response);
    return answered;
}

static bool retry(struct session *session, uint64_t job, struct error *error)
{
    const Wire__Request request = session_request(WIRE__REQUEST__KIND__JOB, job);
    Wire__Response *response = session_ask(session, &request, error);
    struct file_notes notes = {0};
    const bool retried = response && retry_job(session, response->jobs[0], &notes, error);
    file_notes_say(&notes);
    if (retried && response->jobs[0]->lacks_items)
        pool_job_say_missing(response->jobs[0]);
    proto_free(response);
    return retried;
}

static bool steer(struct session *session, const Wire__Steer *order, struct error *error)
{
    if (order->action == WIRE__STEER__ACTION__RETRY)
        return retry(session, order->job, error);
    /* Only the ledger knows that a job has been removed. */
    if (order->job && !ask(session, session_request(WIRE__REQUEST__KIND__JOB, order->job), error))
        return false;
    if (!session_steer(session, order, error))
        return false;
    if (order->action == WIRE__STEER__ACTION__REMOVE)
        return ask(session, session_request(WIRE__REQUEST__KIND__SWEEP, 0), error);
    return true;
}

static int send_order(const struct flags *flags, const Wire__Steer *order)
{
    struct session session;
    struct error error;
    const bool steered = session_open(&session, &error) && steer(&session, order, &error);
    session_close(&session);
    if (!steered)
        console_say("cannot %s %s: %s", flags->command, flags->operands[0], error.text);
    return steered ? 0 : CONSOLE_FAILED;
}

static int steer_job(const char *name, const char *meaning, Wire__Steer__Action action,
                     size_t count, char *const *argv)
{
    char synopsis[32], example[48];
    snprintf(synopsis, sizeof synopsis, "muster %s JOB", name);
    snprintf(example, sizeof example, "Example: muster %s 12", name);
    struct flags flags = {name, .help = &(struct flags_help){synopsis, meaning, example}};
    Wire__Steer order = WIRE__STEER__INIT;
    order.action = action;
    if (job_operand_parse(&flags, count, argv, &order.job))
        flags.status = send_order(&flags, &order);
    return flags.status;
}

int command_cancel(size_t count, char *const *argv)
{
    return steer_job("cancel", "Kills a job's running tasks, and starts no more. Its results stay.",
                     WIRE__STEER__ACTION__CANCEL, count, argv);
}

int command_close(size_t count, char *const *argv)
{
    return steer_job(
        "close",
        "Lets a job from `muster submit --open` end, once its tasks have. It takes no more.",
        WIRE__STEER__ACTION__CLOSE, count, argv);
}

int command_pause(size_t count, char *const *argv)
{
    return steer_job("pause", "Starts no more of a job's tasks until `muster resume`.",
                     WIRE__STEER__ACTION__PAUSE, count, argv);
}

int command_resume(size_t count, char *const *argv)
{
    return steer_job("resume", "Lets a paused job go on. For a local run, see `run --resume`.",
                     WIRE__STEER__ACTION__RESUME, count, argv);
}

int command_retry(size_t count, char *const *argv)
{
    return steer_job("retry",
                     "Runs an ended job's failed and unfinished tasks again, with their input "
                     "files as they are now. A graph need not have ended: its failed and blocked "
                     "tasks wait again.",
                     WIRE__STEER__ACTION__RETRY, count, argv);
}

int command_remove(size_t count, char *const *argv)
{
    return steer_job("remove", "Deletes an ended job from the pool, with its output and files.",
                     WIRE__STEER__ACTION__REMOVE, count, argv);
}

int command_drain(size_t count, char *const *argv)
{
    static const struct flags_help help = {
        .synopsis = "muster drain NODE [--undo]",
        .description = "Lets a node finish its running tasks, and gives it no more.",
        .epilogue = "Example: muster drain lab7"};
    bool undo = false;
    struct flags flags = {"drain", .help = &help, .min_operands = 1, .max_operands = 1,
                          .list = (const struct flag[]){
                              {"--undo", NULL, "give it tasks again", .given = &undo},
                              {0},
                          }};
    if (!flags_parse(&flags, count, argv))
        return flags.status;
    Wire__Steer order = WIRE__STEER__INIT;
    order.action = undo ? WIRE__STEER__ACTION__UNDRAIN_NODE : WIRE__STEER__ACTION__DRAIN_NODE;
    order.node = proto_borrow(flags.operands[0]);
    return send_order(&flags, &order);
}

int command_revoke(size_t count, char *const *argv)
{
    static const struct flags_help help = {
        .synopsis = "muster revoke NODE",
        .description = "Puts a worker or a user out of the pool. A worker's tasks run elsewhere. "
                       "It can come back only with a token that is still valid.",
        .epilogue = "Example: muster revoke lab7"};
    struct flags flags = {"revoke", .help = &help, .min_operands = 1, .max_operands = 1};
    if (!flags_parse(&flags, count, argv))
        return flags.status;
    Wire__Request request = session_request(WIRE__REQUEST__KIND__REVOKE, 0);
    request.node = proto_borrow(flags.operands[0]);
    struct error error;
    Wire__Response *response = session_ask_once(&request, &error);
    const int status = response ? 0 : console_fail(&error);
    proto_free(response);
    return status;
}
