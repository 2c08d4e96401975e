/* Writes the rows of tasks, attempts and outcomes. They come by the thousand, so they are
 * inserted in batches. */
#include "ledger/apply_state.h"

#include "ledger/failure_index.h"
#include "ledger/job_size.h"
#include "ledger/range_rows.h"
#include "ledger/recover.h"
#include "wire/blobs.h"
#include "wire/proto.h"
#include "wire/range.h"
#include "wire/result.h"

#include <string.h>
#include <sys/param.h>

struct job_counts *apply_job_counts(struct transaction *transaction, uint64_t job)
{
    struct job_counts *job_counts = &transaction->job_counts;
    if (job_counts->job == job)
        return job_counts;
    if (job_counts->job)
        sql_run(transaction->sql,
                "UPDATE job SET tasks = tasks + ?, done = done + ?, failed = failed + ?,"
                " bytes = bytes + ?, reused = reused + ? WHERE id = ?",
                SQL_WITH(SQL_INT(job_counts->tasks), SQL_INT(job_counts->done),
                         SQL_INT(job_counts->failed), SQL_INT(job_counts->bytes),
                         SQL_INT(job_counts->reused), SQL_INT(job_counts->job)));
    *job_counts = (struct job_counts){.job = job};
    return job_counts;
}

void apply_count_row(struct transaction *transaction, uint64_t job, uint64_t bytes)
{
    apply_job_counts(transaction, job)->bytes += JOB_SIZE_ROW_BYTES + bytes;
}

void apply_refer_to_blobs(struct transaction *transaction, uint64_t job)
{
    for (const Wire__Blob *blob; (blob = deque_pop_front(&transaction->blobs));) {
        sql_run(transaction->sql, "INSERT OR IGNORE INTO blob VALUES (?, ?)",
                SQL_WITH(SQL_BLOB(blob->hash.data, blob->hash.len), SQL_INT(job)));
        if (!transaction->sql->failed && sqlite3_changes(transaction->sql->handle))
            apply_count_row(transaction, job, blob->size);
    }
}

/* Gives those tasks a row of their own. */
static void isolate(struct transaction *transaction, uint64_t job, uint64_t task, uint32_t count)
{
    if (job != transaction->job_without_ranges && range_rows_exist(transaction->sql, job))
        range_rows_isolate(transaction->sql, job, task, count);
    else
        transaction->job_without_ranges = job;
}

static void forget_failure(struct transaction *transaction, uint64_t job, uint64_t task)
{
    struct sql *sql = transaction->sql;
    sql_run(sql, "DELETE FROM task WHERE job = ? AND id = ? AND state = ?",
            SQL_WITH(SQL_INT(job), SQL_INT(task), SQL_INT(LEDGER_FAILED)));
    struct job_counts *job_counts = &transaction->job_counts;
    job_counts->tasks -= sqlite3_changes(sql->handle);
    job_counts->failed -= sqlite3_changes(sql->handle);
    failure_index_forget_task(sql, job, task);
}

/* Rows have one value in scratch, whose address is known only once all are there. */
static void insert_packed(struct transaction *transaction, const char *head,
                          struct sql_value *values, size_t width, size_t rows)
{
    const char *bytes = transaction->scratch.data;
    for (size_t i = 1; i <= rows; i++) {
        values[i * width - 1].bytes = bytes;
        bytes += values[i * width - 1].size;
    }
    sql_insert(transaction->sql, head, values, width, rows);
}

/* The last value of a row for insert_packed(). */
static struct sql_value pack_next(struct transaction *transaction, const void *message)
{
    const size_t start = transaction->scratch.size;
    proto_pack(message, &transaction->scratch);
    return (struct sql_value)SQL_BLOB(NULL, transaction->scratch.size - start);
}

/* What no column holds. */
static Wire__Task rest_of(const Wire__Task *task)
{
    Wire__Task rest = *task;
    rest.id = rest.seq = rest.replaces = rest.attempt = 0;
    rest.args.len = 0;
    return rest;
}

