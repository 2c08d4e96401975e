/* muster output, and muster fetch: both walk a job's outcomes in input order. */
#include "base/console.h"
#include "cli/command.h"
#include "cli/job_operand.h"
#include "client/output/dissent.h"
#include "client/output/presenter.h"
#include "client/output/results_table.h"
#include "client/output/unpacker.h"
#include "client/pool/follower.h"
#include "client/pool/pool_job.h"
#include "client/pool/session.h"
#include "host/clock.h"
#include "host/signals.h"
#include "spec/options/flags.h"
#include "store/tree.h"
#include "wire/ending.h"
#include "wire/proto.h"
#include "wire/result.h"
#include "wire/stage_id.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static const struct flags_help output_help = {
    .synopsis = "muster output JOB [SEQ] [OPTION]...",
    .description =
        "Prints the accepted output of a pool's job, in input order, or that of task number SEQ. "
        "Of a task that runs or was cancelled, that is what it has printed so far.",
    .epilogue = "Example: muster output 12 --failed --stderr"};

static const struct flags_help fetch_help = {
    .synopsis = "muster fetch JOB [DIR] [--failed]",
    .description =
        "Writes the files that a job's tasks returned into DIR, or the current directory.",
    .epilogue = "Example: muster fetch 12 results"};

struct output_walk {
    struct session session;
    Wire__Request request;
    const char *directory;       /* for fetch; NULL for output */
    struct results_table *table; /* --json */
    bool wants_stderr;
    bool unfinished;
    bool follows;
    struct follower follower;
    bool has_printed; /* of a running task */

    struct presenter presenter;
    /* The page at hand. */
    const Wire__Response *page;
    struct error *error;
    bool written;
};

/* NULL if nothing of the result is to be printed. */
static const Wire__Output *output_of(const struct output_walk *walk, const Wire__Result *result)
{
    if (walk->directory || (walk->request.failed_only && !result_failed(result)))
        return NULL;
    return walk->wants_stderr ? result->err : result->out;
}

static void list_blobs(const struct output_walk *walk, const Wire__Result *result,
                       struct deque *blobs)
{
    const Wire__Output *output = output_of(walk, result);
    if (output && output->blob)
        deque_push_back(blobs, output->blob);
    if (walk->table && result->err && result->err->blob)
        deque_push_back(blobs, result->err->blob);
    const bool left = walk->request.left_files;
    Wire__File *const *files = left ? result->left_files : result->files;
    for (size_t i = 0; walk->directory && i < (left ? result->n_left_files : result->n_files); i++)
        if (files[i]->blob)
            deque_push_back(blobs, files[i]->blob);
}

/* The caller frees *path. */
static bool locate(struct output_walk *walk, const Wire__Output *output,
                   struct record_output *place, char **path)
{
    if (!output)
        return true;
    *path = store_locate(walk->session.store, output->blob);
    *place = (struct record_output){
        .data = (const char *)output->data.data, .path = *path, .size = output->size};
    return !output->blob || *path ||
           fail(walk->error, "a task's output is missing from the temporary store");
}

/* As --results writes it, but for the command, which the coordinator does not expand. */
static bool print_row(struct output_walk *walk, const Wire__Task *task, const Wire__Result *result)
{
    if (walk->request.failed_only && !result_failed(result))
        return true;
    struct record record = {
        .values = {.args = {(const char *)task->args.data, task->args.len}, .seq = task->seq},
        .command = "",
        .host = result->host,
        .start_unix_us = result->start_unix_us,
        .runtime_us = result->runtime_us,
        .exit_code = result->exit_code,
        .signal = result->signal,
        .received_bytes = result->out ? result->out->size : 0};
    char *paths[2] = {NULL, NULL};
    const bool printed = locate(walk, result->out, &record.out, &paths[0]) &&
                         locate(walk, result->err, &record.err, &paths[1]) &&
                         results_table_write(walk->table, &record, walk->error);
    walk->presenter.reader_gone = !printed && errno == EPIPE;
    free(paths[0]);
    free(paths[1]);
    return printed;
}

static bool write_copy(struct output_walk *walk, const Wire__Outcome *outcome, size_t copy)
{
    const Wire__Result *result = result_copy(outcome->result, copy);
    const Wire__Output *output = output_of(walk, result);
    if (walk->table ? !print_row(walk, outcome->task, result)
                    : !presenter_print(&walk->presenter, STDOUT_FILENO, output, walk->error))
        return false;
    if (!walk->directory && !walk->wants_stderr && !result->out && result->streamed_out_bytes &&
        walk->page->jobs[0]->n_stages)
        console_say("the output of task %" PRIu64 " went to the next stage, and was dropped",
                    outcome->task->seq);
    if (result->cause == WIRE__RESULT__CAUSE__CANCELLED)
        console_say("task %" PRIu64 " was cancelled", outcome->task->seq);
    else if (result->trouble[0])
        console_say("task %" PRIu64 " failed: %s", outcome->task->seq, result->trouble);
    return !walk->directory || unpacker_unpack_below(walk->session.store, outcome->result, copy,
                                                     walk->directory, walk->error);
}

