#include "cli/run/pool_resume.h"

#include "base/console.h"
#include "base/text.h"
#include "cli/run/stage_resume.h"
#include "client/input/packer.h"
#include "client/pool/amender.h"
#include "ledger/browse/browse.h"
#include "ledger/recover.h"
#include "spec/plan/plan_recall.h"
#include "wire/proto.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { LEFT_OUT_PER_MESSAGE = 4096 };

/* The job that is being taken up. */
struct takeover {
    struct session *session;
    uint64_t job;
    bool live;
    struct file_notes notes;
};

/* One list, as it is matched with the tasks of a job without stages. */
struct matching {
    struct takeover *takeover;
    struct pool_resume *resume;
    struct plan *plan;
    struct amender amender;
    struct packer packer;
    struct source_task item;
    uint64_t unmatched;
    uint64_t first_unprinted; /* the oldest outcome that an earlier resume left out, or 0 */
    bool has_unwritten;       /* outcomes that no run has printed */
    bool has_failed;
    bool must_end; /* what the amender holds cannot be done to a live job */
    enum feed_status status;
    struct error *error;
};

/* Finding the job */

struct earlier_job_search {
    const Wire__Job *spec;
    char *command;
    Wire__JobView *found;
};

static bool look_for_job(void *context, const Wire__Response *page, struct error *error)
{
    (void)error;
    struct earlier_job_search *search = context;
    const Wire__Job *spec = search->spec;
    for (size_t i = 0; !search->found && i < page->n_jobs; i++) {
        const Wire__JobView *view = page->jobs[i];
        if (!view->foreign && !view->n_stages == !spec->stage &&
            strcmp(view->of_items ? "" : view->command, search->command) == 0 &&
            strcmp(view->directory, spec->directory) == 0 &&
            strcmp(view->element, spec->element) == 0 &&
            (!spec->joblog[0] || strcmp(view->joblog, spec->joblog) == 0))
            search->found = proto_copy(view);
    }
    return !search->found;
}

/* The newest job of this command in this directory, or NULL. */
static bool find_job(struct session *session, const Wire__Job *spec, Wire__JobView **job,
                     struct error *error)
{
    struct earlier_job_search search = {spec, browse_describe(spec), NULL};
    const bool browsed = session_browse(session, session_request(WIRE__REQUEST__KIND__JOBS, 0),
                                        look_for_job, &search, error);
    free(search.command);
    *job = search.found;
    return browsed || *job;
}

/* Steering it */

static bool steer(struct takeover *takeover, Wire__Steer__Action action, struct error *error)
{
    Wire__Steer order = WIRE__STEER__INIT;
    order.job = takeover->job;
    order.action = action;
    return session_steer(takeover->session, &order, error) ||
           fail(error, "cannot resume job %" PRIu64 ": %s", takeover->job, error->text);
}

static bool let_end(struct takeover *takeover, struct error *error)
{
    if (!takeover->live)
        return true;
    /* A refusal means that it has just ended. */
    if (!steer(takeover, WIRE__STEER__ACTION__STOP_SOON, error) && takeover->session->failed)
        return false;
    console_say("job %" PRIu64 " has to change, so its running tasks finish first", takeover->job);
    const Wire__Request request = session_request(WIRE__REQUEST__KIND__WATCH, takeover->job);
    Wire__Response *end = session_ask(takeover->session, &request, error);
    takeover->live = !end;
    proto_free(end);
    return !takeover->live;
}

static bool take_over(struct takeover *takeover, const Wire__JobView *view, struct error *error)
{
    takeover->job = view->id;
    takeover->live = !view->ended;
    return !takeover->live || (steer(takeover, WIRE__STEER__ACTION__REOPEN, error) &&
                               (!view->cause || let_end(takeover, error)));
}

static bool send_changes(struct matching *matching)
{
    Wire__Offer *offer = matching->amender.offer;
    if (!offer)
        return true;
    if (matching->must_end) {
        if (!let_end(matching->takeover, matching->error))
            return false;
    } else if (matching->takeover->live) { /* a live job takes more tasks as a plain offer */
        proto_free(offer->amendment);
        offer->amendment = NULL;
    }
    return amender_send(&matching->amender, matching->takeover->session, matching->error);
}

/* Reading its tasks */

/* A job log or a tree of results, which then says what earlier runs have written. */
static bool has_own_record(const struct plan *plan)
{
    return plan->options->joblog || plan->source.results;
}

