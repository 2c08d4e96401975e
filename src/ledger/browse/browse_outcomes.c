/* Reads pages of accepted results, in the order of acceptance or of the input. */
#include "ledger/browse/browse.h"

#include "ledger/range_rows.h"
#include "ledger/recover.h"
#include "ledger/stages.h"
#include "ledger/task_reader.h"
#include "wire/blobs.h"
#include "wire/proto.h"
#include "wire/range.h"
#include "wire/stage_id.h"

#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

static uint64_t blob_bytes_of(const Wire__Result *result)
{
    struct deque blobs = {0};
    blobs_of_result(result, &blobs);
    uint64_t bytes = 0;
    for (const Wire__Blob *blob; (blob = deque_pop_front(&blobs));)
        bytes += MIN(blob->size, BROWSE_PAGE_BLOB_BYTES);
    deque_free(&blobs, NULL);
    return bytes;
}

struct filling {
    struct sql *sql;
    bool left_files;
    Wire__Response *page;
    uint64_t job;
    uint64_t only_task; /* or 0 */
    size_t rows;
    size_t capacity;
    uint64_t bytes;
    uint64_t blob_bytes;
};

/* Takes ownership of the task and the result. */
static void add_outcome(struct filling *filling, Wire__Task *task, Wire__Result *result, bool halts)
{
    Wire__Response *page = filling->page;
    if (page->n_outcomes >= filling->capacity) {
        filling->capacity = page->n_outcomes + BROWSE_PAGE_ROWS;
        page->outcomes = alloc_resize(page->outcomes, filling->capacity, sizeof(Wire__Outcome *));
    }
    Wire__Outcome *outcome = page->outcomes[page->n_outcomes++] =
        proto_new(&wire__outcome__descriptor);
    outcome->job = filling->job;
    outcome->task = task;
    outcome->result = result;
    outcome->halts = halts;
    filling->blob_bytes += blob_bytes_of(result);
}

/* Returns whether the page has room for more. */
static bool count_row(struct filling *filling, uint64_t cursor, size_t bytes)
{
    enum { ROW_BYTES = 64 }; /* more than its numbers take in a message */
    filling->rows++;
    filling->bytes += ROW_BYTES + bytes;
    filling->page->cursor = cursor;
    filling->page->more = MAX(filling->rows, filling->page->n_outcomes) >= BROWSE_PAGE_ROWS ||
                          filling->bytes >= BROWSE_PAGE_BYTES ||
                          filling->blob_bytes >= BROWSE_PAGE_BLOB_BYTES;
    return !filling->page->more;
}

static void add_singly(struct filling *filling, const Wire__Task *task, const Wire__Result *result,
                       bool halts)
{
    struct range_reader range;
    for (range_open(&range, task, result); range_next(&range);)
        add_outcome(filling, proto_copy(&range.task), proto_copy(&range.result),
                    halts && range.index == range_count(task));
}

/* A watcher has no use for them, and would spend longer on them than on the rest of the task. */
static void drop_needs(Wire__TaskSpec *spec)
{
    while (spec->n_needs)
        proto_free(spec->needs[--spec->n_needs]);
}

/* The columns of the task are NULL if it is the first of a range, and has been withdrawn. */
#define SELECT_ACCEPTED                                                                            \
    "SELECT " RECOVER_TASK_COLUMNS                                                                 \
    ", attempts, outcome.id, outcome.job, outcome.task, halts, result FROM "
#define WITH_TASK " LEFT JOIN task ON task.job = outcome.job AND task.id = outcome.task"

static bool add_accepted(struct sql *sql, sqlite3_stmt *row, bool takes_ranges,
                         struct filling *filling)
{
    enum { REST, ATTEMPTS = 5, OUTCOME, JOB, TASK, HALTS, RESULT };
    Wire__Result *result = recover_column(sql, row, RESULT, &wire__result__descriptor);
    if (!result)
        return false;
    filling->job = sql_column(row, JOB);
    Wire__Task *task =
        result->count ? range_rows_read(sql, filling->job, sql_column(row, TASK), result->count)
                      : recover_task(sql, row, filling->job);
    if (!task) {
        proto_free(result);
        return false;
    }
    if (task->spec)
        drop_needs(task->spec);
    task->attempt = result->count ? 1 : (uint32_t)sql_column(row, ATTEMPTS);
    const uint64_t cursor = sql_column(row, OUTCOME) + range_count(task) - 1;
    const size_t bytes = task->args.len + (size_t)sqlite3_column_bytes(row, REST) +
                         (size_t)sqlite3_column_bytes(row, RESULT);
    if (takes_ranges || !task->count) {
        add_outcome(filling, task, result, sql_column(row, HALTS));
    } else {
        add_singly(filling, task, result, sql_column(row, HALTS));
        proto_free(task);
        proto_free(result);
    }
    return count_row(filling, cursor, bytes);
}

