/* Applies the writes that change a job after it has ended, and those that let it go on. */
#include "ledger/apply_state.h"

#include "ledger/browse/browse.h"
#include "ledger/failure_index.h"
#include "ledger/ledger.h"
#include "ledger/recover.h"
#include "ledger/relist.h"
#include "ledger/stages.h"
#include "wire/blobs.h"
#include "wire/proto.h"
#include "wire/spans.h"
#include "wire/stage_id.h"
#include "wire/validate.h"

#include <stdlib.h>

static void reset_failed(struct sql *sql, uint64_t job)
{
    const struct sql_value *failures = SQL_WITH(SQL_INT(job), SQL_INT(LEDGER_FAILED));
    failure_index_forget_failed(sql, job);
    sql_run(sql,
            "DELETE FROM outcome WHERE id IN"
            " (SELECT outcome FROM task WHERE job = ? AND state = ?)",
            failures);
    sql_run(sql,
            "UPDATE task SET state = 0, failures = 0, losses = 0, outcome = NULL"
            " WHERE job = ? AND state = ?",
            failures);
    sql_run(sql, "UPDATE job SET failed = 0 WHERE id = ?", SQL_WITH(SQL_INT(job)));
}

static bool is_meant(const Wire__Steer *retry, uint64_t job, uint64_t seq)
{
    return stage_id_index(job) == retry->stage_index &&
           spans_overlap((struct spans){retry->spans, retry->n_spans}, seq, 1);
}

/* It also resets the blocked tasks, which are judged afresh. Returns all their ids. */
static uint64_t *reset_chosen(struct sql *sql, uint64_t job, const Wire__Steer *retry,
                              size_t *count)
{
    struct buffer ids = {0};
    sqlite3_stmt *rows =
        sql_query(sql,
                  "SELECT id, seq, cause FROM task INDEXED BY failed_task LEFT JOIN attempt ON "
                  "attempt.job = ?1 AND attempt.task = id AND number = attempts WHERE task.job = "
                  "?1 AND state = 2 ORDER BY id",
                  SQL_WITH(SQL_INT(job)));
    while (sql_row(sql, rows))
        if (is_meant(retry, job, sql_column(rows, 1)) ||
            sql_column(rows, 2) == WIRE__RESULT__CAUSE__BLOCKED)
            buffer_add(&ids, &(uint64_t){sql_column(rows, 0)}, sizeof(uint64_t));
    uint64_t *tasks = (uint64_t *)(void *)ids.data;
    *count = ids.size / sizeof *tasks;
    for (size_t i = 0; i < *count; i++) {
        const struct sql_value *task = SQL_WITH(SQL_INT(job), SQL_INT(tasks[i]));
        failure_index_forget_task(sql, job, tasks[i]);
        sql_run(
            sql,
            "DELETE FROM outcome WHERE id = (SELECT outcome FROM task WHERE job = ? AND id = ?)",
            task);
        sql_run(sql,
                "UPDATE task SET state = 0, failures = 0, losses = 0, outcome = NULL WHERE job = ? "
                "AND id = ?",
                task);
    }
    sql_run(sql, "UPDATE job SET failed = failed - ? WHERE id = ?",
            SQL_WITH(SQL_INT(*count), SQL_INT(job)));
    return tasks;
}

/* A retry of some tasks leaves the others cancelled. If the job was stopped and has no stages, that
 * goes for all that it has, and for none that it gets later. Any other retry runs all. */
static void renew_cancelled(struct transaction *transaction, uint64_t job, const Wire__Steer *retry)
{
    struct sql *sql = transaction->sql;
    const struct sql_value *id = SQL_WITH(SQL_INT(job));
    Wire__Steering *steering = recover_steering(sql, job);
    Wire__Steering renewed = steering ? *steering : (Wire__Steering)WIRE__STEERING__INIT;
    const bool is_partial = retry && retry->n_spans;
    const uint64_t last_stopped =
        is_partial && !stages_head(sql, job)
            ? sql_number(sql, "SELECT last_task FROM job WHERE id = ? AND done + failed < tasks",
                         id)
            : 0;
    struct spans earlier = {renewed.cancelled, is_partial ? renewed.n_cancelled : 0};
    Wire__Span all = {.first = 1}, *whole_list = &all;
    if (last_stopped) {
        all.last = sql_number(sql, "SELECT max(seq + count - 1) FROM task WHERE job = ?", id);
        earlier = (struct spans){&whole_list, 1};
        renewed.last_cancelled = last_stopped;
    }
    const bool is_named = is_partial && stage_id_index(job) == retry->stage_index;
    struct spans left =
        spans_combine(earlier, SPANS_DIFFERENCE,
                      is_named ? (struct spans){retry->spans, retry->n_spans} : (struct spans){0});
    renewed.cancelled = left.items;
    renewed.n_cancelled = left.count;
    renewed.last_cancelled = left.count ? renewed.last_cancelled : 0;
    apply_steering(transaction, job, &renewed);
    spans_free(&left);
    proto_free(steering);
}