static bool redoes_failures(const struct plan *plan)
{
    return plan->options->resume == OPTIONS_RESUME_FAILED;
}

/* Batches that are cut to fit may be cut differently now, so their items are matched singly. */
static bool is_cut_afresh(const struct plan *plan)
{
    return plan->source.fill && !has_own_record(plan);
}

static void await_task(struct pool_resume *resume, uint64_t id, uint64_t seq)
{
    sql_run(&resume->sql, "INSERT INTO awaited VALUES (?, ?, ?)",
            SQL_WITH(SQL_INT(id), SQL_INT(++resume->awaited), SQL_INT(seq)));
}

/* Has the source skip a finished task. One that has lost a file leaves the job, so that it comes
 * from the list as a new one; an outcome that is still to be written brings its files along. */
static void remember(struct matching *matching, const Wire__Task *task, bool unwritten)
{
    struct source *source = &matching->plan->source;
    const struct declared declared = source->declared;
    if (unwritten) {
        source->declared = (struct declared){0};
        await_task(matching->resume, task->id, task->seq);
    }
    if (!source_remember(source, task->seq,
                         (struct args){(const char *)task->args.data, task->args.len}, false))
        sql_run(&matching->resume->sql, "INSERT INTO past (id, must_withdraw) VALUES (?, 1)",
                SQL_WITH(SQL_INT(task->id)));
    source->declared = declared;
    if (source->fill && task->seq > source->seq)
        source->seq = task->seq;
}

static void note_task(struct matching *matching, const Wire__TaskView *view)
{
    struct plan *plan = matching->plan;
    const Wire__Task *task = view->task;
    const bool failed = view->state == WIRE__TASK_VIEW__STATE__FAILED;
    const bool runs =
        view->state == WIRE__TASK_VIEW__STATE__WAITING || (failed && redoes_failures(plan));
    const bool unwritten = view->outcome > matching->resume->printed || view->unprinted;
    if (view->unprinted &&
        (!matching->first_unprinted || view->outcome < matching->first_unprinted))
        matching->first_unprinted = view->outcome;
    const bool settled = !runs && !unwritten;
    matching->has_failed = matching->has_failed || failed;
    matching->has_unwritten = matching->has_unwritten || unwritten;
    if (settled && plan->source.key == SOURCE_BY_LOG && plan->source.blocks)
        source_remember_block(&plan->source, task->seq,
                              (struct args){(const char *)task->args.data, task->args.len});
    if (settled && has_own_record(plan)) {
        if (plan->source.key == SOURCE_BY_PLACE)
            source_remember(&plan->source, task->seq,
                            (struct args){(const char *)task->args.data, task->args.len}, failed);
        return;
    }
    if (is_cut_afresh(plan) ? !runs : settled && !failed) {
        remember(matching, task, unwritten);
        return;
    }
    /* Left in the job, it would run unasked, or count in the outcome of a list that lacks it. */
    const bool must_withdraw = runs || (failed && !has_own_record(plan));
    struct buffer bytes = {0};
    proto_pack(task, &bytes);
    sql_run(&matching->resume->sql, "INSERT INTO past VALUES (?, ?, ?, ?, ?, ?, ?)",
            SQL_WITH(SQL_INT(task->id),
                     SQL_BLOB(task->args.len ? task->args.data : (void *)"", task->args.len),
                     SQL_INT(task->seq), SQL_INT(runs), SQL_INT(unwritten ? view->outcome : 0),
                     SQL_INT(must_withdraw), SQL_BLOB(bytes.data, bytes.size)));
    buffer_free(&bytes);
    matching->unmatched++;
}

static bool note_page(void *context, const Wire__Response *page, struct error *error)
{
    struct matching *matching = context;
    for (size_t i = 0; i < page->n_tasks; i++)
        note_task(matching, page->tasks[i]);
    return sql_check(&matching->resume->sql, error);
}

/* Returns the page with the specification, which the caller frees. */
static Wire__Response *read_tasks(struct matching *matching)
{
    struct pool_resume *resume = matching->resume;
    struct session *session = matching->takeover->session;
    Wire__Request request = session_request(WIRE__REQUEST__KIND__TASKS, matching->takeover->job);
    Wire__Response *first = session_ask(session, &request, matching->error);
    if (!first)
        return NULL;
    resume->printed = first->printed;
    resume->last_task = first->last_task;
    sql_open_scratch(&resume->sql);
    sql_script(
        &resume->sql,
        "CREATE TABLE past (id INTEGER PRIMARY KEY, args, seq, runs, unwritten, must_withdraw,"
        " task); CREATE INDEX past_by_args ON past (args, seq);"
        "CREATE TABLE awaited (id INTEGER PRIMARY KEY, rank, seq); BEGIN");
    request.cursor = first->cursor;
    if (session_browse(session, request, note_page, matching, matching->error))
        return first;
    proto_free(first);
    return NULL;
}

