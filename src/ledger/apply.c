#include "ledger/apply.h"

#include "wire/message.h"
#include "wire/proto.h"
#include "wire/result.h"

#include <assert.h>
#include <stdlib.h>

/* Changes to one job's counts, which are written once a transaction. */
struct tally {
    uint64_t job;
    int64_t tasks;
    int64_t done;
    int64_t failed;
};

struct transaction {
    struct sql *sql;
    struct tally tally;
    struct buffer scratch;
    struct deque *loaded;
};

static struct tally *tally_of(struct transaction *transaction, uint64_t job)
{
    struct tally *tally = &transaction->tally;
    if (tally->job == job)
        return tally;
    if (tally->job)
        sql_run(
            transaction->sql,
            "UPDATE job SET tasks = tasks + ?, done = done + ?, failed = failed + ? WHERE id = ?",
            SQL_WITH(SQL_INT(tally->tasks), SQL_INT(tally->done), SQL_INT(tally->failed),
                     SQL_INT(tally->job)));
    *tally = (struct tally){.job = job};
    return tally;
}

static const struct buffer *packed(struct transaction *transaction, const void *message)
{
    buffer_clear(&transaction->scratch);
    proto_pack(message, &transaction->scratch);
    return &transaction->scratch;
}

static void submit(struct transaction *transaction, const Wire__Submit *submit)
{
    const struct buffer *spec = packed(transaction, submit->spec);
    sql_run(transaction->sql,
            "INSERT INTO job (id, spec, started_unix_us, expected) VALUES (?1, ?2, ?3, ?4)"
            " ON CONFLICT DO UPDATE SET spec = ?2, expected = ?4, sealed = 0, cause = NULL",
            SQL_WITH(SQL_INT(submit->job), SQL_BLOB(spec->data, spec->size),
                     SQL_INT(submit->started_unix_us), SQL_INT(submit->expected)));
}

static void forget_failure(struct transaction *transaction, uint64_t job, uint64_t task)
{
    struct sql *sql = transaction->sql;
    sql_run(sql, "DELETE FROM task WHERE job = ? AND id = ? AND state = ?",
            SQL_WITH(SQL_INT(job), SQL_INT(task), SQL_INT(LEDGER_FAILED)));
    struct tally *tally = &transaction->tally;
    tally->tasks -= sqlite3_changes(sql->handle);
    tally->failed -= sqlite3_changes(sql->handle);
}

static void offer(struct transaction *transaction, const Wire__Offer *offer)
{
    struct sql *sql = transaction->sql;
    tally_of(transaction, offer->job)->tasks += (int64_t)offer->n_tasks;
    uint64_t last_task = 0;
    for (size_t i = 0; i < offer->n_tasks; i++) {
        const Wire__Task *task = offer->tasks[i];
        Wire__Task input_only = WIRE__TASK__INIT;
        input_only.n_input = task->n_input;
        input_only.input = task->input;
        const struct buffer *input = packed(transaction, &input_only);
        sql_run(sql, "INSERT INTO task (job, id, seq, args, input) VALUES (?, ?, ?, ?, ?)",
                SQL_WITH(SQL_INT(offer->job), SQL_INT(task->id), SQL_INT(task->seq),
                         SQL_BLOB(task->args.data, task->args.len),
                         SQL_BLOB(input->data, input->size)));
        if (task->replaces)
            forget_failure(transaction, offer->job, task->replaces);
        last_task = task->id;
    }
    sql_run(sql, "UPDATE job SET last_task = max(last_task, ?), sealed = ? WHERE id = ?",
            SQL_WITH(SQL_INT(last_task), SQL_INT(offer->seal), SQL_INT(offer->job)));
}

