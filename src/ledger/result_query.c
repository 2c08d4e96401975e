/* Keeps each accepted result under its fingerprint, and answers the coordinator's questions about
 * results that it no longer has in memory. */
#include "ledger/apply_state.h"

#include "ledger/recover.h"
#include "ledger/task_reader.h"
#include "wire/blobs.h"
#include "wire/proto.h"
#include "wire/result.h"

/* An answer ends with the result that takes either of its lists past this. */
enum { ANSWER_BYTES = 1 << 20 };

/* A reused result has its entry already. One whose output was printed as it came is not whole. */
void result_query_remember(struct sql *sql, const Wire__Piece *piece, int64_t outcome)
{
    const Wire__Result *result = piece->result;
    if (!outcome || !result->fingerprint.len || result->cause == WIRE__RESULT__CAUSE__REUSED ||
        result->streamed_out_bytes)
        return;
    sql_run(sql, "REPLACE INTO reuse VALUES (?, ?, ?, ?)",
            SQL_WITH(SQL_TEXT(piece->owner),
                     SQL_BLOB(result->fingerprint.data, result->fingerprint.len),
                     SQL_INT(piece->job), SQL_INT(outcome)));
}

struct reading {
    Wire__ResultQuery *answer;
    size_t bytes;
};

/* A run of consecutive ids is read in one pass, since they may be one range. */
static bool take_result(void *context, const struct task_row *row)
{
    struct reading *reading = context;
    Wire__ResultQuery *answer = reading->answer;
    if (row->task->id != answer->tasks[answer->n_results] || row->state != LEDGER_DONE ||
        !row->outcome)
        return false;
    Wire__Result result = *row->result;
    result.err = NULL;
    answer->results[answer->n_results++] = proto_copy(&result);
    reading->bytes += wire__result__get_packed_size(&result);
    return answer->n_results < answer->n_tasks && reading->bytes < ANSWER_BYTES &&
           answer->tasks[answer->n_results] == row->task->id + 1;
}

static void add_results(struct sql *sql, Wire__ResultQuery *answer)
{
    struct reading reading = {answer, 0};
    answer->results = alloc_zeroed(answer->n_tasks + 1, sizeof(Wire__Result *));
    while (answer->n_results < answer->n_tasks && reading.bytes < ANSWER_BYTES) {
        const size_t count = answer->n_results;
        task_reader_run(sql, &(struct task_reader){answer->job, answer->tasks[count],
                                                   .wants_results = true, .context = &reading,
                                                   .visit = take_result});
        if (answer->n_results > count)
            continue;
        Wire__Result *missing = answer->results[answer->n_results++] =
            proto_new(&wire__result__descriptor);
        missing->task = answer->tasks[count];
        missing->exit_code = RESULT_NOT_RUN;
    }
}

/* The job refers to their blobs from now on, so they stay even if the job that made them goes. */
static void add_reusable(struct transaction *transaction, Wire__ResultQuery *answer)
{
    struct sql *sql = transaction->sql;
    answer->reusable = alloc_zeroed(answer->n_fingerprints + 1, sizeof(Wire__Result *));
    for (size_t bytes = 0;
         answer->answered_fingerprints < answer->n_fingerprints && bytes < ANSWER_BYTES;) {
        const ProtobufCBinaryData fingerprint =
            answer->fingerprints[answer->answered_fingerprints++];
        sqlite3_stmt *row = sql_query(
            sql,
            "SELECT result FROM reuse JOIN outcome ON outcome.id = outcome"
            " WHERE owner = ? AND fingerprint = ?",
            SQL_WITH(SQL_TEXT(answer->owner), SQL_BLOB(fingerprint.data, fingerprint.len)));
        Wire__Result *result =
            sql_row(sql, row) ? recover_column(sql, row, 0, &wire__result__descriptor) : NULL;
        sqlite3_reset(row);
        if (!result)
            continue;
        answer->reusable[answer->n_reusable++] = result;
        bytes += wire__result__get_packed_size(result);
        blobs_of_result(result, &transaction->blobs);
        apply_refer_to_blobs(transaction, answer->job);
    }
}

void result_query_answer(struct transaction *transaction, const Wire__ResultQuery *query)
{
    Wire__ResultQuery *answer = proto_copy(query);
    apply_answer(transaction, query->job)->result_query = answer;
    add_results(transaction->sql, answer);
    add_reusable(transaction, answer);
}