/* Matching the list */

/* The id of the task that the item stands for, or 0. A job log, and a name with {#}, know a task by
 * its number too. */
static uint64_t find_task(struct matching *matching)
{
    struct sql *sql = &matching->resume->sql;
    struct source_task *item = &matching->item;
    const struct sql_value args = SQL_BLOB(buffer_text(&item->args), item->args.size);
    const uint64_t id = sql_number(sql, "SELECT id FROM past WHERE args = ? AND seq = ?",
                                   SQL_WITH(args, SQL_INT(item->seq)));
    const enum source_key key = matching->plan->source.key;
    if (id || key == SOURCE_BY_LOG || key == SOURCE_BY_PLACE)
        return id;
    return sql_number(sql, "SELECT id FROM past WHERE args = ? ORDER BY seq", SQL_WITH(args));
}

/* Gives the item its files as they are now. old is NULL if the job does not have it. */
static bool offer_item(struct matching *matching, uint64_t id, const Wire__Task *old)
{
    const struct source_task *item = &matching->item;
    const struct plan *plan = matching->plan;
    Wire__Task bare = WIRE__TASK__INIT;
    bare.id = id;
    bare.seq = item->seq;
    bare.attempt = 1;
    bare.args = (ProtobufCBinaryData){item->args.size, (uint8_t *)item->args.data};
    Wire__Task *task = proto_copy(&bare);
    const bool packed = packer_pack(&matching->packer, task,
                                    plan->source.blocks ? &item->block : NULL, matching->error);
    if (amender_compare_task(&matching->amender, old, task) && old)
        matching->must_end = true;
    await_task(matching->resume, id, item->seq);
    return packed;
}

static bool match_item(struct matching *matching)
{
    struct pool_resume *resume = matching->resume;
    const uint64_t id = find_task(matching);
    if (!id)
        return offer_item(matching, ++resume->last_task, NULL);
    matching->unmatched--;
    const struct sql_value *key = SQL_WITH(SQL_INT(id));
    sqlite3_stmt *row =
        sql_query(&resume->sql, "SELECT runs, unwritten, task FROM past WHERE id = ?", key);
    if (!sql_row(&resume->sql, row))
        return sql_check(&resume->sql, matching->error);
    const bool unwritten = sql_column(row, 1);
    Wire__Task *old =
        sql_column(row, 0) ? recover_column(&resume->sql, row, 2, &wire__task__descriptor) : NULL;
    sqlite3_reset(row);
    sql_run(&resume->sql, "DELETE FROM past WHERE id = ?", key);
    if (!old && unwritten)
        await_task(resume, id, matching->item.seq);
    matching->plan->source.skipped += !old && !unwritten;
    const bool matched = !old || offer_item(matching, id, old);
    proto_free(old);
    return matched;
}

static bool wants_items(const struct matching *matching)
{
    return matching->status == FEED_MORE && matching->unmatched;
}

static void match_items(void *context)
{
    struct matching *matching = context;
    struct source *source = &matching->plan->source;
    while (wants_items(matching) && !amender_is_full(&matching->amender)) {
        matching->status = source_next(source, &matching->item, matching->error);
        if (matching->status == FEED_MORE && !match_item(matching))
            matching->status = FEED_FAILED;
    }
    console_say_each(&source->warnings);
    words_free(&source->warnings);
}

static bool withdraw_unmatched(struct matching *matching)
{
    struct sql *sql = &matching->resume->sql;
    sqlite3_stmt *rows = sql_query(sql, "SELECT id FROM past WHERE must_withdraw", NULL);
    bool sent = true;
    while (sent && sql_row(sql, rows)) {
        matching->must_end = true;
        amender_withdraw(&matching->amender, sql_column(rows, 0));
        sent = !amender_is_full(&matching->amender) || send_changes(matching);
    }
    sqlite3_reset(rows);
    return sent && sql_check(sql, matching->error);
}

static bool match_list(struct matching *matching)
{
    while (wants_items(matching)) {
        session_work(matching->takeover->session, match_items, matching);
        if (matching->status == FEED_FAILED || !send_changes(matching))
            return false;
    }
    return withdraw_unmatched(matching);
}

