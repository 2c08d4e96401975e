/* The writes that change a job after it has ended, and that let it go on. */
#include "ledger/apply_state.h"

#include "ledger/failure_index.h"
#include "ledger/ledger.h"
#include "ledger/recover.h"
#include "ledger/stages.h"
#include "wire/blobs.h"
#include "wire/proto.h"
#include "wire/validate.h"

#include <stdlib.h>

static Wire__Unfinished *reopen(struct sql *sql, uint64_t job, bool redo_failed, bool unseal)
{
    const struct sql_value *failures = SQL_WITH(SQL_INT(job), SQL_INT(LEDGER_FAILED));
    if (redo_failed) {
        failure_index_forget_failed(sql, job);
        sql_run(sql,
                "DELETE FROM outcome WHERE id IN"
                " (SELECT outcome FROM task WHERE job = ? AND state = ?)",
                failures);
        sql_run(sql,
                "UPDATE task SET state = 0, failures = 0, losses = 0, outcome = NULL"
                " WHERE job = ? AND state = ?",
                failures);
    }
    sql_run(sql,
            "UPDATE job SET failed = iif(?, 0, failed), sealed = sealed AND NOT ?, cause = 0,"
            " ended = 0, exit_status = 0, trouble = '' WHERE id = ?",
            SQL_WITH(SQL_INT(redo_failed), SQL_INT(unseal), SQL_INT(job)));
    return recover_job(sql, job);
}

static void reopen_stages(struct sql *sql, Wire__Loaded *loaded)
{
    const size_t count = stages_count(sql, loaded->job);
    bool incomplete[VALIDATE_MAX_STAGES];
    stages_find_incomplete(sql, loaded->job, count, incomplete);
    loaded->stages = alloc_zeroed(count, sizeof(Wire__Unfinished *));
    for (size_t i = 0; i < count; i++) {
        Wire__Job *spec = incomplete[i] ? stages_spec(sql, loaded->job + i) : NULL;
        Wire__Unfinished *stage =
            spec ? reopen(sql, loaded->job + i, true, spec->stage->feed == WIRE__STAGE__FEED__EACH)
                 : NULL;
        if (stage)
            loaded->stages[loaded->n_stages++] = stage;
        proto_free(spec);
    }
}

static Wire__Loaded *answer(struct transaction *transaction, uint64_t job)
{
    apply_job_counts(transaction, 0);
    Wire__Loaded *loaded = proto_new(&wire__loaded__descriptor);
    loaded->job = job;
    deque_push_back(transaction->loaded, loaded);
    return loaded;
}

static void go_on(struct sql *sql, Wire__Loaded *loaded, bool redo_failed, bool unseal)
{
    const uint64_t head = stages_head(sql, loaded->job);
    if (!head)
        loaded->revived = reopen(sql, loaded->job, redo_failed, unseal);
    else if (head == loaded->job)
        reopen_stages(sql, loaded);
}

void apply_retry(struct transaction *transaction, uint64_t job)
{
    go_on(transaction->sql, answer(transaction, job), true, false);
}

static bool was_cut_short(struct sql *sql, uint64_t job)
{
    return sql_number(sql,
                      "SELECT 1 FROM job WHERE id >= ?1 AND id < ?1 + max(?2, 1)"
                      " AND NOT sealed AND NOT cause",
                      SQL_WITH(SQL_INT(job), SQL_INT(stages_count(sql, job))));
}

void apply_reopen(struct transaction *transaction, const Wire__Reopen *request)
{
    struct sql *sql = transaction->sql;
    Wire__Loaded *loaded = answer(transaction, request->job);
    loaded->reopen = proto_copy(request);
    if (request->action != WIRE__STEER__ACTION__REJOIN || was_cut_short(sql, request->job))
        go_on(sql, loaded, request->action == WIRE__STEER__ACTION__REOPEN_FAILED, true);
}

static void delete_task(struct transaction *transaction, uint64_t job, uint64_t task)
{
    static const char *const statements[] = {
        "DELETE FROM outcome WHERE id = (SELECT outcome FROM task WHERE job = ? AND id = ?)",
        "DELETE FROM attempt WHERE job = ? AND task = ?",
        "DELETE FROM handoff WHERE job = ? AND task = ?",
        "DELETE FROM task WHERE job = ? AND id = ?"};
    struct sql *sql = transaction->sql;
    const struct sql_value *key = SQL_WITH(SQL_INT(job), SQL_INT(task));
    struct job_counts *job_counts = apply_job_counts(transaction, job);
    const uint64_t state = sql_number(sql, "SELECT state FROM task WHERE job = ? AND id = ?", key);
    failure_index_forget_task(sql, job, task);
    for (size_t i = 0; i < COUNT_OF(statements); i++)
        sql_run(sql, statements[i], key);
    job_counts->tasks -= sqlite3_changes(sql->handle);
    job_counts->done -= state == LEDGER_DONE;
    job_counts->failed -= state == LEDGER_FAILED;
}

