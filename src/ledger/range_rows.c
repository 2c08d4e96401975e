#include "ledger/range_rows.h"

#include "wire/proto.h"
#include "wire/range.h"

void range_rows_add(struct sql *sql, uint64_t job, const Wire__Task *range)
{
    const struct sql_value *values =
        SQL_WITH(SQL_INT(job), SQL_INT(range->id), SQL_INT(range->count), SQL_INT(range->seq));
    sql_run(
        sql,
        "INSERT OR FAIL INTO task (job, id, count, seq, args, rest) VALUES (?, ?, ?, ?, x'', x'')",
        values);
    sql_run(sql, "INSERT OR FAIL INTO pack VALUES (?, ?, ?, ?, ?)",
            SQL_WITH(values[0], values[1], values[2], values[3],
                     SQL_BLOB(range->args.data, range->args.len)));
}

void range_rows_join(struct sql *sql, uint64_t job, uint64_t task, uint32_t count)
{
    const struct sql_value *values =
        SQL_WITH(SQL_INT(job), SQL_INT(task), SQL_INT(task + count - 1));
    sqlite3_stmt *rows = sql_query(sql,
                                   "SELECT seq, args FROM task WHERE job = ? AND id BETWEEN ? AND "
                                   "? AND rest != x'' ORDER BY id",
                                   values);
    Wire__Task range = WIRE__TASK__INIT;
    range.id = task;
    struct buffer packed = {0};
    for (size_t size; sql_row(sql, rows); range.count++) {
        range.seq = sql_column(rows, 0) - range.count;
        const void *args = sql_column_bytes(rows, 1, &size);
        range_add_args(&packed, args, size);
    }
    if (range.count == count) {
        range.args = (ProtobufCBinaryData){packed.size, (uint8_t *)packed.data};
        sql_run(sql, "DELETE FROM task WHERE job = ? AND id BETWEEN ? AND ?", values);
        range_rows_add(sql, job, &range);
    }
    buffer_free(&packed);
}

bool range_rows_exist(struct sql *sql, uint64_t job)
{
    return sql_number(sql, "SELECT 1 FROM pack WHERE job = ?", SQL_WITH(SQL_INT(job)));
}

Wire__Task *range_rows_read(struct sql *sql, uint64_t job, uint64_t task, uint32_t count)
{
    sqlite3_stmt *row =
        sql_query(sql,
                  "SELECT first, count, seq, args FROM pack WHERE job = ? AND first <= ?"
                  " ORDER BY first DESC",
                  SQL_WITH(SQL_INT(job), SQL_INT(task)));
    Wire__Task whole = WIRE__TASK__INIT, *copy = NULL;
    if (sql_row(sql, row)) {
        whole.id = sql_column(row, 0);
        whole.count = (uint32_t)sql_column(row, 1);
        whole.seq = sql_column(row, 2);
        whole.args.data = proto_borrow(sql_column_bytes(row, 3, &whole.args.len));
    }
    if (count && task - whole.id + count <= whole.count && range_check_task(&whole)) {
        const Wire__Task part = range_part(&whole, (uint32_t)(task - whole.id), count);
        copy = proto_copy(&part);
    } else {
        sql_note_damage(sql, "range of tasks");
    }
    sqlite3_reset(row);
    return copy;
}

static void give_args(struct sql *sql, uint64_t job, uint64_t id)
{
    Wire__Task *task = range_rows_read(sql, job, id, 1);
    if (task)
        sql_run(sql, "UPDATE task SET args = ? WHERE job = ? AND id = ?",
                SQL_WITH(SQL_BLOB(task->args.data, task->args.len), SQL_INT(job), SQL_INT(id)));
    proto_free(task);
}

/* Makes the task the first of its row. */
static void split_before(struct sql *sql, uint64_t job, uint64_t task)
{
    sqlite3_stmt *row =
        sql_query(sql, "SELECT id, count FROM task WHERE job = ? AND id < ? ORDER BY id DESC",
                  SQL_WITH(SQL_INT(job), SQL_INT(task)));
    if (!sql_row(sql, row))
        return;
    const uint64_t first = sql_column(row, 0), end = first + sql_column(row, 1);
    sqlite3_reset(row);
    if (end <= task)
        return;
    const struct sql_value *values = SQL_WITH(SQL_INT(job), SQL_INT(first), SQL_INT(task));
    sql_run(sql,
            "INSERT OR FAIL INTO task (job, id, count, seq, state, attempts, failures, losses,"
            " outcome, args, rest) SELECT job, ?3, count - (?3 - id), seq + (?3 - id), state,"
            " attempts, failures, losses, outcome, args, rest FROM task WHERE job = ?1 AND id = ?2",
            values);
    sql_run(sql, "UPDATE OR FAIL task SET count = ?3 - id WHERE job = ?1 AND id = ?2", values);
    if (task - first == 1)
        give_args(sql, job, first);
    if (end - task == 1)
        give_args(sql, job, task);
}

void range_rows_isolate(struct sql *sql, uint64_t job, uint64_t task, uint32_t count)
{
    split_before(sql, job, task);
    split_before(sql, job, task + count);
}
