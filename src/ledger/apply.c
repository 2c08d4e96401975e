#include "ledger/apply.h"

#include "ledger/recover.h"
#include "ledger/stages.h"
#include "wire/blobs.h"
#include "wire/proto.h"
#include "wire/result.h"
#include "wire/vet.h"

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
    struct deque blobs;
    struct deque *loaded;
    bool removed;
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

/* The store keeps the gathered blobs for as long as the job is in the ledger. */
static void refer_to_blobs(struct transaction *transaction, uint64_t job)
{
    for (const Wire__Blob *blob; (blob = deque_pop_front(&transaction->blobs));)
        sql_run(transaction->sql, "INSERT OR IGNORE INTO blob VALUES (?, ?)",
                SQL_WITH(SQL_BLOB(blob->hash.data, blob->hash.len), SQL_INT(job)));
}

static void add_job(struct transaction *transaction, const Wire__Submit *submit, uint64_t id,
                    const Wire__Job *job)
{
    const struct buffer *spec = packed(transaction, job);
    sql_run(transaction->sql,
            "INSERT INTO job (id, spec, started_unix_us, expected) VALUES (?1, ?2, ?3, ?4)"
            " ON CONFLICT DO UPDATE SET spec = ?2, expected = ?4, sealed = 0, cause = 0,"
            " ended = 0",
            SQL_WITH(SQL_INT(id), SQL_BLOB(spec->data, spec->size),
                     SQL_INT(submit->started_unix_us), SQL_INT(submit->expected)));
    if (job->stage)
        sql_run(transaction->sql, "REPLACE INTO stage VALUES (?, ?, ?)",
                SQL_WITH(SQL_INT(id), SQL_INT(submit->job), SQL_TEXT(job->stage->name)));
    blobs_of_job(job, &transaction->blobs);
    refer_to_blobs(transaction, id);
}

static void submit(struct transaction *transaction, const Wire__Submit *submit)
{
    add_job(transaction, submit, submit->job, submit->spec);
    for (size_t i = 0; i < submit->n_later_stages; i++)
        add_job(transaction, submit, submit->job + 1 + i, submit->later_stages[i]);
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

static void add_task(struct transaction *transaction, uint64_t job, const Wire__Task *task)
{
    Wire__Task others = *task;
    others.id = others.seq = others.replaces = others.attempt = 0;
    others.args.len = 0;
    const struct buffer *rest = packed(transaction, &others);
    sql_run(transaction->sql, "INSERT INTO task (job, id, seq, args, rest) VALUES (?, ?, ?, ?, ?)",
            SQL_WITH(SQL_INT(job), SQL_INT(task->id), SQL_INT(task->seq),
                     SQL_BLOB(task->args.data, task->args.len), SQL_BLOB(rest->data, rest->size)));
}

static void offer(struct transaction *transaction, const Wire__Offer *offer)
{
    struct sql *sql = transaction->sql;
    tally_of(transaction, offer->job)->tasks += (int64_t)offer->n_tasks;
    uint64_t last_task = 0;
    for (size_t i = 0; i < offer->n_tasks; i++) {
        const Wire__Task *task = offer->tasks[i];
        add_task(transaction, offer->job, task);
        blobs_of_task(task, &transaction->blobs);
        refer_to_blobs(transaction, offer->job);
        if (task->replaces)
            forget_failure(transaction, offer->job, task->replaces);
        last_task = task->id;
    }
    sql_run(sql, "UPDATE job SET last_task = max(last_task, ?), sealed = ? WHERE id = ?",
            SQL_WITH(SQL_INT(last_task), SQL_INT(offer->seal), SQL_INT(offer->job)));
}

static void add_attempt(struct sql *sql, const Wire__Result *result)
{
    sql_run(sql, "INSERT INTO attempt VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            SQL_WITH(SQL_INT(result->job), SQL_INT(result->task), SQL_INT(result->attempt),
                     SQL_INT(result->slot), SQL_INT(result->start_unix_us),
                     SQL_INT(result->runtime_us), SQL_INT(result->exit_code),
                     SQL_INT(result->signal), SQL_TEXT(result->trouble), SQL_TEXT(result->host)));
}

static void supersede(struct sql *sql, const Wire__Piece *piece)
{
    const Wire__Task *task = piece->task;
    const bool ran = piece->result->kind == WIRE__RESULT__KIND__RAN;
    sql_run(sql, "UPDATE task SET attempts = ?, failures = ?, losses = ? WHERE job = ? AND id = ?",
            SQL_WITH(SQL_INT(task->attempt - !ran), SQL_INT(task->failures), SQL_INT(task->losses),
                     SQL_INT(piece->job), SQL_INT(task->id)));
    if (ran)
        add_attempt(sql, piece->result);
}