void apply_replace_task(struct transaction *transaction, uint64_t job, const Wire__Task *task)
{
    isolate(transaction, job, task->id, 1);
    const Wire__Task rest = rest_of(task);
    struct buffer *bytes = &transaction->scratch;
    buffer_clear(bytes);
    proto_pack(&rest, bytes);
    sql_run(transaction->sql,
            "UPDATE task SET seq = ?, rest = ? WHERE job = ? AND id = ? AND state != ?",
            SQL_WITH(SQL_INT(task->seq), SQL_BLOB(buffer_text(bytes), bytes->size), SQL_INT(job),
                     SQL_INT(task->id), SQL_INT(LEDGER_DONE)));
    blobs_of_task(task, &transaction->blobs);
    apply_refer_to_blobs(transaction, job);
}

/* At most SQL_BATCH_ROWS. OR FAIL, here and below, spares SQLite a journal for the statement:
 * after any failure the transaction is never committed. */
static void add_tasks(struct transaction *transaction, uint64_t job, Wire__Task *const *tasks,
                      size_t count)
{
    enum { WIDTH = 5 };
    struct sql_value values[SQL_BATCH_ROWS * WIDTH];
    buffer_clear(&transaction->scratch);
    for (size_t i = 0; i < count; i++) {
        const Wire__Task *task = tasks[i];
        const Wire__Task others = rest_of(task);
        const struct sql_value row[WIDTH] = {SQL_INT(job), SQL_INT(task->id), SQL_INT(task->seq),
                                             SQL_BLOB(task->args.data, task->args.len),
                                             pack_next(transaction, &others)};
        memcpy(values + i * WIDTH, row, sizeof row);
        apply_count_row(transaction, job, task->args.len + row[WIDTH - 1].size);
    }
    insert_packed(transaction, "INSERT OR FAIL INTO task (job, id, seq, args, rest) VALUES", values,
                  WIDTH, count);
}

/* Adds the first of the tasks, and returns how many that was. */
static size_t add_first_rows(struct transaction *transaction, uint64_t job,
                             Wire__Task *const *tasks, size_t count)
{
    size_t singles = 0;
    while (singles < MIN(count, SQL_BATCH_ROWS) && !tasks[singles]->count)
        singles++;
    if (singles) {
        add_tasks(transaction, job, tasks, singles);
        return singles;
    }
    range_rows_add(transaction->sql, job, tasks[0]);
    apply_count_row(transaction, job, tasks[0]->args.len);
    transaction->job_without_ranges = 0;
    return 1;
}

void apply_offer(struct transaction *transaction, const Wire__Offer *offer)
{
    struct sql *sql = transaction->sql;
    for (size_t i = 0; i < offer->n_tasks;)
        i += add_first_rows(transaction, offer->job, offer->tasks + i, offer->n_tasks - i);
    uint64_t last_task = 0;
    for (size_t i = 0; i < offer->n_tasks; i++) {
        const Wire__Task *task = offer->tasks[i];
        apply_job_counts(transaction, offer->job)->tasks += range_count(task);
        blobs_of_task(task, &transaction->blobs);
        apply_refer_to_blobs(transaction, offer->job);
        if (task->replaces)
            forget_failure(transaction, offer->job, task->replaces);
        if (task->spec && task->spec->key)
            sql_run(sql, "REPLACE INTO task_key VALUES (?, ?, ?)",
                    SQL_WITH(SQL_INT(offer->job), SQL_INT(task->spec->key), SQL_INT(task->id)));
        last_task = range_last_id(task);
    }
    sql_run(sql, "UPDATE job SET last_task = max(last_task, ?), sealed = ? WHERE id = ?",
            SQL_WITH(SQL_INT(last_task), SQL_INT(offer->seal), SQL_INT(offer->job)));
}

static void add_attempts(struct transaction *transaction, const Wire__Piece *const *pieces,
                         size_t count)
{
    enum { WIDTH = 15 };
    struct sql_value values[SQL_BATCH_ROWS * WIDTH];
    for (size_t i = 0; i < count; i++) {
        const Wire__Result *result = pieces[i]->result;
        const struct sql_value row[WIDTH] = {SQL_INT(result->job),
                                             SQL_INT(result->task),
                                             SQL_INT(result->attempt),
                                             SQL_INT(result->slot),
                                             SQL_INT(result->start_unix_us),
                                             SQL_INT(result->runtime_us),
                                             SQL_INT(result->exit_code),
                                             SQL_INT(result->signal),
                                             SQL_TEXT(result->trouble),
                                             SQL_TEXT(result->host),
                                             SQL_INT(result->cause),
                                             SQL_INT(result->cpu_us),
                                             SQL_INT(result->peak_bytes),
                                             SQL_BLOB(result->out_end.data, result->out_end.len),
                                             SQL_BLOB(result->err_end.data, result->err_end.len)};
        memcpy(values + i * WIDTH, row, sizeof row);
        apply_count_row(transaction, pieces[i]->job, result->out_end.len + result->err_end.len);
    }
    sql_insert(transaction->sql, "INSERT OR FAIL INTO attempt VALUES", values, WIDTH, count);
}

