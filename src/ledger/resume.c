#include "ledger/resume.h"

#include "ledger/failure_index.h"
#include "ledger/range_rows.h"

#include <string.h>

/* jobs are the ids of the copy and of the source. The outcomes get numbers above those there are.
 */
static void copy_ranges(struct sql *sql, const struct sql_value *jobs)
{
    const uint64_t shift =
        sql_number(sql, "SELECT seq FROM main.sqlite_sequence WHERE name = 'outcome'", NULL);
    const struct sql_value *shifted = SQL_WITH(jobs[0], jobs[1], SQL_INT(shift));
    sql_run(
        sql,
        "INSERT INTO main.pack SELECT ?, first, count, seq, args FROM source.pack WHERE job = ?",
        jobs);
    sql_run(sql,
            "INSERT INTO main.outcome SELECT id + ?3, ?1, task, halts, result FROM source.outcome"
            " WHERE job = ?2",
            shifted);
    sql_run(
        sql,
        "UPDATE main.task SET count = old.count, outcome = old.outcome + ?3 FROM source.task AS old"
        " WHERE task.job = ?1 AND old.job = ?2 AND old.id = task.id"
        " AND (old.count > 1 OR old.outcome)",
        shifted);
}

bool resume_copy(struct ledger *ledger, uint64_t job, const char *source_path, uint64_t source_job,
                 struct error *error)
{
    struct sql *sql = &ledger->sql;
    const struct sql_value *jobs = SQL_WITH(SQL_INT(job), SQL_INT(source_job));
    sql_run(sql, "ATTACH ? AS source", SQL_WITH(SQL_TEXT(source_path)));
    sql_script(sql, "BEGIN");
    sql_run(sql,
            "INSERT INTO main.job (id, spec, started_unix_us, last_task, tasks, done, failed)"
            " SELECT ?, spec, started_unix_us, last_task, tasks, done, failed"
            " FROM source.job WHERE id = ?",
            jobs);
    sql_run(sql,
            "INSERT INTO main.task (job, id, seq, state, attempts, failures, losses, args, rest)"
            " SELECT ?, id, seq, state, attempts, failures, losses, args, rest"
            " FROM source.task WHERE job = ?",
            jobs);
    /* The source is only read, so it may have a format from before ranges and the use of resources.
     */
    const bool is_recent =
        sql_number(sql, "SELECT 1 FROM source.sqlite_master WHERE name = 'pack'", NULL);
    if (is_recent)
        copy_ranges(sql, jobs);
#define COPY_ATTEMPTS(added)                                                                       \
    "INSERT INTO main.attempt SELECT ?, task, number, slot, start_unix_us, runtime_us, "           \
    "exit_code, signal, trouble, host, " added " FROM source.attempt WHERE job = ?"
    sql_run(sql,
            is_recent ? COPY_ATTEMPTS("cause, cpu_us, peak_bytes, out_end, err_end")
                      : COPY_ATTEMPTS("0, 0, 0, NULL, NULL"),
            jobs);
    sql_run(sql,
            "INSERT INTO main.cause SELECT ?, kind, name, count FROM source.cause WHERE job = ?",
            jobs);
    sql_run(sql,
            "INSERT INTO main.mishap SELECT ?, kind, name, task FROM source.mishap WHERE job = ?",
            jobs);
    sql_script(sql, "COMMIT; DETACH source");
    return sql_check(sql, error);
}

static void drop_finished(struct sql *sql, uint64_t job, uint64_t task)
{
    const struct sql_value *id = SQL_WITH(SQL_INT(job), SQL_INT(task));
    range_rows_isolate(sql, job, task, 1);
    const bool failed =
        sql_number(sql, "SELECT state FROM task WHERE job = ? AND id = ?", id) == LEDGER_FAILED;
    if (failed)
        failure_index_forget_task(sql, job, task);
    sql_run(sql, "DELETE FROM task WHERE job = ? AND id = ?", id);
    sql_run(sql, "UPDATE job SET done = done - 1 + ?2, failed = failed - ?2 WHERE id = ?1",
            SQL_WITH(SQL_INT(job), SQL_INT(failed)));
}

bool resume_reopen(struct ledger *ledger, uint64_t job, bool drop_failures,
                   const struct buffer *incomplete, struct error *error)
{
    struct sql *sql = &ledger->sql;
    sql_script(sql, "BEGIN");
    for (size_t at = 0; at < incomplete->size; at += sizeof(uint64_t)) {
        uint64_t task;
        memcpy(&task, incomplete->data + at, sizeof task);
        drop_finished(sql, job, task);
    }
    if (drop_failures)
        failure_index_forget_failed(sql, job);
    sql_run(sql, "DELETE FROM task WHERE job = ?1 AND (state = ?2 OR (?3 AND state = ?4))",
            SQL_WITH(SQL_INT(job), SQL_INT(LEDGER_WAITING), SQL_INT(drop_failures),
                     SQL_INT(LEDGER_FAILED)));
    sql_run(sql,
            "UPDATE job SET failed = failed * (1 - ?2), tasks = done + failed * (1 - ?2),"
            " expected = max(expected, tasks), sealed = 0, running = 0 WHERE id = ?1",
            SQL_WITH(SQL_INT(job), SQL_INT(drop_failures)));
    sql_script(sql, "COMMIT");
    return sql_check(sql, error);
}
