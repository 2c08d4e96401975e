#include "ledger/recover.h"

#include "ledger/admission_table.h"
#include "ledger/range_rows.h"
#include "ledger/usage_table.h"
#include "wire/proto.h"
#include "wire/range.h"

/* A client that was away for more restarts than this is treated as after a restore. */
enum { MAX_STARTS = 1000 };

void *recover_column(struct sql *sql, sqlite3_stmt *row, int column,
                     const ProtobufCMessageDescriptor *kind)
{
    size_t size;
    const char *bytes = sql_column_bytes(row, column, &size);
    void *message = proto_unpack(kind, bytes, size);
    if (!message)
        sql_note_damage(sql, kind->short_name);
    return message;
}

uint64_t *recover_numbers(struct sql *sql, sqlite3_stmt *rows, size_t *count)
{
    struct buffer numbers = {0};
    while (sql_row(sql, rows))
        buffer_add(&numbers, &(uint64_t){sql_column(rows, 0)}, sizeof(uint64_t));
    *count = numbers.size / sizeof(uint64_t);
    return (uint64_t *)(void *)numbers.data;
}

static void add_keys(struct sql *sql, uint64_t job, Wire__Unfinished *state)
{
    const struct sql_value *id = SQL_WITH(SQL_INT(job));
    state->key_tasks = recover_numbers(
        sql, sql_query(sql, "SELECT task FROM task_key WHERE job = ? ORDER BY key", id),
        &state->n_key_tasks);
    state->keys = recover_numbers(
        sql, sql_query(sql, "SELECT key FROM task_key WHERE job = ? ORDER BY key", id),
        &state->n_keys);
}

Wire__Steering *recover_steering(struct sql *sql, uint64_t job)
{
    sqlite3_stmt *row = sql_query(sql, "SELECT steering FROM job WHERE id = ? AND length(steering)",
                                  SQL_WITH(SQL_INT(job)));
    Wire__Steering *steering =
        sql_row(sql, row) ? recover_column(sql, row, 0, &wire__steering__descriptor) : NULL;
    sqlite3_reset(row);
    return steering;
}

Wire__Unfinished *recover_job(struct sql *sql, uint64_t job)
{
    sqlite3_stmt *row = sql_query(sql,
                                  "SELECT spec, paused, cause, exit_status, last_task, sealed,"
                                  " tasks, done, failed, trouble, former_id, last_loaded FROM job"
                                  " WHERE id = ? AND NOT ended",
                                  SQL_WITH(SQL_INT(job)));
    Wire__Job *spec =
        sql_row(sql, row) ? recover_column(sql, row, 0, &wire__job__descriptor) : NULL;
    if (!spec)
        return NULL;
    Wire__Unfinished *state = proto_new(&wire__unfinished__descriptor);
    state->spec = spec;
    state->mark = proto_new(&wire__mark__descriptor);
    state->mark->job = job;
    state->mark->paused = sql_column(row, 1) != 0;
    state->mark->cause = (Wire__Ended__Cause)sql_column(row, 2);
    state->mark->exit_status = (uint32_t)sql_column(row, 3);
    state->last_task = sql_column(row, 4);
    state->sealed = sql_column(row, 5) != 0;
    state->tasks = sql_column(row, 6);
    state->done = sql_column(row, 7);
    state->failed = sql_column(row, 8);
    state->mark->trouble = sql_column_copy(row, 9, NULL);
    state->former_id = sql_column(row, 10);
    state->last_loaded = sql_column(row, 11);
    sqlite3_reset(row);
    state->mark->steering = recover_steering(sql, job);
    if (spec->open)
        add_keys(sql, job, state);
    return state;
}

static void add_jobs(struct sql *sql, Wire__Recovery *recovery)
{
    sqlite3_stmt *rows = sql_query(sql, "SELECT id FROM job WHERE NOT ended ORDER BY id", NULL);
    for (Wire__Unfinished *job;
         sql_row(sql, rows) && (job = recover_job(sql, sql_column(rows, 0)));) {
        recovery->jobs =
            alloc_resize(recovery->jobs, recovery->n_jobs + 1, sizeof(Wire__Unfinished *));
        recovery->jobs[recovery->n_jobs++] = job;
    }
}

static void add_members(struct sql *sql, Wire__Recovery *recovery)
{
    sqlite3_stmt *rows = sql_query(sql, "SELECT record FROM member ORDER BY name", NULL);
    for (Wire__Member *member;
         sql_row(sql, rows) &&
         (member = recover_column(sql, rows, 0, &wire__member__descriptor));) {
        recovery->members =
            alloc_resize(recovery->members, recovery->n_members + 1, sizeof(Wire__Member *));
        recovery->members[recovery->n_members++] = member;
    }
}