/* Its memory has been raised. */
static void replace_spec(struct transaction *transaction, uint64_t job, const Wire__Task *task)
{
    struct sql *sql = transaction->sql;
    sqlite3_stmt *row = sql_query(sql, "SELECT rest FROM task WHERE job = ? AND id = ?",
                                  SQL_WITH(SQL_INT(job), SQL_INT(task->id)));
    Wire__Task *stored =
        sql_row(sql, row) ? recover_column(sql, row, 0, &wire__task__descriptor) : NULL;
    sqlite3_reset(row);
    if (!stored)
        return;
    Wire__Task rest = *stored;
    rest.spec = task->spec;
    struct buffer *bytes = &transaction->scratch;
    buffer_clear(bytes);
    proto_pack(&rest, bytes);
    sql_run(sql, "UPDATE task SET rest = ? WHERE job = ? AND id = ?",
            SQL_WITH(SQL_BLOB(bytes->data, bytes->size), SQL_INT(job), SQL_INT(task->id)));
    proto_free(stored);
}

void apply_supersede(struct transaction *transaction, const Wire__Piece *piece)
{
    struct sql *sql = transaction->sql;
    const Wire__Task *task = piece->task;
    isolate(transaction, piece->job, task->id, range_count(task));
    const bool ran = piece->result->kind == WIRE__RESULT__KIND__RAN;
    sql_run(sql,
            "UPDATE task SET attempts = ?, failures = ?, losses = ? WHERE job = ?"
            " AND id BETWEEN ? AND ?",
            SQL_WITH(SQL_INT(task->attempt - !ran), SQL_INT(task->failures), SQL_INT(task->losses),
                     SQL_INT(piece->job), SQL_INT(task->id), SQL_INT(range_last_id(task))));
    if (task->spec)
        replace_spec(transaction, piece->job, task);
    if (ran)
        add_attempts(transaction, &piece, 1);
}

/* A child task's files stay for as long as its parent's result, which lists them too. */
static void hand_off(struct transaction *transaction, const Wire__Piece *piece)
{
    struct sql *sql = transaction->sql;
    const Wire__Handoff *handoff = piece->handoff;
    const Wire__Task *child_task = handoff->child_task;
    if (handoff->input_spent) {
        const struct sql_value *task = SQL_WITH(SQL_INT(piece->job), SQL_INT(piece->result->task));
        sql_run(sql, "DELETE FROM handoff WHERE job = ? AND task = ?", task);
        sql_run(sql, "UPDATE task SET rest = x'' WHERE job = ? AND id = ?", task);
    }
    for (size_t i = 0; i < handoff->n_child_stages; i++) {
        const uint64_t child_stage = handoff->child_stages[i];
        add_tasks(transaction, child_stage, &handoff->child_task, 1);
        sql_run(sql, "UPDATE job SET last_task = max(last_task, ?), tasks = tasks + 1 WHERE id = ?",
                SQL_WITH(SQL_INT(child_task->id), SQL_INT(child_stage)));
        if (child_task->input_blob)
            sql_run(sql, "INSERT INTO handoff VALUES (?, ?, ?)",
                    SQL_WITH(SQL_INT(child_stage), SQL_INT(child_task->id),
                             SQL_BLOB(child_task->input_blob->hash.data,
                                      child_task->input_blob->hash.len)));
    }
}

#define FINISH_TASKS                                                                               \
    "UPDATE OR FAIL task SET state = ?1, attempts = ?2, outcome = nullif(?3, 0) WHERE job = ?4"

