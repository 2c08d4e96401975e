#include "ledger/apply.h"

#include "ledger/admission_table.h"
#include "ledger/apply_state.h"
#include "ledger/browse/browse.h"
#include "ledger/recover.h"
#include "ledger/stages.h"
#include "ledger/usage_table.h"
#include "wire/blobs.h"
#include "wire/ending.h"
#include "wire/message.h"
#include "wire/proto.h"
#include "wire/stage_id.h"

#include <stdlib.h>
#include <time.h>

static const struct buffer *packed(struct transaction *transaction, const void *message)
{
    buffer_clear(&transaction->scratch);
    proto_pack(message, &transaction->scratch);
    return &transaction->scratch;
}

static void add_job(struct transaction *transaction, const Wire__Submit *submit, uint64_t id,
                    const Wire__Job *job)
{
    const struct buffer *spec = packed(transaction, job);
    sql_run(transaction->sql,
            "INSERT INTO job (id, spec, started_unix_us, expected, name, owner, confined)"
            " VALUES (?1, ?2, ?3, ?4, nullif(?5, ''), ?6, ?7)"
            " ON CONFLICT (id) DO UPDATE SET spec = ?2, expected = ?4, sealed = 0, cause = 0,"
            " ended = 0",
            SQL_WITH(SQL_INT(id), SQL_BLOB(spec->data, spec->size),
                     SQL_INT(submit->started_unix_us), SQL_INT(submit->expected),
                     SQL_TEXT(id == submit->job ? job->name : ""), SQL_TEXT(job->owner),
                     SQL_INT(job->confined)));
    apply_count_row(transaction, id, spec->size);
    sql_run(transaction->sql, "DELETE FROM live WHERE job = ?", SQL_WITH(SQL_INT(id)));
    if (job->stage)
        sql_run(transaction->sql, "REPLACE INTO stage VALUES (?, ?, ?)",
                SQL_WITH(SQL_INT(id), SQL_INT(submit->job), SQL_TEXT(job->stage->name)));
    blobs_of_job(job, &transaction->blobs);
    apply_refer_to_blobs(transaction, id);
}

static void submit(struct transaction *transaction, const Wire__Submit *submit)
{
    for (size_t i = 0; i < submit_stage_count(submit); i++)
        add_job(transaction, submit, stage_id_of(submit->job, i), submit_stage(submit, i));
    /* The sequence is that of numbers, which the ids of later stages are not. */
    if (submit->n_later_stages)
        sql_run(transaction->sql, "UPDATE sqlite_sequence SET seq = ? WHERE name = 'job'",
                SQL_WITH(SQL_INT(submit->job)));
}

static void mark(struct transaction *transaction, const Wire__Mark *mark)
{
    sql_run(transaction->sql,
            "UPDATE job SET paused = ?, cause = ?, ended = ?, exit_status = ?, trouble = ? WHERE "
            "id = ?",
            SQL_WITH(SQL_INT(mark->paused), SQL_INT(mark->cause), SQL_INT(mark->ended),
                     SQL_INT(mark->exit_status), SQL_TEXT(mark->trouble), SQL_INT(mark->job)));
    if (mark->ended)
        sql_run(transaction->sql,
                "UPDATE job SET end_order = (SELECT max(end_order) FROM job) + 1,"
                " ended_unix_ms = ? WHERE id = ?",
                SQL_WITH(SQL_INT(transaction->unix_ms), SQL_INT(stage_id_number(mark->job))));
    apply_steering(transaction, mark->job, mark->steering);
}

void apply_steering(struct transaction *transaction, uint64_t job, const Wire__Steering *steering)
{
    const struct buffer *bytes =
        packed(transaction, steering ? steering : &(Wire__Steering)WIRE__STEERING__INIT);
    sql_run(transaction->sql, "UPDATE job SET steering = ? WHERE id = ?",
            SQL_WITH(SQL_BLOB(bytes->data, bytes->size), SQL_INT(job)));
}

void apply_evidence(struct transaction *transaction, uint64_t job, const Wire__Result *result)
{
    const struct buffer *bytes = packed(transaction, result);
    sql_run(transaction->sql, "REPLACE INTO evidence VALUES (?, ?, ?)",
            SQL_WITH(SQL_INT(job), SQL_INT(result->task), SQL_BLOB(bytes->data, bytes->size)));
    apply_count_row(transaction, job, bytes->size);
    blobs_of_result(result, &transaction->blobs);
    apply_refer_to_blobs(transaction, job);
}

