#include "ledger/task_reader.h"

#include "ledger/range_rows.h"
#include "ledger/recover.h"
#include "wire/proto.h"
#include "wire/range.h"

#define SELECT_ROWS(table)                                                                         \
    "SELECT " RECOVER_TASK_COLUMNS                                                                 \
    ", state, attempts, outcome.id, outcome.task, halts, result FROM " table                       \
    " LEFT JOIN outcome ON outcome.id = task.outcome WHERE task.job = ?1"

#define FILTER_ROWS " AND task.id < ?3 AND NOT ?4 >> state & 1 ORDER BY task.id"

enum { ID = 1, COUNT, STATE = 5, ATTEMPTS, OUTCOME, OUTCOME_TASK, HALTS, RESULT };

/* For a local run, which stores no outcome of a single task. */
static Wire__Result *read_last_attempt(struct sql *sql, uint64_t job, sqlite3_stmt *row)
{
    Wire__Result *result = proto_new(&wire__result__descriptor);
    sqlite3_stmt *attempt = sql_query(
        sql,
        "SELECT exit_code, signal, trouble, start_unix_us, runtime_us FROM attempt"
        " WHERE job = ? AND task = ? AND number = ?",
        SQL_WITH(SQL_INT(job), SQL_INT(sql_column(row, ID)), SQL_INT(sql_column(row, ATTEMPTS))));
    if (sql_row(sql, attempt)) {
        result->exit_code = sqlite3_column_int(attempt, 0);
        result->signal = sqlite3_column_int(attempt, 1);
        result->trouble = sql_column_copy(attempt, 2, NULL);
        result->start_unix_us = sql_column(attempt, 3);
        result->runtime_us = sql_column(attempt, 4);
        sqlite3_reset(attempt);
    }
    return result;
}

static Wire__Result *read_result(struct sql *sql, const struct task_reader *reader,
                                 sqlite3_stmt *row)
{
    if (!reader->wants_results || sql_column(row, STATE) == LEDGER_WAITING)
        return NULL;
    return sql_column(row, OUTCOME) ? recover_column(sql, row, RESULT, &wire__result__descriptor)
                                    : read_last_attempt(sql, reader->job, row);
}

/* False if the reading is over. */
static bool visit_row(struct sql *sql, const struct task_reader *reader, sqlite3_stmt *row)
{
    const uint64_t first = MAX(sql_column(row, ID), reader->first),
                   end = sql_column(row, ID) + sql_column(row, COUNT);
    const uint64_t outcome = sql_column(row, OUTCOME), outcome_task = sql_column(row, OUTCOME_TASK);
    if (first >= end)
        return true;
    Wire__Result *result = read_result(sql, reader, row);
    /* The row may have been split since the result of its range came. */
    Wire__Task *task = result && result->count
                           ? range_rows_read(sql, reader->job, outcome_task, result->count)
                           : recover_task(sql, row, reader->job);
    if (task && result && task->count != result->count)
        sql_note_damage(sql, "result");
    bool going = task && !sql->failed;
    if (going) {
        task->attempt = (uint32_t)sql_column(row, ATTEMPTS);
        struct task_row visited = {.state = (enum ledger_task_state)sql_column(row, STATE)};
        struct range_reader range;
        for (range_open(&range, task, result);
             going && range_next(&range) && range.task.id < end;) {
            visited.task = &range.task;
            visited.result = result ? &range.result : NULL;
            visited.outcome = outcome ? outcome + range.task.id - outcome_task : 0;
            visited.halts = sql_column(row, HALTS) && range.index == range_count(task);
            going = range.task.id < first || reader->visit(reader->context, &visited);
        }
    }
    proto_free(task);
    proto_free(result);
    return going;
}

void task_reader_run(struct sql *sql, const struct task_reader *reader)
{
    static const char all[] = SELECT_ROWS(
        "task") " AND task.id >= coalesce("
                "(SELECT max(id) FROM task WHERE job = ?1 AND id <= ?2), 0)" FILTER_ROWS;
    static const char failed[] =
        SELECT_ROWS("task INDEXED BY failed_task") " AND task.id >= ?2 AND state = 2" FILTER_ROWS;
    sqlite3_stmt *rows =
        sql_query(sql, reader->failed_only ? failed : all,
                  SQL_WITH(SQL_INT(reader->job), SQL_INT(reader->first),
                           SQL_INT(reader->end ? reader->end : INT64_MAX), SQL_INT(reader->skips)));
    while (sql_row(sql, rows) && visit_row(sql, reader, rows)) {
    }
    sqlite3_reset(rows);
}

/* A task's id is its number unless the job was resumed, so the search through all is rare. */
uint64_t task_reader_find_seq(struct sql *sql, uint64_t job, uint64_t seq)
{
    const struct sql_value *key = SQL_WITH(SQL_INT(job), SQL_INT(seq));
    if (sql_number(sql,
                   "SELECT id = seq AND id + count > ?2 FROM task WHERE job = ?1 AND id <= ?2"
                   " ORDER BY id DESC",
                   key))
        return seq;
    return sql_number(
        sql,
        "SELECT max(id + ?2 - seq) FROM task WHERE job = ?1 AND ?2 >= seq AND ?2 < seq + count",
        key);
}
