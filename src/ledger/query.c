#include "ledger/query.h"

#include "ledger/recover.h"

bool query_job_before(struct ledger *ledger, uint64_t before, struct query_job *job)
{
    struct sql *sql = &ledger->sql;
    if (sql_number(sql, "PRAGMA user_version", NULL) == 0)
        return false;
    sqlite3_stmt *row = sql_query(
        sql,
        "SELECT id, started_unix_us, last_task, sealed, cause IN (?, ?),"
        " iif(sealed, tasks, max(tasks, expected)), done, failed, running, spec"
        " FROM job WHERE id < ? ORDER BY id DESC",
        SQL_WITH(SQL_INT(WIRE__ENDED__CAUSE__HALTED_SOON), SQL_INT(WIRE__ENDED__CAUSE__HALTED_NOW),
                 SQL_INT(before > INT64_MAX ? INT64_MAX : before)));
    if (!sql_row(sql, row))
        return false;
    *job = (struct query_job){.id = sql_column(row, 0),
                              .spec = recover_column(sql, row, 9, &wire__job__descriptor),
                              .started_unix_us = sql_column(row, 1),
                              .last_task = sql_column(row, 2),
                              .sealed = sql_column(row, 3),
                              .halted = sql_column(row, 4),
                              .total = sql_column(row, 5),
                              .done = sql_column(row, 6),
                              .failed = sql_column(row, 7),
                              .running = sql_column(row, 8)};
    sqlite3_reset(row);
    return job->spec;
}

bool query_job_is_finished(const struct query_job *job)
{
    return job->sealed && job->done + job->failed == job->total;
}

static void visit_tasks(struct sql *sql, sqlite3_stmt *rows, query_visitor *visit, void *context)
{
    while (sql_row(sql, rows)) {
        const char *trouble = (const char *)sqlite3_column_text(rows, 6);
        struct query_task task = {.id = sql_column(rows, 0),
                                  .seq = sql_column(rows, 1),
                                  .failed = sql_column(rows, 3) == LEDGER_FAILED,
                                  .exit_code = sqlite3_column_int(rows, 4),
                                  .signal = sqlite3_column_int(rows, 5),
                                  .start_unix_us = sql_column(rows, 7),
                                  .trouble = trouble ? trouble : ""};
        task.args = sql_column_bytes(rows, 2, &task.args_size);
        visit(context, &task);
    }
}

#define SELECT_TASKS                                                                               \
    "SELECT id, seq, args, state, exit_code, signal, trouble, start_unix_us"                       \
    " FROM task LEFT JOIN attempt"                                                                 \
    " ON attempt.job = task.job AND attempt.task = id AND number = attempts WHERE task.job = ?"

void query_finished_tasks(struct ledger *ledger, uint64_t job, query_visitor *visit, void *context)
{
    visit_tasks(&ledger->sql,
                sql_query(&ledger->sql, SELECT_TASKS " AND state != ? ORDER BY id",
                          SQL_WITH(SQL_INT(job), SQL_INT(LEDGER_WAITING))),
                visit, context);
}

void query_failed_tasks(struct ledger *ledger, uint64_t job, uint64_t limit, query_visitor *visit,
                        void *context)
{
    visit_tasks(&ledger->sql,
                sql_query(&ledger->sql, SELECT_TASKS " AND state = ? ORDER BY id LIMIT ?",
                          SQL_WITH(SQL_INT(job), SQL_INT(LEDGER_FAILED), SQL_INT(limit))),
                visit, context);
}

uint64_t query_last_job(struct ledger *ledger)
{
    return sql_number(&ledger->sql, "SELECT max(id) FROM job", NULL);
}
