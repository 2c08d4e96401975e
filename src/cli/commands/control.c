/* The commands that steer a pool: `muster cancel`, `close`, `pause`, `resume`, `retry`, `set`,
 * `drain` and `revoke`. */
#include "base/console.h"
#include "cli/command.h"
#include "cli/job_operand.h"
#include "client/pool/pool_job.h"
#include "client/pool/session.h"
#include "spec/options/flags.h"
#include "spec/plan/order.h"
#include "wire/proto.h"
#include <stdio.h>

static int send_order(const struct flags *flags, const Wire__Steer *order, const char *stage)
{
    struct session session;
    struct file_notes notes = {0};
    struct error error;
    const Wire__Request request = order_request(order);
    Wire__Response *before =
        session_open(&session, &error) ? session_ask(&session, &request, &error) : NULL;
    const bool done = before && order_carry_out(&session, before, *order, stage, &notes, &error);
    session_close(&session);
    file_notes_say(&notes);
    if (!done)
        console_say("cannot %s %s: %s", flags->command, flags->operands[0], error.text);
    else if (order->action == WIRE__STEER__ACTION__RETRY && before->jobs[0]->lacks_items)
        pool_job_say_missing(before->jobs[0]);
    proto_free(before);
    return done ? 0 : CONSOLE_FAILED;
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
        flags.status = send_order(&flags, &order, "");
    return flags.status;
}

static int steer_tasks(const char *name, const struct flags_help *help, Wire__Steer__Action action,
                       size_t count, char *const *argv)
{
    struct words typed = {0};
    const char *stage = "";
    struct flags flags = {name, .help = help, .more_operands = &typed,
                          .list = (const struct flag[]){
                              {"--stage", "NAME", "the tasks are of that stage", .value = &stage},
                              {0},
                          }};
    Wire__Steer order = WIRE__STEER__INIT;
    struct spans spans = {0};
    struct error error;
    if (job_operand_parse(&flags, count, argv, &order.job)) {
        const bool parsed =
            order_parse_tasks(&typed, &spans, &error) &&
            (spans.count || !stage[0] || fail(&error, "--stage needs the numbers of tasks"));
        order.action = spans.count && action == WIRE__STEER__ACTION__CANCEL
                           ? WIRE__STEER__ACTION__CANCEL_TASKS
                           : action;
        order.spans = spans.items;
        order.n_spans = spans.count;
        flags.status = parsed ? send_order(&flags, &order, stage) : console_fail(&error);
    }
    spans_free(&spans);
    words_free(&typed);
    return flags.status;
}

int command_cancel(size_t count, char *const *argv)
{
    static const struct flags_help help = {
        .synopsis = "muster cancel JOB [SEQ]...",
        .description = "Kills a job's running tasks, and starts no more. Its results stay, and so "
                       "does what the killed tasks have printed. Given the numbers of tasks, or "
                       "ranges such as 3-7, it cancels only those, and the job goes on.",
        .epilogue = "Example: muster cancel 12 3 7-9"};
    return steer_tasks("cancel", &help, WIRE__STEER__ACTION__CANCEL, count, argv);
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
    static const struct flags_help help = {
        .synopsis = "muster retry JOB [SEQ]...",
        .description =
            "Runs an ended job's failed and unfinished tasks again, with their input files as they "
            "are now. Given the numbers of tasks, or ranges such as 3-7, it runs only those, and "
            "the job need not have ended. Nor need a graph, whose blocked tasks wait again.",
        .epilogue = "Example: muster retry 12 3"};
    return steer_tasks("retry", &help, WIRE__STEER__ACTION__RETRY, count, argv);
}

int command_set(size_t count, char *const *argv)
{
    static const struct flags_help help = {
        .synopsis = "muster set JOB [OPTION]...",
        .description = "Changes a job that has not ended. A new timeout also counts for the tasks "
                       "that run, from their start. A lower cap lets them finish.",
        .epilogue = "Example: muster set 12 --priority 5 --max-running 20"};
    struct order_overrides typed = {0};
    struct flags flags = {
        "set", .help = &help,
        .list = (const struct flag[]){
            {"--priority", "N", "a job with a higher one goes first", .value = &typed.priority},
            {"--max-running", "N", "the most tasks that run at once in the pool; 0 for no limit",
             .value = &typed.max_running},
            {"--retries", "N", "try a task up to N times", .value = &typed.retries},
            {"--timeout", "TIME|N%", "stop a task after that long; 0 for never",
             .value = &typed.timeout},
            {0},
        }};
    Wire__Overrides overrides;
    Wire__Steer order = WIRE__STEER__INIT;
    order.action = WIRE__STEER__ACTION__SET;
    order.overrides = &overrides;
    struct error error;
    if (!job_operand_parse(&flags, count, argv, &order.job))
        return flags.status;
    return order_parse_overrides(&typed, &overrides, &error) ? send_order(&flags, &order, "")
                                                             : console_fail(&error);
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
    return send_order(&flags, &order, "");
}

int command_revoke(size_t count, char *const *argv)
{
    static const struct flags_help help = {
        .synopsis = "muster revoke NAME",
        .description = "Puts a worker, a login or a user out of the pool. A worker's tasks run "
                       "elsewhere, and it can come back only with a token that is still valid. A "
                       "user loses every login and token, and their jobs stay.",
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