static void add_live(struct sql *sql, const Wire__Started *started)
{
    sql_run(sql, "REPLACE INTO live VALUES (?, ?, ?, ?, ?, ?)",
            SQL_WITH(SQL_INT(started->lease), SQL_INT(started->job), SQL_INT(started->task),
                     SQL_INT(started->node), SQL_TEXT(started->host),
                     SQL_INT(started->start_unix_us)));
}

static void answer_ending(struct transaction *transaction, const Wire__Ending *question)
{
    Wire__Loaded *loaded = apply_answer(transaction, question->job);
    Wire__Response *page = proto_new(&wire__response__descriptor);
    const Wire__JobView *job = browse_job(transaction->sql, question->predecessor, page);
    const bool succeeded =
        job && !job->exit_status && !job->trouble[0] &&
        (job->cause == WIRE__ENDED__CAUSE__COMPLETE || ending_is_halt(job->cause));
    loaded->ending = proto_copy(question);
    loaded->ending->state = !job          ? WIRE__ENDING__STATE__REMOVED
                            : !job->ended ? WIRE__ENDING__STATE__UNFINISHED
                            : succeeded   ? WIRE__ENDING__STATE__SUCCEEDED
                                          : WIRE__ENDING__STATE__FAILED;
    proto_free(page);
}

static void mark_printed(struct sql *sql, const Wire__Steer *steer)
{
    const struct sql_value *place = SQL_WITH(SQL_INT(steer->cursor), SQL_INT(steer->job));
    sql_run(sql, "UPDATE job SET printed = max(printed, ?) WHERE id = ?", place);
    sql_run(sql, "DELETE FROM unprinted WHERE outcome <= ? AND job = ? AND due", place);
    if (steer->new_list)
        sql_run(sql, "UPDATE unprinted SET due = 1 WHERE job = ?", SQL_WITH(SQL_INT(steer->job)));
    for (size_t i = 0; i < steer->n_left_out; i++)
        sql_run(sql, "REPLACE INTO unprinted VALUES (?, ?, 0)",
                SQL_WITH(SQL_INT(steer->job), SQL_INT(steer->left_out[i])));
}

static void record_member(struct transaction *transaction, const Wire__Member *member)
{
    const struct buffer *record = packed(transaction, member);
    sql_run(transaction->sql, "REPLACE INTO member VALUES (?, ?, ?)",
            SQL_WITH(SQL_INT(member->node), SQL_TEXT(member->hello->name),
                     SQL_BLOB(record->data, record->size)));
}

static void remove_job(struct sql *sql, uint64_t job)
{
    static const char *const statements[] = {
        "DELETE FROM job WHERE id = ?",       "DELETE FROM task WHERE job = ?",
        "DELETE FROM attempt WHERE job = ?",  "DELETE FROM outcome WHERE job = ?",
        "DELETE FROM blob WHERE job = ?",     "DELETE FROM stage WHERE job = ?",
        "DELETE FROM handoff WHERE job = ?",  "DELETE FROM cause WHERE job = ?",
        "DELETE FROM mishap WHERE job = ?",   "DELETE FROM unprinted WHERE job = ?",
        "DELETE FROM pack WHERE job = ?",     "DELETE FROM task_key WHERE job = ?",
        "DELETE FROM evidence WHERE job = ?", "DELETE FROM reuse WHERE job = ?"};
    for (uint64_t index = stages_head(sql, job) ? stages_count(sql, job) : 1; index-- > 0;)
        for (size_t i = 0; i < COUNT_OF(statements); i++)
            sql_run(sql, statements[i], SQL_WITH(SQL_INT(stage_id_of(job, index))));
}