/* Without a retry, failed tasks stay so. */
static Wire__Unfinished *reopen(struct transaction *transaction, uint64_t job,
                                const Wire__Steer *retry, bool unseal)
{
    struct sql *sql = transaction->sql;
    renew_cancelled(transaction, job, retry);
    size_t count;
    if (retry && retry->n_spans)
        free(reset_chosen(sql, job, retry, &count));
    else if (retry)
        reset_failed(sql, job);
    sql_run(sql,
            "UPDATE job SET sealed = sealed AND NOT ?, cause = 0, ended = 0, exit_status = 0,"
            " trouble = '' WHERE id = ?",
            SQL_WITH(SQL_INT(unseal), SQL_INT(job)));
    return recover_job(sql, job);
}

static void reopen_stages(struct transaction *transaction, Wire__Loaded *loaded,
                          const Wire__Steer *retry)
{
    struct sql *sql = transaction->sql;
    const size_t count = stages_count(sql, loaded->job);
    bool incomplete[VALIDATE_MAX_STAGES];
    stages_find_incomplete(sql, loaded->job, count, incomplete);
    loaded->stages = alloc_zeroed(count, sizeof(Wire__Unfinished *));
    for (size_t i = 0; i < count; i++) {
        Wire__Job *spec = incomplete[i] ? stages_spec(sql, stage_id_of(loaded->job, i)) : NULL;
        Wire__Unfinished *stage = spec ? reopen(transaction, stage_id_of(loaded->job, i), retry,
                                                spec->stage->feed == WIRE__STAGE__FEED__EACH)
                                       : NULL;
        if (stage)
            loaded->stages[loaded->n_stages++] = stage;
        proto_free(spec);
    }
}

Wire__Loaded *apply_answer(struct transaction *transaction, uint64_t job)
{
    apply_job_counts(transaction, 0);
    Wire__Loaded *loaded = proto_new(&wire__loaded__descriptor);
    loaded->job = job;
    deque_push_back(transaction->loaded, loaded);
    return loaded;
}

static const Wire__Steer whole_retry = WIRE__STEER__INIT;

static void go_on(struct transaction *transaction, Wire__Loaded *loaded, const Wire__Steer *retry,
                  bool unseal)
{
    const uint64_t head = stages_head(transaction->sql, loaded->job);
    if (!head)
        loaded->revived = reopen(transaction, loaded->job, retry, unseal);
    else if (head == loaded->job)
        reopen_stages(transaction, loaded, retry ? retry : &whole_retry);
}

/* A graph loads them again by itself. */
static void add_reset_tasks(struct sql *sql, Wire__Loaded *loaded)
{
    Wire__Job *spec = stages_spec(sql, loaded->job);
    loaded->tasks = alloc_zeroed(loaded->n_failed, sizeof(Wire__Task *));
    for (size_t i = 0; spec && !spec->graph && i < loaded->n_failed; i++) {
        sqlite3_stmt *row =
            sql_query(sql, "SELECT " RECOVER_WAITING_COLUMNS " FROM task WHERE job = ? AND id = ?",
                      SQL_WITH(SQL_INT(loaded->job), SQL_INT(loaded->failed[i])));
        Wire__Task *task = sql_row(sql, row) ? recover_waiting_task(sql, row, loaded->job) : NULL;
        if (task)
            loaded->tasks[loaded->n_tasks++] = task;
        sqlite3_reset(row);
    }
    proto_free(spec);
}

static bool runs_together(struct sql *sql, uint64_t job)
{
    Wire__Job *spec = stages_spec(sql, job);
    const bool together = spec && spec->together;
    proto_free(spec);
    return together;
}