/* In a directory of the task's own, so that none can be taken for a result. */
static bool write_left_files(struct output_walk *walk, const Wire__Outcome *outcome)
{
    const Wire__Result *result = outcome->result;
    const Wire__JobView *job = walk->page->jobs[0];
    const uint64_t stage = stage_id_index(outcome->job);
    if (!result->n_left_files)
        return true;
    char *root = stage < job->n_stages
                     ? alloc_format("%s/failed-%s-%" PRIu64, walk->directory,
                                    job->stages[stage]->stage, outcome->task->seq)
                     : alloc_format("%s/failed-%" PRIu64, walk->directory, outcome->task->seq);
    const bool written = tree_unpack(walk->session.store, result->left_files, result->n_left_files,
                                     root, TREE_USER, walk->error);
    if (written)
        console_say("wrote what task %" PRIu64 " left into %s", outcome->task->seq, root);
    walk->has_printed = true;
    free(root);
    return written;
}

static void say_started_again(const struct output_walk *walk)
{
    if (walk->has_printed)
        console_say("task %" PRIu64 " has started again", walk->request.seq);
}

static bool write_outcome(struct output_walk *walk, const Wire__Outcome *stored)
{
    if (walk->request.left_files)
        return write_left_files(walk, stored);
    struct follower_rest rest;
    follower_end(&walk->follower, stored->task->seq, stored->result, &rest);
    if (!rest.result.streamed_out_bytes && !rest.result.streamed_err_bytes)
        say_started_again(walk);
    const Wire__Outcome *outcome = &(Wire__Outcome){.task = stored->task, .result = &rest.result};
    for (size_t copy = 0; copy <= outcome->result->n_copies; copy++)
        if (!write_copy(walk, outcome, copy))
            return false;
    struct buffer line = {0};
    dissent_describe(outcome->result, outcome->task->seq, &line);
    fputs(buffer_text(&line), stderr);
    buffer_free(&line);
    return true;
}

static void write_page(void *context)
{
    struct output_walk *walk = context;
    walk->written = true;
    for (size_t i = 0; walk->written && i < walk->page->n_outcomes; i++)
        walk->written = write_outcome(walk, walk->page->outcomes[i]);
}

static bool visit_page(void *context, const Wire__Response *page, struct error *error)
{
    struct output_walk *walk = context;
    if (walk->request.seq && !page->n_outcomes && !walk->page)
        return fail(error, "job %" PRIu64 " has no result for task %" PRIu64, walk->request.job,
                    walk->request.seq);
    walk->unfinished = walk->unfinished || (!page->jobs[0]->ended && !walk->request.seq);
    const Wire__JobView *job = page->jobs[0];
    const bool halted_on_success = ending_is_halt(job->cause) && !job->exit_status;
    if (!page->more && !walk->request.seq && job->ended && !halted_on_success &&
        !walk->request.left_files)
        pool_job_say_unfinished(job);
    struct deque blobs = {0};
    for (size_t i = 0; i < page->n_outcomes; i++)
        for (size_t copy = 0; copy <= page->outcomes[i]->result->n_copies; copy++)
            list_blobs(walk, result_copy(page->outcomes[i]->result, copy), &blobs);
    walk->page = page;
    walk->error = error;
    return session_work_on_blobs(&walk->session, &blobs, write_page, walk, error) && walk->written;
}

static void on_printed(void *context, const Wire__Task *task, const Wire__Chunk *chunk)
{
    (void)task;
    struct output_walk *walk = context;
    if (chunk->first)
        say_started_again(walk);
    walk->has_printed = true;
    struct error error;
    if (!presenter_print(&walk->presenter, STDOUT_FILENO,
                         walk->wants_stderr ? chunk->err : chunk->out, &error))
        session_fail(&walk->session, error.text);
}

/* Prints what the task prints while it runs. *runs says that it has not been followed to its end.
 */