/* A sequel's files stay for as long as its parent's result, which lists them too. */
static void hand_off(struct transaction *transaction, const Wire__Piece *piece)
{
    struct sql *sql = transaction->sql;
    const Wire__Handoff *handoff = piece->handoff;
    const Wire__Task *sequel = handoff->sequel;
    if (handoff->input_spent) {
        const struct sql_value *task = SQL_WITH(SQL_INT(piece->job), SQL_INT(piece->result->task));
        sql_run(sql, "DELETE FROM handoff WHERE job = ? AND task = ?", task);
        sql_run(sql, "UPDATE task SET rest = x'' WHERE job = ? AND id = ?", task);
    }
    for (size_t i = 0; i < handoff->n_heirs; i++) {
        const uint64_t heir = handoff->heirs[i];
        add_task(transaction, heir, sequel);
        sql_run(sql, "UPDATE job SET last_task = max(last_task, ?), tasks = tasks + 1 WHERE id = ?",
                SQL_WITH(SQL_INT(sequel->id), SQL_INT(heir)));
        if (sequel->input_blob)
            sql_run(
                sql, "INSERT INTO handoff VALUES (?, ?, ?)",
                SQL_WITH(SQL_INT(heir), SQL_INT(sequel->id),
                         SQL_BLOB(sequel->input_blob->hash.data, sequel->input_blob->hash.len)));
    }
}

static void finish_task(struct transaction *transaction, const Wire__Piece *piece)
{
    struct sql *sql = transaction->sql;
    const Wire__Result *result = piece->result;
    const bool failed = result_failed(result);
    struct tally *tally = tally_of(transaction, piece->job);
    *(failed ? &tally->failed : &tally->done) += 1;
    int64_t outcome = 0;
    if (piece->stored) {
        const struct buffer *bytes = packed(transaction, result);
        sql_run(sql, "INSERT INTO outcome (job, task, halts, result) VALUES (?, ?, ?, ?)",
                SQL_WITH(SQL_INT(piece->job), SQL_INT(result->task), SQL_INT(piece->halts),
                         SQL_BLOB(bytes->data, bytes->size)));
        outcome = sqlite3_last_insert_rowid(sql->handle);
        blobs_of_result(result, &transaction->blobs);
        refer_to_blobs(transaction, piece->job);
    }
    sql_run(
        sql,
        "UPDATE task SET state = ?, attempts = ?, outcome = nullif(?, 0) WHERE job = ? AND id = ?",
        SQL_WITH(SQL_INT(failed ? LEDGER_FAILED : LEDGER_DONE), SQL_INT(result->attempt),
                 SQL_INT(outcome), SQL_INT(piece->job), SQL_INT(result->task)));
    add_attempt(sql, result);
    if (piece->handoff)
        hand_off(transaction, piece);
    if (piece->halt_cause)
        sql_run(
            sql, "UPDATE job SET cause = ?, exit_status = ? WHERE id = ? AND NOT cause",
            SQL_WITH(SQL_INT(piece->halt_cause), SQL_INT(piece->halt_status), SQL_INT(piece->job)));
}

static void mark(struct sql *sql, const Wire__Mark *mark)
{
    sql_run(sql,
            "UPDATE job SET paused = ?, cause = ?, ended = ?, exit_status = ?, trouble = ? WHERE "
            "id = ?",
            SQL_WITH(SQL_INT(mark->paused), SQL_INT(mark->cause), SQL_INT(mark->ended),
                     SQL_INT(mark->exit_status), SQL_TEXT(mark->trouble), SQL_INT(mark->job)));
}

static void record_member(struct transaction *transaction, const Wire__Member *member)
{
    const struct buffer *record = packed(transaction, member);
    sql_run(transaction->sql, "REPLACE INTO member VALUES (?, ?, ?)",
            SQL_WITH(SQL_INT(member->node), SQL_TEXT(member->hello->name),
                     SQL_BLOB(record->data, record->size)));
}

static Wire__Unfinished *reopen(struct sql *sql, uint64_t job, bool seals)
{
    const struct sql_value *failures = SQL_WITH(SQL_INT(job), SQL_INT(LEDGER_FAILED));
    sql_run(
        sql,
        "DELETE FROM outcome WHERE id IN (SELECT outcome FROM task WHERE job = ? AND state = ?)",
        failures);
    sql_run(sql,
            "UPDATE task SET state = 0, failures = 0, losses = 0, outcome = NULL WHERE job = ? AND "
            "state = ?",
            failures);
    sql_run(sql,
            "UPDATE job SET failed = 0, sealed = ?, cause = 0, ended = 0, exit_status = 0, trouble "
            "= '' WHERE id = ?",
            SQL_WITH(SQL_INT(seals), SQL_INT(job)));
    return recover_job(sql, job);
}