static void add_starts(struct sql *sql, Wire__Recovery *recovery)
{
    recovery->starts = alloc_zeroed(MAX_STARTS, sizeof(Wire__Start *));
    sqlite3_stmt *rows = sql_query(sql, "SELECT id, writes FROM start ORDER BY number", NULL);
    while (sql_row(sql, rows) && recovery->n_starts < MAX_STARTS) {
        Wire__Start *start = recovery->starts[recovery->n_starts++] =
            proto_new(&wire__start__descriptor);
        start->id = sql_column(rows, 0);
        start->writes = sql_column(rows, 1);
    }
    sqlite3_reset(rows);
}

void recover_record_start(struct sql *sql, uint64_t start)
{
    sql_script(sql, "UPDATE job SET running = 0 WHERE running; DELETE FROM live");
    sql_run(sql, "INSERT INTO start (id) VALUES (?)", SQL_WITH(SQL_INT(start)));
    sql_run(sql, "DELETE FROM start WHERE number <= last_insert_rowid() - ?",
            SQL_WITH(SQL_INT(MAX_STARTS)));
}

Wire__Recovery *recover_pool(struct ledger *ledger, uint64_t start, uint64_t unix_us,
                             struct error *error)
{
    struct sql *sql = &ledger->sql;
    if (start) {
        sql_script(sql, "BEGIN");
        recover_record_start(sql, start);
        sql_script(sql, "COMMIT");
    }
    Wire__Recovery *recovery = proto_new(&wire__recovery__descriptor);
    recovery->unix_us = unix_us;
    add_starts(sql, recovery);
    recovery->last_job =
        sql_number(sql, "SELECT seq FROM sqlite_sequence WHERE name = 'job'", NULL);
    add_jobs(sql, recovery);
    add_members(sql, recovery);
    recovery->usages = usage_table_read_recent(sql, &recovery->n_usages);
    recovery->admissions = admission_table_read(sql);
    if (sql_check(sql, error))
        return recovery;
    proto_free(recovery);
    return NULL;
}

Wire__Task *recover_task(struct sql *sql, sqlite3_stmt *row, uint64_t job)
{
    const uint64_t id = sql_column(row, 1), count = sql_column(row, 2);
    Wire__Task *task = count > 1 ? range_rows_read(sql, job, id, (uint32_t)count)
                                 : recover_column(sql, row, 0, &wire__task__descriptor);
    if (task && count <= 1) {
        task->id = id;
        task->seq = sql_column(row, 3);
        task->args.data = (uint8_t *)sql_column_copy(row, 4, &task->args.len);
    }
    return task;
}

Wire__Task *recover_waiting_task(struct sql *sql, sqlite3_stmt *row, uint64_t job)
{
    Wire__Task *task = recover_task(sql, row, job);
    if (task) {
        task->attempt = (uint32_t)sql_column(row, 5) + 1;
        task->failures = (uint32_t)sql_column(row, 6);
        task->losses = (uint32_t)sql_column(row, 7);
    }
    return task;
}

Wire__Loaded *recover_tasks(struct sql *sql, const Wire__Load *load)
{
    Wire__Loaded *loaded = proto_new(&wire__loaded__descriptor);
    loaded->job = load->job;
    loaded->last_task = load->last_task;
    loaded->tasks = alloc_zeroed(load->max_tasks, sizeof(Wire__Task *));
    sqlite3_stmt *rows =
        sql_query(sql,
                  "SELECT " RECOVER_WAITING_COLUMNS " FROM task"
                  " WHERE job = ? AND id > ? AND id <= ? AND state = ? ORDER BY id",
                  SQL_WITH(SQL_INT(load->job), SQL_INT(load->after_task), SQL_INT(load->last_task),
                           SQL_INT(LEDGER_WAITING)));
    uint64_t bytes = 0;
    for (Wire__Task *task;
         sql_row(sql, rows) && (task = recover_waiting_task(sql, rows, load->job));) {
        loaded->tasks[loaded->n_tasks++] = task;
        bytes += task->args.len + (size_t)sqlite3_column_bytes(rows, 0);
        if (loaded->n_tasks == load->max_tasks || bytes >= load->max_bytes) {
            loaded->last_task = range_last_id(task);
            break;
        }
    }
    sqlite3_reset(rows);
    if (load->is_recorded)
        sql_run(sql, "UPDATE job SET last_loaded = ?2 WHERE id = ?1 AND last_loaded < ?2",
                SQL_WITH(SQL_INT(load->job), SQL_INT(loaded->last_task)));
    if (load->wants_failed)
        recover_failed(sql, load->after_task, loaded->last_task, loaded);
    return loaded;
}

void recover_failed(struct sql *sql, uint64_t after_task, uint64_t last_task, Wire__Loaded *loaded)
{
    loaded->failed = recover_numbers(
        sql,
        sql_query(sql,
                  "SELECT id FROM task INDEXED BY failed_task"
                  " WHERE job = ? AND id > ? AND id <= ? AND state = 2 ORDER BY id",
                  SQL_WITH(SQL_INT(loaded->job), SQL_INT(after_task), SQL_INT(last_task))),
        &loaded->n_failed);
}