static bool follow_task(struct output_walk *walk, bool *runs, struct error *error)
{
    enum { LOOK_MS = 200 };
    struct session *session = &walk->session;
    Wire__Request request = session_request(WIRE__REQUEST__KIND__JOB, walk->request.job);
    Wire__Response *page = session_ask(session, &request, error);
    const bool found = page && pool_job_find_stage(page->jobs[0], walk->request.stage,
                                                   &request.stage_index, error);
    proto_free(page);
    request.kind = WIRE__REQUEST__KIND__PROGRESS;
    request.seq = walk->request.seq;
    while (found && (page = session_ask(session, &request, error))) {
        const Wire__AttemptView__State state =
            page->n_attempts ? page->attempts[0]->state : WIRE__ATTEMPT_VIEW__STATE__DONE;
        const bool waits = state == WIRE__ATTEMPT_VIEW__STATE__WAITING && !page->jobs[0]->ended;
        proto_free(page);
        *runs = state == WIRE__ATTEMPT_VIEW__STATE__RUNNING || (walk->follows && waits);
        if (*runs && !walk->follower.session) {
            walk->follower = (struct follower){session, walk, .printed = on_printed};
            follower_start(&walk->follower, request.job, request.stage_index, request.seq);
        }
        for (const uint64_t end_ms = clock_steady_ms() + LOOK_MS;
             *runs && !session->failed && clock_steady_ms() < end_ms &&
             (walk->follows || !walk->follower.has_caught_up);)
            uv_run(&session->loop, UV_RUN_ONCE);
        if (!*runs || (!walk->follows && walk->follower.has_caught_up)) {
            follower_hold(&walk->follower, true);
            return !session->failed || fail(error, "%s", session->error.text);
        }
    }
    return false;
}

static int walk_job(struct output_walk *walk)
{
    struct session *session = &walk->session;
    struct error error;
    bool walked = session_open(session, &error) && session_open_store(session, NULL, &error);
    session->patient = true;
    walk->presenter.store = session->store;
    bool runs = false;
    walked = walked &&
             (!walk->request.seq || walk->table || walk->request.failed_only ||
              follow_task(walk, &runs, &error)) &&
             (runs || session_browse(session, walk->request, visit_page, walk, &error));
    follower_stop(&walk->follower);
    session_close(session);
    if (walk->presenter.reader_gone)
        signals_raise(SIGPIPE);
    if (walked && runs)
        console_say("task %" PRIu64 " is still running; --follow prints the rest as it comes",
                    walk->request.seq);
    if (walked && walk->request.left_files && !walk->has_printed)
        console_say("no failed or cancelled task has left any of its declared files");
    if (walked && walk->unfinished)
        console_say("job %" PRIu64 " has not ended, so more may come", walk->request.job);
    return walked ? 0 : console_fail(&error);
}

int command_output(size_t count, char *const *argv)
{
    struct output_walk walk = {.request = session_request(WIRE__REQUEST__KIND__OUTPUT, 0)};
    bool failed_only = false, json = false;
    const char *stage = "";
    struct flags flags = {
        "output", .help = &output_help, .max_operands = 2,
        .list = (const struct flag[]){
            {"--follow", NULL, "with SEQ: go on printing until the task has ended",
             .given = &walk.follows, .letter = 'f'},
            {"--failed", NULL, "only of the tasks that failed", .given = &failed_only},
            {"--stderr", NULL, "their standard error, in place of their standard output",
             .given = &walk.wants_stderr},
            {"--json", NULL, "a line for each task, with its values, exit status and both outputs",
             .given = &json},
            {"--stage", "NAME", "of that stage, in place of the last; --failed covers them all",
             .value = &stage},
            {0},
        }};
    if (!job_operand_parse(&flags, count, argv, &walk.request.job))
        return flags.status;
    struct error error;
    if (flags.operands[1] && !job_operand_parse_seq(flags.operands[1], &walk.request.seq, &error))
        return console_fail(&error);
    if (walk.follows && (!walk.request.seq || json || failed_only)) {
        console_say("--follow needs a task's number, and no --json or --failed; `muster tasks %s "
                    "--state running` lists them",
                    flags.operands[0]);
        return CONSOLE_FAILED;
    }
    walk.request.failed_only = walk.request.every_stage = failed_only;
    walk.request.stage = proto_borrow(stage);
    walk.wants_stderr = walk.wants_stderr && !json;
    const struct words no_columns = {0};
    struct error cannot_fail;
    walk.table = json ? results_table_open("-.json", &no_columns, false, &cannot_fail) : NULL;
    const int status = walk_job(&walk);
    results_table_close(walk.table);
    return status;
}

int command_fetch(size_t count, char *const *argv)
{
    struct output_walk walk = {.request = session_request(WIRE__REQUEST__KIND__OUTPUT, 0)};
    bool failed = false;
    struct flags flags = {
        "fetch", .help = &fetch_help, .max_operands = 2,
        .list = (const struct flag[]){
            {"--failed", NULL,
             "the declared files that failed and cancelled tasks left, in DIR/failed-SEQ",
             .given = &failed},
            {0},
        }};
    if (!job_operand_parse(&flags, count, argv, &walk.request.job))
        return flags.status;
    walk.request.every_stage = true;
    walk.request.left_files = failed;
    walk.directory = flags.operands[1] ? flags.operands[1] : ".";
    return walk_job(&walk);
}