static void reopen_stages(struct sql *sql, size_t count, Wire__Loaded *loaded)
{
    bool incomplete[VET_MAX_STAGES];
    stages_find_incomplete(sql, loaded->job, count, incomplete);
    loaded->stages = alloc_zeroed(count, sizeof(Wire__Unfinished *));
    for (size_t i = 0; i < count; i++) {
        const uint64_t job = loaded->job + i;
        Wire__Job *spec = incomplete[i] ? stages_spec(sql, job) : NULL;
        if (!spec)
            continue;
        const Wire__Stage__Feed feed = spec->stage->feed;
        proto_free(spec);
        const bool seals =
            feed == WIRE__STAGE__FEED__ITEMS ||
            (feed == WIRE__STAGE__FEED__LINES &&
             sql_number(sql, "SELECT sealed FROM job WHERE id = ?", SQL_WITH(SQL_INT(job))));
        Wire__Unfinished *stage = reopen(sql, job, seals);
        if (stage)
            loaded->stages[loaded->n_stages++] = stage;
    }
}

static void retry(struct transaction *transaction, uint64_t job)
{
    struct sql *sql = transaction->sql;
    tally_of(transaction, 0);
    Wire__Loaded *loaded = proto_new(&wire__loaded__descriptor);
    loaded->job = job;
    if (stages_head(sql, job) == job)
        reopen_stages(sql, stages_count(sql, job), loaded);
    else if (!stages_head(sql, job))
        loaded->revived = reopen(sql, job, true);
    deque_push_back(transaction->loaded, loaded);
}

static void remove_job(struct sql *sql, uint64_t job)
{
    static const char *const statements[] = {
        "DELETE FROM job WHERE id = ?",      "DELETE FROM task WHERE job = ?",
        "DELETE FROM attempt WHERE job = ?", "DELETE FROM outcome WHERE job = ?",
        "DELETE FROM blob WHERE job = ?",    "DELETE FROM stage WHERE job = ?",
        "DELETE FROM handoff WHERE job = ?"};
    for (uint64_t left = stages_head(sql, job) ? stages_count(sql, job) : 1; left; left--, job++)
        for (size_t i = 0; i < COUNT_OF(statements); i++)
            sql_run(sql, statements[i], SQL_WITH(SQL_INT(job)));
}

static void apply(struct transaction *transaction, const Wire__Write *write)
{
    struct sql *sql = transaction->sql;
    switch (write->body_case) {
    case WIRE__WRITE__BODY_SUBMIT:
        submit(transaction, write->submit);
        break;
    case WIRE__WRITE__BODY_OFFER:
        offer(transaction, write->offer);
        break;
    case WIRE__WRITE__BODY_RESULT:
        if (write->result->superseded)
            supersede(sql, write->result);
        else
            finish_task(transaction, write->result);
        break;
    case WIRE__WRITE__BODY_RUNNING:
        sql_run(sql, "UPDATE job SET running = ? WHERE id = ?",
                SQL_WITH(SQL_INT(write->running->count), SQL_INT(write->running->job)));
        break;
    case WIRE__WRITE__BODY_MARK:
        mark(sql, write->mark);
        break;
    case WIRE__WRITE__BODY_LOAD:
        deque_push_back(transaction->loaded, recover_tasks(sql, write->load));
        break;
    case WIRE__WRITE__BODY_MEMBER:
        record_member(transaction, write->member);
        break;
    case WIRE__WRITE__BODY_FORGET_MEMBER:
        sql_run(sql, "DELETE FROM member WHERE node = ?", SQL_WITH(SQL_INT(write->forget_member)));
        break;
    case WIRE__WRITE__BODY_RETRY:
        retry(transaction, write->retry);
        break;
    case WIRE__WRITE__BODY_REMOVE:
        remove_job(sql, write->remove);
        transaction->removed = true;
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
    if (transaction.removed) /* only a checkpoint shrinks the files */
        sql_script(&ledger->sql, "PRAGMA wal_checkpoint(TRUNCATE)");
    buffer_free(&transaction.scratch);
    deque_free(&transaction.blobs, NULL);
    return sql_check(&ledger->sql, error);
}