static void result(struct transaction *transaction, const Wire__Piece *piece)
{
    const Wire__Result *result = piece->result;
    const bool failed = result_failed(result);
    enum ledger_task_state state = LEDGER_WAITING;
    if (!piece->superseded) {
        struct tally *tally = tally_of(transaction, piece->job);
        *(failed ? &tally->failed : &tally->done) += 1;
        state = failed ? LEDGER_FAILED : LEDGER_DONE;
    }
    sql_run(transaction->sql, "UPDATE task SET state = ?, attempts = ? WHERE job = ? AND id = ?",
            SQL_WITH(SQL_INT(state), SQL_INT(result->attempt), SQL_INT(piece->job),
                     SQL_INT(result->task)));
    sql_run(transaction->sql,
            "INSERT INTO attempt (job, task, number, slot, start_unix_us, runtime_us, exit_code,"
            " signal, trouble) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
            SQL_WITH(SQL_INT(piece->job), SQL_INT(result->task), SQL_INT(result->attempt),
                     SQL_INT(result->slot), SQL_INT(result->start_unix_us),
                     SQL_INT(result->runtime_us), SQL_INT(result->exit_code),
                     SQL_INT(result->signal), SQL_TEXT(result->trouble)));
}

static Wire__Task *read_task(sqlite3_stmt *row)
{
    size_t size;
    const char *input = sql_column_bytes(row, 4, &size);
    Wire__Task *task = proto_unpack(&wire__task__descriptor, input, size);
    assert(task);
    task->id = sql_column(row, 0);
    task->seq = sql_column(row, 1);
    task->attempt = (uint32_t)sql_column(row, 2) + 1;
    const char *args = sql_column_bytes(row, 3, &size);
    task->args = (ProtobufCBinaryData){size, (uint8_t *)alloc_bytes(args, size)};
    return task;
}

static void load(struct transaction *transaction, const Wire__Load *load)
{
    Wire__Offer *answer = alloc_zeroed(1, sizeof *answer);
    wire__offer__init(answer);
    answer->job = load->job;
    answer->tasks = alloc_zeroed(load->max_tasks, sizeof(Wire__Task *));
    sqlite3_stmt *query = sql_query(
        transaction->sql,
        "SELECT id, seq, attempts, args, input FROM task WHERE job = ? AND id > ? AND state = ?"
        " ORDER BY id",
        SQL_WITH(SQL_INT(load->job), SQL_INT(load->after_task), SQL_INT(LEDGER_WAITING)));
    uint64_t bytes = 0;
    while (answer->n_tasks < load->max_tasks && bytes < load->max_bytes &&
           sql_row(transaction->sql, query)) {
        Wire__Task *task = answer->tasks[answer->n_tasks++] = read_task(query);
        bytes += task->args.len;
    }
    sqlite3_reset(query);
    deque_push_back(transaction->loaded, answer);
}

static void apply(struct transaction *transaction, const Wire__Write *write)
{
    switch (write->body_case) {
    case WIRE__WRITE__BODY_SUBMIT:
        submit(transaction, write->submit);
        break;
    case WIRE__WRITE__BODY_OFFER:
        offer(transaction, write->offer);
        break;
    case WIRE__WRITE__BODY_RESULT:
        result(transaction, write->result);
        break;
    case WIRE__WRITE__BODY_RUNNING:
        sql_run(transaction->sql, "UPDATE job SET running = ? WHERE id = ?",
                SQL_WITH(SQL_INT(write->running->count), SQL_INT(write->running->job)));
        break;
    case WIRE__WRITE__BODY_ENDED:
        sql_run(transaction->sql, "UPDATE job SET cause = ? WHERE id = ?",
                SQL_WITH(SQL_INT(write->ended->cause), SQL_INT(write->ended->job)));
        break;
    case WIRE__WRITE__BODY_LOAD:
        load(transaction, write->load);
        break;
    default:
        abort();
    }
}

bool apply_writes(struct ledger *ledger, const struct buffer *frames, struct deque *loaded,
                  struct error *error)
{
    struct transaction transaction = {.sql = &ledger->sql, .loaded = loaded};
    sql_run(&ledger->sql, "BEGIN IMMEDIATE", NULL);
    for (size_t at = 0; at < frames->size && !ledger->sql.failed;) {
        const size_t size = proto_frame_size(frames->data + at);
        at += PROTO_FRAME_HEADER_BYTES;
        Wire__Write *write = proto_unpack(&wire__write__descriptor, frames->data + at, size);
        apply(&transaction, write);
        proto_free(write);
        at += size;
    }
    tally_of(&transaction, 0);
    sql_run(&ledger->sql, "COMMIT", NULL);
    buffer_free(&transaction.scratch);
    return sql_check(&ledger->sql, error);
}
