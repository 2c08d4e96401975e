#include "ledger/failure_index.h"

#include "ledger/error_line.h"
#include "ledger/recover.h"
#include "ledger/stages.h"
#include "wire/memory.h"
#include "wire/proto.h"
#include "wire/result.h"
#include "wire/stage_id.h"

#include <assert.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum { MAX_CAUSE_BYTES = 200 };

/* False if the group is new and may_begin is not set. */
static bool add(struct sql *sql, uint64_t job, uint64_t task, Wire__FailureGroup__Kind kind,
                const char *cause, bool may_begin)
{
    const struct sql_value *group = SQL_WITH(SQL_INT(job), SQL_INT(kind), SQL_TEXT(cause));
    sql_run(sql,
            "UPDATE OR FAIL cause SET count = count + 1 WHERE job = ? AND kind = ? AND name = ?",
            group);
    if (!sqlite3_changes(sql->handle)) {
        if (!may_begin && sql_number(sql, "SELECT count(*) FROM cause WHERE job = ? AND kind = 0",
                                     SQL_WITH(SQL_INT(job))) >= FAILURE_INDEX_MAX_CAUSES)
            return false;
        sql_run(sql, "INSERT OR FAIL INTO cause VALUES (?, ?, ?, 1)", group);
    }
    sql_run(sql, "INSERT OR IGNORE INTO mishap VALUES (?, ?, ?, ?)",
            SQL_WITH(group[0], group[1], group[2], SQL_INT(task)));
    return true;
}

static const char blocked_cause[] = "blocked behind a task that has failed",
                  cancelled_cause[] = "cancelled";

static void add_error_line(struct sql *sql, uint64_t job, const Wire__Result *result,
                           struct buffer *cause)
{
    struct buffer line = {0};
    error_line_find(result->err_end, &line);
    if (!line.size) {
        buffer_free(&line);
        return;
    }
    sqlite3_stmt *row = sql_query(sql, "SELECT args FROM task WHERE job = ? AND id = ?",
                                  SQL_WITH(SQL_INT(job), SQL_INT(result->task)));
    struct args args = {0};
    if (sql_row(sql, row))
        args.data = sql_column_bytes(row, 0, &args.size);
    buffer_add_text(cause, ": ");
    error_line_mask(buffer_text(&line), args, cause);
    sqlite3_reset(row);
    buffer_free(&line);
}

static char *cause_of(struct sql *sql, uint64_t job, const Wire__Result *result)
{
    if (result->cause == WIRE__RESULT__CAUSE__BLOCKED)
        return alloc_string(blocked_cause);
    if (result->cause == WIRE__RESULT__CAUSE__CANCELLED)
        return alloc_string(cancelled_cause);
    /* Their reasons differ in the figures. */
    if (memory_has_stopped(result))
        return alloc_string(result->cause == WIRE__RESULT__CAUSE__MEMORY_LIMIT
                                ? "over its --mem-limit"
                                : "stopped when memory was short");
    if (result->trouble[0])
        return alloc_bytes(result->trouble, strnlen(result->trouble, MAX_CAUSE_BYTES));
    struct buffer cause = {0};
    if (result->signal)
        buffer_format(&cause, "killed by signal %" PRId32, result->signal);
    else
        buffer_format(&cause, "exit status %" PRId32, result->exit_code);
    add_error_line(sql, job, result, &cause);
    return buffer_take(&cause);
}

void failure_index_record(struct sql *sql, uint64_t job, const Wire__Result *result)
{
    for (size_t i = 0; i < result->n_dissenters; i++)
        add(sql, job, result->task, WIRE__FAILURE_GROUP__KIND__DISSENT, result->dissenters[i],
            true);
    for (size_t i = 0; i < result->n_broken_hosts; i++)
        add(sql, job, result->task, WIRE__FAILURE_GROUP__KIND__REPEAT, result->broken_hosts[i],
            true);
    if (!result_failed(result))
        return;
    char *cause = cause_of(sql, job, result);
    if (result->cause == WIRE__RESULT__CAUSE__NO_AGREEMENT)
        add(sql, job, result->task, WIRE__FAILURE_GROUP__KIND__DEADLOCK, "no agreement", true);
    else if (!add(sql, job, result->task, WIRE__FAILURE_GROUP__KIND__FAILURE, cause,
                  result->cause == WIRE__RESULT__CAUSE__BLOCKED ||
                      result->cause == WIRE__RESULT__CAUSE__CANCELLED))
        add(sql, job, result->task, WIRE__FAILURE_GROUP__KIND__FAILURE, "other causes", true);
    free(cause);
}

void failure_index_forget_task(struct sql *sql, uint64_t job, uint64_t task)
{
    const struct sql_value *id = SQL_WITH(SQL_INT(job), SQL_INT(task));
    sql_run(sql,
            "UPDATE cause SET count = count - 1 WHERE job = ?1 AND EXISTS (SELECT 1 FROM mishap"
            " WHERE job = ?1 AND kind = cause.kind AND name = cause.name AND task = ?2)",
            id);
    sql_run(sql,
            "DELETE FROM mishap WHERE job = ?1 AND kind IN (0, 1, 2, 3) AND task = ?2"
            " AND name IN (SELECT name FROM cause WHERE job = ?1)",
            id);
}

void failure_index_forget_failed(struct sql *sql, uint64_t job)
{
    const struct sql_value *id = SQL_WITH(SQL_INT(job));
    sql_run(sql,
            "DELETE FROM mishap WHERE job = ?1 AND (kind NOT IN (1, 3) OR"
            " (SELECT state FROM task WHERE job = ?1 AND id = mishap.task) = 2)",
            id);
    sql_run(sql, "DELETE FROM cause WHERE job = ?", id);
    sql_run(sql,
            "INSERT INTO cause SELECT job, kind, name, count(*) FROM mishap WHERE job = ?"
            " GROUP BY kind, name",
            id);
}

