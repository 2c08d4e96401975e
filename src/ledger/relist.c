#include "ledger/relist.h"

#include "ledger/failure_index.h"
#include "ledger/ledger.h"
#include "ledger/range_rows.h"
#include "ledger/recover.h"
#include "ledger/stages.h"
#include "wire/proto.h"
#include "wire/stage_id.h"
#include "wire/validate.h"

struct family {
    struct transaction *transaction;
    uint64_t jobs[VALIDATE_MAX_STAGES]; /* the stage with its own tasks comes first */
    size_t count;
};

static struct family family_of(struct transaction *transaction, uint64_t job, uint64_t head)
{
    struct family family = {transaction, {job}, 1};
    for (size_t i = 0; i < family.count; i++) {
        Wire__Job *spec = stages_spec(transaction->sql, family.jobs[i]);
        const Wire__Stage *stage = spec ? spec->stage : NULL;
        for (size_t k = 0; stage && k < stage->n_child_stages; k++)
            if (family.count < COUNT_OF(family.jobs))
                family.jobs[family.count++] = stage_id_of(head, stage->child_stages[k]);
        proto_free(spec);
    }
    return family;
}

/* That of a range stays, for its other tasks. */
static void delete_outcome(struct sql *sql, const struct sql_value *key)
{
    sqlite3_stmt *row = sql_query(sql,
                                  "SELECT id, result FROM outcome WHERE id ="
                                  " (SELECT outcome FROM task WHERE job = ? AND id = ?)",
                                  key);
    if (!sql_row(sql, row))
        return;
    const uint64_t id = sql_column(row, 0);
    Wire__Result *result = recover_column(sql, row, 1, &wire__result__descriptor);
    sqlite3_reset(row);
    if (result && !result->count)
        sql_run(sql, "DELETE FROM outcome WHERE id = ?", SQL_WITH(SQL_INT(id)));
    proto_free(result);
}

/* The task's own row is left to the caller. */
static void delete_results(struct transaction *transaction, uint64_t job, uint64_t task)
{
    static const char *const statements[] = {"DELETE FROM attempt WHERE job = ? AND task = ?",
                                             "DELETE FROM evidence WHERE job = ? AND task = ?",
                                             "DELETE FROM handoff WHERE job = ? AND task = ?"};
    struct sql *sql = transaction->sql;
    const struct sql_value *key = SQL_WITH(SQL_INT(job), SQL_INT(task));
    struct job_counts *counts = apply_job_counts(transaction, job);
    const uint64_t state = sql_number(sql, "SELECT state FROM task WHERE job = ? AND id = ?", key);
    failure_index_forget_task(sql, job, task);
    delete_outcome(sql, key);
    for (size_t i = 0; i < COUNT_OF(statements); i++)
        sql_run(sql, statements[i], key);
    counts->done -= state == LEDGER_DONE;
    counts->failed -= state == LEDGER_FAILED;
}

void relist_delete_task(struct transaction *transaction, uint64_t job, uint64_t task)
{
    range_rows_isolate(transaction->sql, job, task, 1);
    delete_results(transaction, job, task);
    sql_run(transaction->sql, "DELETE FROM task WHERE job = ? AND id = ?",
            SQL_WITH(SQL_INT(job), SQL_INT(task)));
    apply_job_counts(transaction, job)->tasks -= sqlite3_changes(transaction->sql->handle);
}

static uint64_t task_after(const struct family *family, size_t member, uint64_t task)
{
    return sql_number(family->transaction->sql, "SELECT min(id) FROM task WHERE job = ? AND id > ?",
                      SQL_WITH(SQL_INT(family->jobs[member]), SQL_INT(task)));
}

static void delete_tasks_after(const struct family *family, uint64_t last)
{
    for (size_t i = 0; i < family->count; i++)
        for (uint64_t task = last; (task = task_after(family, i, task));)
            relist_delete_task(family->transaction, family->jobs[i], task);
}

static void redo_task(const struct family *family, uint64_t task)
{
    delete_results(family->transaction, family->jobs[0], task);
    sql_run(family->transaction->sql,
            "UPDATE task SET state = 0, attempts = 0, failures = 0, losses = 0, outcome = NULL"
            " WHERE job = ? AND id = ?",
            SQL_WITH(SQL_INT(family->jobs[0]), SQL_INT(task)));
    for (size_t i = 1; i < family->count; i++)
        relist_delete_task(family->transaction, family->jobs[i], task);
}