void browse_accepted(struct sql *sql, const Wire__Request *request, Wire__Response *page)
{
    static const char plain[] =
        SELECT_ACCEPTED "outcome" WITH_TASK
                        " WHERE outcome.job = ?1 AND outcome.id > ?2 ORDER BY outcome.id LIMIT ?3";
    /* With IN and a LIMIT, SQLite reads no more than a page from each stage's index. */
    static const char staged[] =
        SELECT_ACCEPTED "(SELECT id AS chosen FROM outcome INDEXED BY outcome_of_job WHERE job IN"
                        " (SELECT job FROM stage WHERE head = ?1) AND id > ?2 ORDER BY id LIMIT ?3)"
                        " CROSS JOIN outcome ON outcome.id = chosen" WITH_TASK " ORDER BY chosen";
    page->cursor = request->cursor;
    sqlite3_stmt *rows = sql_query(
        sql, stages_count(sql, request->job) ? staged : plain,
        SQL_WITH(SQL_INT(request->job), SQL_INT(request->cursor), SQL_INT(BROWSE_PAGE_ROWS)));
    struct filling filling = {.page = page};
    while (sql_row(sql, rows) && add_accepted(sql, rows, request->takes_ranges, &filling)) {
    }
    sqlite3_reset(rows);
}

Wire__Result *browse_evidence(struct sql *sql, uint64_t job, uint64_t task)
{
    sqlite3_stmt *row = sql_query(sql, "SELECT result FROM evidence WHERE job = ? AND task = ?",
                                  SQL_WITH(SQL_INT(job), SQL_INT(task)));
    Wire__Result *result =
        sql_row(sql, row) ? recover_column(sql, row, 0, &wire__result__descriptor) : NULL;
    sqlite3_reset(row);
    return result;
}

/* Only who asks for one task, or for left files, gets the attempt that was killed with its job. */
static Wire__Result *choose_result(const struct filling *filling, const struct task_row *row)
{
    if (!filling->left_files && row->outcome)
        return proto_copy(row->result);
    if (row->state == LEDGER_DONE || (!filling->left_files && !filling->only_task))
        return NULL;
    Wire__Result *result = browse_evidence(filling->sql, filling->job, row->task->id);
    if (result && result->attempt < row->task->attempt + (row->state == LEDGER_WAITING)) {
        proto_free(result);
        return NULL;
    }
    return result;
}

static bool visit_output(void *context, const struct task_row *row)
{
    struct filling *filling = context;
    if (filling->only_task && row->task->id != filling->only_task)
        return false;
    size_t bytes = 0;
    Wire__Result *result = choose_result(filling, row);
    if (result) {
        bytes = wire__task__get_packed_size(row->task) + wire__result__get_packed_size(result);
        add_outcome(filling, proto_copy(row->task), result, row->halts);
    }
    return count_row(filling, row->task->id, bytes) && !filling->only_task;
}

static void add_output(struct sql *sql, const Wire__Request *request, Wire__Response *page)
{
    struct filling filling = {
        sql, request->left_files, page, request->job,
        .only_task = request->seq ? task_reader_find_seq(sql, request->job, request->seq) : 0};
    if (request->seq && !filling.only_task)
        return;
    task_reader_run(sql, &(struct task_reader){
                             request->job, request->seq ? filling.only_task : request->cursor + 1,
                             .skips = request->left_files ? 1U << LEDGER_DONE : 0,
                             .failed_only = request->failed_only && !request->seq,
                             .wants_results = true, .context = &filling, .visit = visit_output});
}

/* Over several stages, a cursor has the stage's index above the task's id. */
enum { CURSOR_STAGE_SHIFT = 48 };

void browse_output(struct sql *sql, const Wire__Request *request, Wire__Response *page)
{
    const Wire__JobView *view = page->n_jobs ? page->jobs[0] : NULL;
    const size_t count = view ? view->n_stages : 0;
    const bool named = request->stage[0];
    if (!count && !named) {
        add_output(sql, request, page);
        return;
    }
    size_t first = named || request->every_stage ? 0 : count - 1;
    while (named && first < count && strcmp(view->stages[first]->stage, request->stage) != 0)
        first++;
    if (first == count) {
        page->refusal =
            alloc_format("job %" PRIu64 " has no stage '%s'", request->job, request->stage);
        return;
    }
    const size_t last = named ? first : count - 1;
    Wire__Request one = *request;
    one.cursor &= (UINT64_C(1) << CURSOR_STAGE_SHIFT) - 1;
    for (size_t i = MAX(first, request->cursor >> CURSOR_STAGE_SHIFT); i <= last;
         i++, one.cursor = 0) {
        one.job = stage_id_of(request->job, i);
        add_output(sql, &one, page);
        if (page->more || page->n_outcomes) {
            page->cursor |= (uint64_t)i << CURSOR_STAGE_SHIFT;
            page->more = page->more || i < last;
            return;
        }
    }
}
