#include "ledger/failure_index.h"

#include "ledger/recover.h"
#include "ledger/stages.h"
#include "wire/proto.h"
#include "wire/result.h"
#include "wire/stage_id.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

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

static const char blocked_cause[] = "blocked behind a task that has failed";

static char *cause_of(const Wire__Result *result)
{
    if (result->cause == WIRE__RESULT__CAUSE__BLOCKED)
        return alloc_string(blocked_cause);
    if (result->trouble[0])
        return alloc_bytes(result->trouble, strnlen(result->trouble, MAX_CAUSE_BYTES));
    if (result->signal)
        return alloc_format("killed by signal %" PRId32, result->signal);
    return alloc_format("exit status %" PRId32, result->exit_code);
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
    char *cause = cause_of(result);
    if (result->cause == WIRE__RESULT__CAUSE__NO_AGREEMENT)
        add(sql, job, result->task, WIRE__FAILURE_GROUP__KIND__DEADLOCK, "no agreement", true);
    else if (!add(sql, job, result->task, WIRE__FAILURE_GROUP__KIND__FAILURE, cause,
                  result->cause == WIRE__RESULT__CAUSE__BLOCKED))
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

uint64_t failure_index_count_blocked(struct sql *sql, uint64_t job)
{
    return sql_number(sql, "SELECT count FROM cause WHERE job = ? AND kind = 0 AND name = ?",
                      SQL_WITH(SQL_INT(job), SQL_TEXT(blocked_cause)));
}

struct lister {
    struct sql *sql;
    failure_index_locator *locate;
    void *context;
};

static ProtobufCBinaryData tail_of(const struct lister *lister, const Wire__Output *output)
{
    ProtobufCBinaryData tail = {0, alloc_zeroed(FAILURE_INDEX_SHOWN_BYTES, 1)};
    if (output && output->data.len) {
        tail.len = MIN(output->data.len, FAILURE_INDEX_SHOWN_BYTES);
        memcpy(tail.data, output->data.data + output->data.len - tail.len, tail.len);
    } else if (output && output->blob && lister->locate) {
        char *path = lister->locate(lister->context, output->blob);
        const int fd = path ? open(path, O_RDONLY | O_CLOEXEC) : -1;
        const size_t wanted = MIN(output->size, FAILURE_INDEX_SHOWN_BYTES);
        const ssize_t got =
            fd < 0 ? 0 : pread(fd, tail.data, wanted, (off_t)(output->size - wanted));
        tail.len = (size_t)MAX(got, 0);
        if (fd >= 0)
            close(fd);
        free(path);
    }
    return tail;
}

static void take_output(const struct lister *lister, Wire__Result *result, Wire__Example *example)
{
    example->has_output = true;
    example->out = tail_of(lister, result->out);
    example->err = tail_of(lister, result->err);
    example->out_size = result->out ? result->out->size : 0;
    example->err_size = result->err ? result->err->size : 0;
    example->voters = result->voters;
    example->n_voters = result->n_voters;
    result->voters = NULL;
    result->n_voters = 0;
}

/* The examples are a group's first tasks, so that they stay the same while more tasks fail. */
static void add_examples(const struct lister *lister, uint64_t job,
                         Wire__FailureGroup *failure_group)
{
    struct sql *sql = lister->sql;
    sqlite3_stmt *rows = sql_query(
        sql,
        "SELECT seq, substr(args, 1, ?5), host, substr(trouble, 1, ?5), result FROM mishap"
        " CROSS JOIN task ON task.job = ?1 AND task.id = mishap.task"
        " LEFT JOIN attempt ON attempt.job = ?1 AND attempt.task = task.id AND number = attempts"
        " LEFT JOIN outcome ON outcome.id = task.outcome"
        " WHERE mishap.job = ?1 AND kind = ?2 AND name = ?3 ORDER BY mishap.task LIMIT ?4",
        SQL_WITH(SQL_INT(job), SQL_INT(failure_group->kind), SQL_TEXT(failure_group->cause),
                 SQL_INT(FAILURE_INDEX_EXAMPLES), SQL_INT(FAILURE_INDEX_SHOWN_BYTES)));
    failure_group->examples = alloc_zeroed(FAILURE_INDEX_EXAMPLES, sizeof(Wire__Example *));
    while (sql_row(sql, rows)) {
        Wire__Example *example = proto_new(&wire__example__descriptor);
        failure_group->examples[failure_group->n_examples++] = example;
        example->seq = sql_column(rows, 0);
        example->args.data = (uint8_t *)sql_column_copy(rows, 1, &example->args.len);
        example->host = sql_column_copy(rows, 2, NULL);
        example->trouble = sql_column_copy(rows, 3, NULL);
        Wire__Result *result = sqlite3_column_type(rows, 4) == SQLITE_NULL
                                   ? NULL
                                   : recover_column(sql, rows, 4, &wire__result__descriptor);
        if (result)
            take_output(lister, result, example);
        proto_free(result);
    }
}

static void add_groups(const struct lister *lister, bool disputes, Wire__Response *page)
{
    const Wire__JobView *job = page->jobs[0];
    sqlite3_stmt *rows = sql_query(
        lister->sql,
        "SELECT job, kind, name, count FROM cause WHERE job IN " STAGES_OF_JOB
        " AND count AND (kind != 0) = ?2 ORDER BY count DESC, job, name LIMIT ?3",
        SQL_WITH(SQL_INT(job->id), SQL_INT(disputes), SQL_INT(FAILURE_INDEX_SHOWN_GROUPS)));
    while (sql_row(lister->sql, rows)) {
        Wire__FailureGroup *failure_group = page->failure_groups[page->n_failure_groups++] =
            proto_new(&wire__failure_group__descriptor);
        const uint64_t stage = sql_column(rows, 0);
        failure_group->stage =
            alloc_string(job->n_stages ? job->stages[stage_id_index(stage)]->stage : "");
        failure_group->kind = (Wire__FailureGroup__Kind)sql_column(rows, 1);
        failure_group->cause = sql_column_copy(rows, 2, NULL);
        failure_group->count = sql_column(rows, 3);
        add_examples(lister, stage, failure_group);
    }
}

void failure_index_list(struct sql *sql, Wire__Response *page, failure_index_locator *locate,
                        void *context)
{
    const struct lister lister = {sql, locate, context};
    page->failure_groups =
        alloc_zeroed(2 * (size_t)FAILURE_INDEX_SHOWN_GROUPS, sizeof(Wire__FailureGroup *));
    add_groups(&lister, false, page);
    add_groups(&lister, true, page);
}
