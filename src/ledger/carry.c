#include "ledger/carry.h"

#include "ledger/mishap.h"

bool carry_copy(struct ledger *ledger, uint64_t job, const char *source_path, uint64_t source_job,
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
    sql_run(
        sql,
        "INSERT INTO main.task SELECT ?, id, seq, state, attempts, failures, losses, NULL, args,"
        " rest FROM source.task WHERE job = ?",
        jobs);
    sql_run(sql,
            "INSERT INTO main.attempt SELECT ?, task, number, slot, start_unix_us, runtime_us,"
            " exit_code, signal, trouble, host FROM source.attempt WHERE job = ?",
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

bool carry_reopen(struct ledger *ledger, uint64_t job, bool drop_failures, struct error *error)
{
    struct sql *sql = &ledger->sql;
    sql_script(sql, "BEGIN");
    if (drop_failures)
        mishap_forget_failed(sql, job);
    sql_run(sql, "DELETE FROM task WHERE job = ?1 AND (state = ?2 OR (?3 AND state = ?4))",
            SQL_WITH(SQL_INT(job), SQL_INT(LEDGER_WAITING), SQL_INT(drop_failures),
                     SQL_INT(LEDGER_FAILED)));
    sql_run(sql,
            "UPDATE job SET failed = iif(?2, 0, failed), tasks = done + iif(?2, 0, failed),"
            " expected = max(expected, tasks), sealed = 0, running = 0 WHERE id = ?1",
            SQL_WITH(SQL_INT(job), SQL_INT(drop_failures)));
    sql_script(sql, "COMMIT");
    return sql_check(sql, error);
}