static void delete_tasks(struct transaction *transaction, uint64_t job)
{
    static const char first[] = "SELECT min(id) FROM task WHERE job = ?";
    struct sql *sql = transaction->sql;
    const struct sql_value *id = SQL_WITH(SQL_INT(job));
    for (uint64_t task; (task = sql_number(sql, first, id));)
        delete_task(transaction, job, task);
    sql_run(sql, "UPDATE job SET last_task = 0, sealed = 0 WHERE id = ?", id);
}

/* What a change of one stage's list means for a stage of the same job. */
enum effect { UNTOUCHED, SHARES_LIST, READS_OUTPUT };

static enum effect effect_on(const Wire__Stage *stage, const enum effect *effects)
{
    for (size_t i = 0; i < stage->n_after; i++)
        if (effects[stage->after[i]] != UNTOUCHED)
            return READS_OUTPUT;
    return stage->feed == WIRE__STAGE__FEED__EACH ? effects[stage->parent] : UNTOUCHED;
}

/* A stage whose tasks were cut from changed output starts over, and so do its child stages. One
 * that has its own items only waited for that output, and keeps its results. */
static void find_effects(struct sql *sql, uint64_t head, size_t count, enum effect *effects)
{
    for (bool spreads = true; spreads;) {
        spreads = false;
        for (size_t i = 0; i < count; i++) {
            Wire__Job *spec = stages_spec(sql, head + i);
            const enum effect effect = spec && spec->stage->feed != WIRE__STAGE__FEED__ITEMS
                                           ? effect_on(spec->stage, effects)
                                           : UNTOUCHED;
            if (effect > effects[i]) {
                effects[i] = effect;
                spreads = true;
            }
            proto_free(spec);
        }
    }
}

/* Whatever the change touches counts as stopped, until the job is reopened and has run. */
static void change_list(struct transaction *transaction, const Wire__Offer *offer,
                        const Wire__Stage *stage)
{
    struct sql *sql = transaction->sql;
    const uint64_t head = offer->job - (stage ? stage->index : 0);
    const size_t count = stage ? stage->count : 1;
    enum effect effects[VALIDATE_MAX_STAGES] = {UNTOUCHED};
    effects[offer->job - head] = SHARES_LIST;
    if (stage)
        find_effects(sql, head, count, effects);
    for (size_t i = 0; i < count; i++) {
        if (effects[i] == UNTOUCHED)
            continue;
        if (effects[i] == READS_OUTPUT)
            delete_tasks(transaction, head + i);
        for (size_t k = 0; k < offer->amendment->n_withdrawn; k++)
            delete_task(transaction, head + i, offer->amendment->withdrawn[k]);
        sql_run(sql, "UPDATE job SET cause = ?, exit_status = 0, trouble = '' WHERE id = ?",
                SQL_WITH(SQL_INT(WIRE__ENDED__CAUSE__STOPPED), SQL_INT(head + i)));
    }
    apply_offer(transaction, offer);
}

/* A stage keeps its place among the others, whatever a client sends. */
static void replace_spec(struct transaction *transaction, uint64_t job, const Wire__Job *spec,
                         Wire__Stage *stage)
{
    Wire__Job placed = *spec;
    placed.stage = stage;
    placed.as_one = placed.as_one && !stage;
    struct buffer *bytes = &transaction->scratch;
    buffer_clear(bytes);
    proto_pack(&placed, bytes);
    sql_run(transaction->sql, "UPDATE job SET spec = ? WHERE id = ?",
            SQL_WITH(SQL_BLOB(bytes->data, bytes->size), SQL_INT(job)));
    blobs_of_job(spec, &transaction->blobs);
    apply_refer_to_blobs(transaction, job);
}

void apply_amendment(struct transaction *transaction, const Wire__Offer *offer)
{
    struct sql *sql = transaction->sql;
    const struct sql_value *id = SQL_WITH(SQL_INT(offer->job));
    Wire__Job *old = stages_spec(sql, offer->job);
    if (!old)
        return;
    if (offer->amendment->spec)
        replace_spec(transaction, offer->job, offer->amendment->spec, old->stage);
    const uint64_t last_task = sql_number(sql, "SELECT last_task FROM job WHERE id = ?", id);
    Wire__Offer added = *offer;
    added.tasks = alloc_zeroed(offer->n_tasks, sizeof(Wire__Task *));
    added.n_tasks = 0;
    for (size_t i = 0; i < offer->n_tasks; i++) {
        if (offer->tasks[i]->id == last_task + 1 + added.n_tasks)
            added.tasks[added.n_tasks++] = offer->tasks[i];
        else
            apply_replace_task(transaction, offer->job, offer->tasks[i]);
    }
    const bool has_list = !old->stage || old->stage->feed == WIRE__STAGE__FEED__ITEMS;
    if (has_list && (added.n_tasks || offer->amendment->n_withdrawn || offer->seal))
        change_list(transaction, &added, old->stage);
    free(added.tasks);
    proto_free(old);
}