static struct matching matching_of(struct takeover *takeover, struct pool_resume *resume,
                                   struct plan *plan, struct error *error)
{
    return (struct matching){.takeover = takeover,
                             .resume = resume,
                             .plan = plan,
                             .amender = {.store = takeover->session->store,
                                         .job = takeover->job,
                                         .notes = &takeover->notes},
                             .packer = {.job_templates = &plan->job_templates,
                                        .store = takeover->session->store,
                                        .unpacks = !plan->options->submit},
                             .status = FEED_MORE,
                             .error = error};
}

static void matching_free(struct matching *matching)
{
    file_notes_say(&matching->takeover->notes);
    amender_free(&matching->amender);
    packer_free(&matching->packer);
    buffer_free(&matching->item.args);
}

static void say_resuming(const Wire__JobView *job)
{
    console_say("resuming job %" PRIu64 ", in which %" PRIu64 " task%s succeeded and %" PRIu64
                " failed",
                job->id, job->done, text_plural(job->done), job->failed);
}

/* A run */

/* The mark of what is printed will pass the outcomes that this list lacks, so the ledger notes them
 * for a list that has them again. The watch goes back to those that it has noted before. */
static bool leave_out_unmatched(struct matching *matching)
{
    struct pool_resume *resume = matching->resume;
    if (matching->first_unprinted && matching->first_unprinted <= resume->printed)
        resume->printed = matching->first_unprinted - 1;
    if (!matching->has_unwritten || has_own_record(matching->plan))
        return true;
    uint64_t outcomes[LEFT_OUT_PER_MESSAGE];
    Wire__Steer order = WIRE__STEER__INIT;
    order.job = resume->job;
    order.action = WIRE__STEER__ACTION__PRINTED;
    order.new_list = true;
    order.left_out = outcomes;
    sqlite3_stmt *rows = sql_query(
        &resume->sql, "SELECT unwritten FROM past WHERE unwritten AND NOT must_withdraw", NULL);
    bool sent = true;
    for (bool more = true; sent && more; order.new_list = false) {
        for (order.n_left_out = 0;
             order.n_left_out < COUNT_OF(outcomes) && (more = sql_row(&resume->sql, rows));)
            outcomes[order.n_left_out++] = sql_column(rows, 0);
        sent = session_steer(matching->takeover->session, &order, matching->error);
    }
    sqlite3_reset(rows);
    return sent && sql_check(&resume->sql, matching->error);
}

static bool continue_run(struct matching *matching, const Wire__JobView *view, const Wire__Job *old)
{
    struct takeover *takeover = matching->takeover;
    struct plan *plan = matching->plan;
    struct error *error = matching->error;
    const bool redoes = matching->has_failed && redoes_failures(plan);
    matching->resume->job = takeover->job;
    if (!plan->quiet)
        say_resuming(view);
    matching->must_end = amender_compare_spec(&matching->amender, old, plan->submit.spec);
    return (!redoes || let_end(takeover, error)) && send_changes(matching) &&
           match_list(matching) && send_changes(matching) && leave_out_unmatched(matching) &&
           steer(takeover,
                 redoes ? WIRE__STEER__ACTION__REOPEN_FAILED : WIRE__STEER__ACTION__REOPEN, error);
}

/* Returns the page with the specification, which the caller frees. */
static Wire__Response *ask_for_spec(struct session *session, uint64_t job, struct error *error)
{
    const Wire__Request request = session_request(WIRE__REQUEST__KIND__TASKS, job);
    return session_ask(session, &request, error);
}

/* The old job must not go on beside the new one, since its commands are wrong. */
static bool start_over(struct session *session, struct plan *plan, const Wire__JobView *view,
                       struct error *error)
{
    struct takeover takeover = {.session = session};
    console_say("the header's names have moved since job %" PRIu64 ", so every task runs",
                view->id);
    plan->source.results = NULL;
    return take_over(&takeover, view, error) && let_end(&takeover, error);
}