uint64_t failure_index_count_disputes(struct sql *sql, const Wire__JobView *job)
{
    return sql_number(
        sql, "SELECT sum(count) FROM cause WHERE job IN " STAGES_OF_JOB " AND kind IN (1, 2)",
        SQL_WITH(SQL_INT(job->id)));
}

uint64_t failure_index_count(struct sql *sql, uint64_t job, Wire__Result__Cause cause)
{
    assert(cause == WIRE__RESULT__CAUSE__BLOCKED || cause == WIRE__RESULT__CAUSE__CANCELLED);
    return sql_number(
        sql,
        "SELECT sum(count) FROM cause WHERE job IN " STAGES_OF_JOB " AND kind = 0 AND name = ?2",
        SQL_WITH(SQL_INT(job), SQL_TEXT(cause == WIRE__RESULT__CAUSE__BLOCKED ? blocked_cause
                                                                              : cancelled_cause)));
}

/* An attempt has the ends only of a failure, and an outcome has what it printed if that is short.
 */
static ProtobufCBinaryData end_of(sqlite3_stmt *row, int column, const Wire__Output *output,
                                  uint64_t *size)
{
    ProtobufCBinaryData end;
    end.data = proto_borrow(sql_column_bytes(row, column, &end.len));
    if (!end.len && output && output->data.len) {
        end.len = MIN(output->data.len, RESULT_END_BYTES);
        end.data = output->data.data + output->data.len - end.len;
    }
    /* Without an outcome, a full end may stand for more. */
    *size = output ? output->size : end.len + (end.len == RESULT_END_BYTES);
    return end;
}

/* The examples are a group's first tasks, so that they stay the same while more tasks fail. */
static void add_examples(struct sql *sql, uint64_t job, Wire__FailureGroup *failure_group)
{
    enum { SEQ, ARGS, HOST, TROUBLE, OUT_END, ERR_END, RESULT };
    sqlite3_stmt *rows = sql_query(
        sql,
        "SELECT seq, substr(args, 1, ?5), host, substr(trouble, 1, ?5), out_end, err_end, result"
        " FROM mishap CROSS JOIN task ON task.job = ?1 AND task.id = mishap.task"
        " LEFT JOIN attempt ON attempt.job = ?1 AND attempt.task = task.id AND number = attempts"
        " LEFT JOIN outcome ON outcome.id = task.outcome"
        " WHERE mishap.job = ?1 AND kind = ?2 AND name = ?3 ORDER BY mishap.task LIMIT ?4",
        SQL_WITH(SQL_INT(job), SQL_INT(failure_group->kind), SQL_TEXT(failure_group->cause),
                 SQL_INT(FAILURE_INDEX_EXAMPLES), SQL_INT(FAILURE_INDEX_SHOWN_BYTES)));
    failure_group->examples = alloc_zeroed(FAILURE_INDEX_EXAMPLES, sizeof(Wire__Example *));
    while (sql_row(sql, rows)) {
        Wire__Result *result = sqlite3_column_type(rows, RESULT) == SQLITE_NULL
                                   ? NULL
                                   : recover_column(sql, rows, RESULT, &wire__result__descriptor);
        Wire__Example example = WIRE__EXAMPLE__INIT;
        example.seq = sql_column(rows, SEQ);
        example.args.data = proto_borrow(sql_column_bytes(rows, ARGS, &example.args.len));
        example.host = proto_borrow(sql_column_text(rows, HOST));
        example.trouble = proto_borrow(sql_column_text(rows, TROUBLE));
        example.out = end_of(rows, OUT_END, result ? result->out : NULL, &example.out_size);
        example.err = end_of(rows, ERR_END, result ? result->err : NULL, &example.err_size);
        example.has_output = result || example.out.len || example.err.len;
        example.voters = result ? result->voters : NULL;
        example.n_voters = result ? result->n_voters : 0;
        failure_group->examples[failure_group->n_examples++] = proto_copy(&example);
        proto_free(result);
    }
}

static void add_groups(struct sql *sql, bool disputes, Wire__Response *page)
{
    const Wire__JobView *job = page->jobs[0];
    sqlite3_stmt *rows =
        sql_query(sql,
                  "SELECT job, kind, name, count FROM cause WHERE job IN " STAGES_OF_JOB
                  " AND count AND (kind != 0) = ?2 ORDER BY count DESC, job, name LIMIT ?3",
                  SQL_WITH(SQL_INT(job->id), SQL_INT(disputes), SQL_INT(FAILURE_INDEX_MAX_GROUPS)));
    for (size_t listed = 0; sql_row(sql, rows); listed++) {
        Wire__FailureGroup *failure_group = page->failure_groups[page->n_failure_groups++] =
            proto_new(&wire__failure_group__descriptor);
        const uint64_t stage = sql_column(rows, 0);
        failure_group->stage =
            alloc_string(job->n_stages ? job->stages[stage_id_index(stage)]->stage : "");
        failure_group->kind = (Wire__FailureGroup__Kind)sql_column(rows, 1);
        failure_group->cause = sql_column_copy(rows, 2, NULL);
        failure_group->count = sql_column(rows, 3);
        if (listed < FAILURE_INDEX_GROUPS_WITH_EXAMPLES)
            add_examples(sql, stage, failure_group);
    }
}

void failure_index_list(struct sql *sql, Wire__Response *page)
{
    page->failure_groups =
        alloc_zeroed(2 * (size_t)FAILURE_INDEX_MAX_GROUPS, sizeof(Wire__FailureGroup *));
    add_groups(sql, false, page);
    add_groups(sql, true, page);
}
