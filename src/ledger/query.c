#include "ledger/query.h"

#include "ledger/recover.h"
#include "ledger/task_reader.h"
#include "wire/stage_id.h"

#include <sys/param.h>

bool query_job_before(struct ledger *ledger, uint64_t before, struct query_job *job)
{
    struct sql *sql = &ledger->sql;
    if (sql_number(sql, "PRAGMA user_version", NULL) == 0)
        return false;
    sqlite3_stmt *row = sql_query(
        sql,
        "SELECT id, started_unix_us, last_task, sealed, cause IN (?, ?),"
        " max(tasks, expected * (NOT sealed)), done, failed, running, spec"
        " FROM job WHERE id < ? ORDER BY id DESC",
        SQL_WITH(SQL_INT(WIRE__ENDED__CAUSE__HALTED_SOON), SQL_INT(WIRE__ENDED__CAUSE__HALTED_NOW),
                 SQL_INT(MIN(before, stage_id_of(0, 1)))));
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

struct walk {
    query_visitor *visit;
    void *context;
};

static bool visit_row(void *context, const struct task_row *row)
{
    const struct walk *walk = context;
    const Wire__Result *result = row->result;
    if (!result)
        return true;
    walk->visit(walk->context, &(struct query_task){.id = row->task->id,
                                                    .seq = row->task->seq,
                                                    .args = (const char *)row->task->args.data,
                                                    .args_size = row->task->args.len,
                                                    .failed = row->state == LEDGER_FAILED,
                                                    .exit_code = result->exit_code,
                                                    .signal = result->signal,
                                                    .start_unix_us = result->start_unix_us,
                                                    .trouble = result->trouble});
    return true;
}

void query_finished_tasks(struct ledger *ledger, uint64_t job, query_visitor *visit, void *context)
{
    task_reader_run(&ledger->sql, &(struct task_reader){job, .wants_results = true,
                                                        .context = &(struct walk){visit, context},
                                                        .visit = visit_row});
}

uint64_t query_last_job(struct ledger *ledger)
{
    return sql_number(&ledger->sql, "SELECT max(id) FROM job WHERE id < ?",
                      SQL_WITH(SQL_INT(stage_id_of(0, 1))));
}