static void finish_task(struct transaction *transaction, const Wire__Piece *piece, int64_t outcome)
{
    struct sql *sql = transaction->sql;
    const Wire__Result *result = piece->result;
    const bool failed = result_failed(result);
    struct job_counts *job_counts = apply_job_counts(transaction, piece->job);
    *(failed ? &job_counts->failed : &job_counts->done) += range_result_count(result);
    job_counts->reused += result->cause == WIRE__RESULT__CAUSE__REUSED;
    isolate(transaction, piece->job, result->task, range_result_count(result));
    if (piece->stored && failed && result->n_left_files) {
        apply_evidence(transaction, piece->job, result);
    } else if (piece->stored) {
        blobs_of_result(result, &transaction->blobs);
        apply_refer_to_blobs(transaction, piece->job);
    }
    /* A range may be several rows by now, where losses or a lost worker's results have split it. */
    sql_run(sql,
            result->count ? FINISH_TASKS " AND id BETWEEN ?5 AND ?5 + ?6 - 1"
                          : FINISH_TASKS " AND id = ?5 AND ?6 = 0",
            SQL_WITH(SQL_INT(failed ? LEDGER_FAILED : LEDGER_DONE), SQL_INT(result->attempt),
                     SQL_INT(outcome), SQL_INT(piece->job), SQL_INT(result->task),
                     SQL_INT(result->count)));
    failure_index_record(sql, piece->job, result);
    result_query_remember(sql, piece, outcome);
    if (piece->handoff)
        hand_off(transaction, piece);
    if (piece->halt_cause)
        sql_run(
            sql, "UPDATE job SET cause = ?, exit_status = ? WHERE id = ? AND NOT cause",
            SQL_WITH(SQL_INT(piece->halt_cause), SQL_INT(piece->halt_status), SQL_INT(piece->job)));
}

/* Returns the first one's number. The others follow it. */
static int64_t add_outcomes(struct transaction *transaction, const Wire__Piece *const *pieces,
                            size_t count)
{
    enum { WIDTH = 4 };
    struct sql_value values[SQL_BATCH_ROWS * WIDTH];
    size_t rows = 0;
    buffer_clear(&transaction->scratch);
    for (size_t i = 0; i < count; i++) {
        const Wire__Piece *piece = pieces[i];
        if (!piece->stored && !piece->result->count)
            continue;
        /* Other tables have these, so that a watcher need not fetch them. */
        Wire__Result bare = *piece->result;
        bare.n_left_files = bare.out_end.len = bare.err_end.len = 0;
        const struct sql_value row[WIDTH] = {SQL_INT(piece->job), SQL_INT(bare.task),
                                             SQL_INT(piece->halts), pack_next(transaction, &bare)};
        memcpy(values + rows++ * WIDTH, row, sizeof row);
        apply_count_row(transaction, piece->job, row[WIDTH - 1].size);
    }
    insert_packed(transaction, "INSERT OR FAIL INTO outcome (job, task, halts, result) VALUES",
                  values, WIDTH, rows);
    return sqlite3_last_insert_rowid(transaction->sql->handle) + 1 - (int64_t)rows;
}

/* As in a range, a first attempt that succeeds needs no row beside its outcome. */
static bool is_only_in_outcome(const Wire__Piece *piece)
{
    return piece->stored && piece->result->attempt == 1 && !result_failed(piece->result);
}

void apply_finished(struct transaction *transaction)
{
    const size_t count = transaction->finished_count;
    const Wire__Piece *pieces[SQL_BATCH_ROWS] = {0};
    for (size_t i = 0; i < count; i++)
        pieces[i] = transaction->finished[i]->result;
    int64_t outcome = add_outcomes(transaction, pieces, count);
    const Wire__Piece *attempts[SQL_BATCH_ROWS] = {0};
    size_t attempt_count = 0;
    for (size_t i = 0; i < count; i++)
        if (!is_only_in_outcome(pieces[i]))
            attempts[attempt_count++] = pieces[i];
    add_attempts(transaction, attempts, attempt_count);
    for (size_t i = 0; i < count; i++)
        finish_task(transaction, pieces[i], pieces[i]->stored ? outcome++ : 0);
    transaction->finished_count = 0;
}

void apply_finished_range(struct transaction *transaction, const Wire__Piece *piece)
{
    range_rows_join(transaction->sql, piece->job, piece->result->task, piece->result->count);
    transaction->job_without_ranges = 0;
    finish_task(transaction, piece, add_outcomes(transaction, &piece, 1));
    sql_run(transaction->sql, "UPDATE sqlite_sequence SET seq = seq + ? WHERE name = 'outcome'",
            SQL_WITH(SQL_INT(piece->result->count - 1)));
}