void apply_retry(struct transaction *transaction, const Wire__Steer *retry)
{
    struct sql *sql = transaction->sql;
    Wire__Loaded *loaded = apply_answer(transaction, retry->job);
    loaded->retried = sql_number(sql, "SELECT NOT ended FROM job WHERE id = ?",
                                 SQL_WITH(SQL_INT(retry->job))) != 0;
    if (!loaded->retried) {
        /* A part of a group could never start. */
        go_on(transaction, loaded,
              retry->n_spans && runs_together(sql, retry->job) ? &whole_retry : retry, false);
    } else if (retry->n_spans) {
        loaded->failed = reset_chosen(sql, retry->job, retry, &loaded->n_failed);
        add_reset_tasks(sql, loaded);
    } else {
        recover_failed(sql, 0, INT64_MAX, loaded);
        reset_failed(sql, retry->job);
    }
}

static bool was_cut_short(struct sql *sql, uint64_t job)
{
    return sql_number(
        sql, "SELECT 1 FROM job WHERE id IN " STAGES_OF_JOB " AND NOT sealed AND NOT cause",
        SQL_WITH(SQL_INT(job)));
}

void apply_reopen(struct transaction *transaction, const Wire__Reopen *request)
{
    struct sql *sql = transaction->sql;
    Wire__Loaded *loaded = apply_answer(transaction, request->job);
    loaded->reopen = proto_copy(request);
    if (request->action != WIRE__STEER__ACTION__REJOIN || was_cut_short(sql, request->job))
        go_on(transaction, loaded,
              request->action == WIRE__STEER__ACTION__REOPEN_FAILED ? &whole_retry : NULL, true);
}

/* A job keeps its owner, and a stage its place among the others, whatever a client sends. */
static void replace_spec(struct transaction *transaction, uint64_t job, const Wire__Job *spec,
                         const Wire__Stage *stage)
{
    Wire__Stage place = stage ? *stage : (Wire__Stage)WIRE__STAGE__INIT;
    if (spec->stage) {
        place.transient = spec->stage->transient;
        place.cutting = spec->stage->cutting;
        place.n_old_cutting = 0;
        place.slots = spec->stage->slots;
    }
    Wire__Job placed = *spec;
    bool confined;
    browse_job_owner(transaction->sql, job, &placed.owner, &confined);
    placed.confined = confined;
    placed.stage = stage ? &place : NULL;
    placed.as_one = placed.as_one && !stage;
    struct buffer *bytes = &transaction->scratch;
    buffer_clear(bytes);
    proto_pack(&placed, bytes);
    free(placed.owner);
    sql_run(transaction->sql, "UPDATE job SET spec = ?, name = nullif(?, '') WHERE id = ?",
            SQL_WITH(SQL_BLOB(bytes->data, bytes->size),
                     SQL_TEXT(stage_id_index(job) ? "" : spec->name), SQL_INT(job)));
    blobs_of_job(spec, &transaction->blobs);
    apply_refer_to_blobs(transaction, job);
}

/* A job without stages. If its list changes, it counts as stopped until it is reopened. */
static void amend_list(struct transaction *transaction, const Wire__Offer *offer)
{
    struct sql *sql = transaction->sql;
    const Wire__Amendment *amendment = offer->amendment;
    const uint64_t last_task =
        sql_number(sql, "SELECT last_task FROM job WHERE id = ?", SQL_WITH(SQL_INT(offer->job)));
    Wire__Offer added = *offer;
    added.tasks = alloc_zeroed(offer->n_tasks, sizeof(Wire__Task *));
    added.n_tasks = 0;
    for (size_t i = 0; i < offer->n_tasks; i++) {
        if (offer->tasks[i]->count)
            continue; /* no client sends one */
        if (offer->tasks[i]->id == last_task + 1 + added.n_tasks)
            added.tasks[added.n_tasks++] = offer->tasks[i];
        else
            apply_replace_task(transaction, offer->job, offer->tasks[i]);
    }
    for (size_t i = 0; i < amendment->n_withdrawn; i++)
        relist_delete_task(transaction, offer->job, amendment->withdrawn[i]);
    if (added.n_tasks || amendment->n_withdrawn) {
        sql_run(sql, "UPDATE job SET cause = ?, exit_status = 0, trouble = '' WHERE id = ?",
                SQL_WITH(SQL_INT(WIRE__ENDED__CAUSE__STOPPED), SQL_INT(offer->job)));
        apply_offer(transaction, &added);
    }
    free(added.tasks);
}

void apply_amendment(struct transaction *transaction, const Wire__Offer *offer)
{
    Wire__Job *old = stages_spec(transaction->sql, offer->job);
    if (!old)
        return;
    if (offer->amendment->spec)
        replace_spec(transaction, offer->job, offer->amendment->spec, old->stage);
    if (old->stage)
        relist_apply(transaction, offer, old->stage);
    else
        amend_list(transaction, offer);
    proto_free(old);
}