static bool take_up_run(struct pool_resume *resume, struct session *session, struct plan *plan,
                        const Wire__JobView *view, struct error *error)
{
    struct takeover takeover = {.session = session};
    const bool claimed = (plan->options->joblog || plan_recall(plan, error)) &&
                         take_over(&takeover, view, error) &&
                         (!is_cut_afresh(plan) || let_end(&takeover, error));
    struct matching matching = matching_of(&takeover, resume, plan, error);
    Wire__Response *first = claimed ? read_tasks(&matching) : NULL;
    if (first && plan->options->feed.shuffle)
        plan_recall_token(plan, first->spec);
    /* The job log or the results already have all that this job could give, so a new job begins. */
    const bool is_redundant =
        has_own_record(plan) && view->ended && !view->lacks_items && !matching.has_unwritten;
    const bool ready = first && (is_redundant || continue_run(&matching, view, first->spec));
    if (is_redundant)
        pool_resume_free(resume);
    matching_free(&matching);
    proto_free(first);
    return ready;
}

bool pool_resume_run(struct pool_resume *resume, struct session *session, struct plan *plan,
                     struct error *error)
{
    const struct options *options = plan->options;
    if (options->resume == OPTIONS_AFRESH || options->resume == OPTIONS_RETRY_FAILED ||
        plan->starts_joblog)
        return true;
    Wire__JobView *view;
    if (!find_job(session, plan->submit.spec, &view, error))
        return false;
    if (!view) {
        if (!has_own_record(plan))
            console_say("nothing to resume: the pool has no job of this command in this "
                        "directory, so every task runs");
        return true;
    }
    Wire__Response *past = ask_for_spec(session, view->id, error);
    bool ready =
        past && (!past->spec->graph ||
                 fail(error,
                      "job %" PRIu64 " is a graph, which cannot be resumed; `muster retry %" PRIu64
                      "` runs what is left of it",
                      view->id, view->id));
    /* A job log has the commands, and refuses those that differ. */
    if (ready && !options->joblog && plan_recall_names_moved(plan, past->spec))
        ready = start_over(session, plan, view, error);
    else if (ready)
        ready = (!view->done || plan_check_versions(plan, past->spec, error)) &&
                take_up_run(resume, session, plan, view, error);
    proto_free(past);
    proto_free(view);
    return ready;
}

bool pool_resume_renumber(struct pool_resume *resume, Wire__Task *task)
{
    if (task->id > resume->last_task)
        return true;
    sqlite3_stmt *row = sql_query(&resume->sql, "SELECT rank, seq FROM awaited WHERE id = ?",
                                  SQL_WITH(SQL_INT(task->id)));
    if (!sql_row(&resume->sql, row))
        return false;
    task->id = resume->last_task - resume->awaited + sql_column(row, 0);
    task->seq = sql_column(row, 1);
    sqlite3_reset(row);
    return true;
}

void pool_resume_free(struct pool_resume *resume)
{
    sql_close(&resume->sql);
    *resume = (struct pool_resume){0};
}

/* A job file */

static Wire__Response *ask_pool(void *context, const Wire__Request *request, struct error *error)
{
    return session_ask(((struct takeover *)context)->session, request, error);
}

static bool amend_pool(void *context, Wire__Offer *offer, struct error *error)
{
    uint64_t job;
    return session_store(((struct takeover *)context)->session, MESSAGE(OFFER, offer, offer), &job,
                         error);
}

static bool let_stages_end(void *context, struct error *error)
{
    return let_end(context, error);
}

static void work_aside(void *context, void (*work)(void *argument), void *argument)
{
    session_work(((struct takeover *)context)->session, work, argument);
}

/* A pool keeps the files of results, and following the job writes them again, so none is lost. */
bool pool_resume_stages(struct session *session, struct pipeline *pipeline, uint64_t *job,
                        struct error *error)
{
    Wire__JobView *view;
    if (!find_job(session, pipeline->submit.spec, &view, error))
        return false;
    if (!view) {
        console_say("nothing to resume: the pool has no job of this file in this directory, so "
                    "every task runs");
        return true;
    }
    struct takeover takeover = {.session = session};
    char *name = alloc_format("job %" PRIu64, view->id);
    const struct stage_resume_job past = {.id = view->id,
                                          .name = name,
                                          .store = session->store,
                                          .notes = &takeover.notes,
                                          .context = &takeover,
                                          .ask = ask_pool,
                                          .amend = amend_pool,
                                          .let_end = let_stages_end,
                                          .aside = work_aside};
    say_resuming(view);
    const bool ready = take_over(&takeover, view, error) && stage_resume(&past, pipeline, error) &&
                       (!view->failed || let_end(&takeover, error)) &&
                       steer(&takeover, WIRE__STEER__ACTION__REOPEN_FAILED, error);
    file_notes_say(&takeover.notes);
    free(name);
    *job = ready ? view->id : 0;
    proto_free(view);
    return ready;
}