static void apply(struct transaction *transaction, const Wire__Write *write)
{
    struct sql *sql = transaction->sql;
    switch (write->body_case) {
    case WIRE__WRITE__BODY_SUBMIT:
        submit(transaction, write->submit);
        break;
    case WIRE__WRITE__BODY_OFFER:
        (write->offer->amendment ? apply_amendment : apply_offer)(transaction, write->offer);
        break;
    case WIRE__WRITE__BODY_RESULT:
        (write->result->superseded ? apply_supersede : apply_finished_range)(transaction,
                                                                             write->result);
        break;
    case WIRE__WRITE__BODY_RUNNING:
        sql_run(sql, "UPDATE job SET running = ? WHERE id = ?",
                SQL_WITH(SQL_INT(write->running->count), SQL_INT(write->running->job)));
        break;
    case WIRE__WRITE__BODY_MARK:
        mark(transaction, write->mark);
        break;
    case WIRE__WRITE__BODY_STARTED:
        add_live(sql, write->started);
        break;
    case WIRE__WRITE__BODY_STOPPED:
        sql_run(sql, "DELETE FROM live WHERE lease = ?", SQL_WITH(SQL_INT(write->stopped)));
        break;
    case WIRE__WRITE__BODY_EVIDENCE:
        apply_evidence(transaction, write->evidence->job, write->evidence);
        break;
    case WIRE__WRITE__BODY_ENDING:
        answer_ending(transaction, write->ending);
        break;
    case WIRE__WRITE__BODY_RESULT_QUERY:
        result_query_answer(transaction, write->result_query);
        break;
    case WIRE__WRITE__BODY_LOAD:
        deque_push_back(transaction->loaded, recover_tasks(sql, write->load));
        break;
    case WIRE__WRITE__BODY_MEMBER:
        record_member(transaction, write->member);
        break;
    case WIRE__WRITE__BODY_USAGE:
        usage_table_add(sql, write->usage, transaction->unix_ms / 1000);
        break;
    case WIRE__WRITE__BODY_FORGET_MEMBER:
        sql_run(sql, "DELETE FROM member WHERE node = ?", SQL_WITH(SQL_INT(write->forget_member)));
        break;
    case WIRE__WRITE__BODY_ADMISSION:
        admission_table_append(sql, write->admission);
        break;
    case WIRE__WRITE__BODY_RETRY:
        apply_retry(transaction, write->retry);
        break;
    case WIRE__WRITE__BODY_REOPEN:
        apply_reopen(transaction, write->reopen);
        break;
    case WIRE__WRITE__BODY_PRINTED:
        mark_printed(sql, write->printed);
        break;
    case WIRE__WRITE__BODY_REMOVE:
        remove_job(sql, write->remove);
        transaction->removed = true;
        break;
    default:
        abort();
    }
}

static void take(struct transaction *transaction, Wire__Write *write)
{
    if (write->body_case == WIRE__WRITE__BODY_RESULT && !write->result->superseded &&
        !write->result->result->count) {
        transaction->finished[transaction->finished_count++] = write;
        if (transaction->finished_count == SQL_BATCH_ROWS)
            apply_finished(transaction);
        return;
    }
    apply_finished(transaction);
    apply(transaction, write);
}

bool apply_writes(struct ledger *ledger, const struct buffer *frames, struct deque *loaded,
                  struct error *error)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    const struct apply_terms terms = {.unix_ms = (uint64_t)now.tv_sec * 1000 +
                                                 (uint64_t)now.tv_nsec / 1000000};
    return apply_writes_with(ledger, frames, &terms, loaded, error);
}

bool apply_writes_with(struct ledger *ledger, const struct buffer *frames,
                       const struct apply_terms *terms, struct deque *loaded, struct error *error)
{
    struct transaction transaction = {
        .sql = &ledger->sql, .unix_ms = terms->unix_ms, .loaded = loaded};
    sql_run(&ledger->sql, "BEGIN IMMEDIATE", NULL);
    uint64_t count = 0;
    struct arena writes = {0};
    for (size_t at = 0; at < frames->size && !ledger->sql.failed; count++) {
        const size_t size = proto_frame_size(frames->data + at);
        at += PROTO_FRAME_HEADER_BYTES;
        take(&transaction,
             proto_unpack_into(&writes, &wire__write__descriptor, frames->data + at, size));
        if (!transaction.finished_count)
            arena_clear(&writes);
        at += size;
    }
    apply_finished(&transaction);
    arena_free(&writes);
    apply_job_counts(&transaction, 0);
    sql_run(&ledger->sql,
            "UPDATE start SET writes = writes + ? WHERE number = (SELECT max(number) FROM start)",
            SQL_WITH(SQL_INT(count)));
    if (terms->finish)
        terms->finish(&ledger->sql, terms->context);
    sql_run(&ledger->sql, "COMMIT", NULL);
    /* Only a checkpoint shrinks the files. The commit stands if that fails. */
    if (transaction.removed && !ledger->sql.failed)
        sqlite3_wal_checkpoint_v2(ledger->sql.handle, NULL, SQLITE_CHECKPOINT_TRUNCATE, NULL, NULL);
    buffer_free(&transaction.scratch);
    deque_free(&transaction.blobs, NULL);
    return sql_check(&ledger->sql, error);
}
