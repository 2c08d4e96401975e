#include "ledger/recover.h"

#include "ledger/admission_table.h"
#include "wire/proto.h"

/* A client that was away for more restarts than this is treated as after a restore. */
enum { MAX_STARTS = 1000 };

void *recover_column(struct sql *sql, sqlite3_stmt *row, int column,
                     const ProtobufCMessageDescriptor *kind)
{
    size_t size;
    const char *bytes = sql_column_bytes(row, column, &size);
    void *message = proto_unpack(kind, bytes, size);
    if (!message && !sql->failed) {
        sql->failed = true;
        error_format(&sql->error, "%s is damaged: a %s cannot be read", sql->name,
                     kind->short_name);
    }
    return message;
}

Wire__Unfinished *recover_job(struct sql *sql, uint64_t job)
{
    sqlite3_stmt *row =
        sql_query(sql,
                  "SELECT spec, paused, cause, exit_status, last_task, sealed,"
                  " tasks, done, failed, trouble FROM job WHERE id = ? AND NOT ended",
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
    sqlite3_reset(row);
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

Wire__Recovery *recover_pool(struct ledger *ledger, uint64_t start, uint64_t unix_us,
                             struct error *error)
{
    struct sql *sql = &ledger->sql;
    sql_script(sql, "BEGIN; UPDATE job SET running = 0 WHERE running");
    sql_run(sql, "INSERT INTO start (id) VALUES (?)", SQL_WITH(SQL_INT(start)));
    sql_run(sql, "DELETE FROM start WHERE number <= last_insert_rowid() - ?",
            SQL_WITH(SQL_INT(MAX_STARTS)));
    sql_script(sql, "COMMIT");
    Wire__Recovery *recovery = proto_new(&wire__recovery__descriptor);
    recovery->unix_us = unix_us;
    add_starts(sql, recovery);
    recovery->last_job =
        sql_number(sql, "SELECT seq FROM sqlite_sequence WHERE name = 'job'", NULL);
    add_jobs(sql, recovery);
    add_members(sql, recovery);
    recovery->admissions = admission_table_read(sql);
    if (sql_check(sql, error))
        return recovery;
    proto_free(recovery);
    return NULL;
}

Wire__Loaded *recover_tasks(struct sql *sql, const Wire__Load *load)
{
    Wire__Loaded *loaded = proto_new(&wire__loaded__descriptor);
    loaded->job = load->job;
    loaded->last_task = load->last_task;
    loaded->tasks = alloc_zeroed(load->max_tasks, sizeof(Wire__Task *));
    sqlite3_stmt *rows =
        sql_query(sql,
                  "SELECT rest, id, seq, attempts, failures, losses, args FROM task"
                  " WHERE job = ? AND id > ? AND id <= ? AND state = ? ORDER BY id",
                  SQL_WITH(SQL_INT(load->job), SQL_INT(load->after_task), SQL_INT(load->last_task),
                           SQL_INT(LEDGER_WAITING)));
    uint64_t bytes = 0;
    for (Wire__Task *task;
         sql_row(sql, rows) && (task = recover_column(sql, rows, 0, &wire__task__descriptor));) {
        task->id = sql_column(rows, 1);
        task->seq = sql_column(rows, 2);
        task->attempt = (uint32_t)sql_column(rows, 3) + 1;
        task->failures = (uint32_t)sql_column(rows, 4);
        task->losses = (uint32_t)sql_column(rows, 5);
        task->args.data = (uint8_t *)sql_column_copy(rows, 6, &task->args.len);
        loaded->tasks[loaded->n_tasks++] = task;
        bytes += wire__task__get_packed_size(task);
        if (loaded->n_tasks == load->max_tasks || bytes >= load->max_bytes) {
            loaded->last_task = task->id;
            break;
        }
    }
    sqlite3_reset(rows);
    return loaded;
}