/* The new id is free unless a client is mistaken, and that must not fail the transaction. */
static void move_task(const struct family *family, uint64_t from, uint64_t to)
{
    static const char *const statements[] = {
        "UPDATE outcome SET task = ?3 WHERE id ="
        " (SELECT outcome FROM task WHERE job = ?1 AND id = ?2)",
        "UPDATE OR REPLACE attempt SET task = ?3 WHERE job = ?1 AND task = ?2",
        "UPDATE OR REPLACE evidence SET task = ?3 WHERE job = ?1 AND task = ?2",
        "UPDATE OR REPLACE handoff SET task = ?3 WHERE job = ?1 AND task = ?2",
        "UPDATE OR REPLACE mishap SET task = ?3 WHERE job = ?1 AND task = ?2"
        " AND (kind, name) IN (SELECT kind, name FROM cause WHERE job = ?1)",
        "UPDATE OR REPLACE task SET id = ?3, seq = ?3 WHERE job = ?1 AND id = ?2"};
    for (size_t i = 0; i < family->count; i++)
        for (size_t k = 0; k < COUNT_OF(statements); k++)
            sql_run(family->transaction->sql, statements[k],
                    SQL_WITH(SQL_INT(family->jobs[i]), SQL_INT(from), SQL_INT(to)));
}

static bool has_args_at(const struct family *family, const Wire__Task *task, uint64_t id)
{
    return sql_number(
        family->transaction->sql, "SELECT 1 FROM task WHERE job = ? AND id = ? AND args = ?",
        SQL_WITH(SQL_INT(family->jobs[0]), SQL_INT(id),
                 SQL_BLOB(task->args.len ? task->args.data : (void *)"", task->args.len)));
}

static void place_task(const struct family *family, const Wire__Task *task, uint64_t displacement)
{
    const uint64_t job = family->jobs[0];
    if (displacement && !has_args_at(family, task, task->id)) {
        move_task(family, task->id, task->id + displacement);
        if (!has_args_at(family, task, task->replaces)) {
            Wire__Task fresh = *task, *tasks = &fresh;
            fresh.replaces = 0;
            apply_offer(family->transaction,
                        &(Wire__Offer){.job = job, .n_tasks = 1, .tasks = &tasks});
            return;
        }
        move_task(family, task->replaces, task->id);
    }
    apply_replace_task(family->transaction, job, task);
}

void relist_apply(struct transaction *transaction, const Wire__Offer *offer,
                  const Wire__Stage *stage)
{
    const Wire__Amendment *amendment = offer->amendment;
    const struct family family = family_of(transaction, offer->job, stage_id_number(offer->job));
    const bool has_list = stage->feed == WIRE__STAGE__FEED__ITEMS;
    const bool recuts = amendment->restart && stage->feed == WIRE__STAGE__FEED__LINES;
    const uint64_t displacement = has_list ? amendment->displacement : 0;
    if (recuts)
        delete_tasks_after(&family, 0);
    for (uint64_t task = 0; amendment->restart && (task = task_after(&family, 0, task));)
        redo_task(&family, task);
    for (size_t i = 0; i < amendment->n_redone; i++)
        redo_task(&family, amendment->redone[i]);
    for (size_t i = 0; i < offer->n_tasks; i++)
        place_task(&family, offer->tasks[i], displacement);
    if (displacement && offer->seal)
        delete_tasks_after(&family, offer->total);
    if (recuts || displacement)
        sql_run(transaction->sql, "UPDATE job SET sealed = ? WHERE id = ?",
                SQL_WITH(SQL_INT(displacement && offer->seal), SQL_INT(offer->job)));
    const bool changed = amendment->restart || amendment->n_redone || displacement;
    for (size_t i = 0; changed && i < family.count; i++)
        sql_run(transaction->sql,
                "UPDATE job SET cause = ?2, exit_status = 0, trouble = '', last_task ="
                " coalesce((SELECT max(id) FROM task WHERE job = ?1), 0) WHERE id = ?1",
                SQL_WITH(SQL_INT(family.jobs[i]), SQL_INT(WIRE__ENDED__CAUSE__STOPPED)));
}
