/* Reads pages of accepted results, in the order of acceptance or of the input. */
#include "ledger/browse.h"

#include "ledger/recover.h"
#include "ledger/stages.h"
#include "wire/blobs.h"
#include "wire/proto.h"

#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

/* Each query of outcomes gives its cursor first, and then these. */
#define OUTCOME_COLUMNS "result, halts, rest, task.id, seq, attempts, args, task.job"
#define WITH_OUTCOME " LEFT JOIN outcome ON outcome.id = task.outcome"

/* NULL if the row's task has none yet. */
static Wire__Outcome *read_outcome(struct sql *sql, sqlite3_stmt *row)
{
    if (sqlite3_column_type(row, 1) == SQLITE_NULL)
        return NULL;
    Wire__Outcome *outcome = proto_new(&wire__outcome__descriptor);
    outcome->result = recover_column(sql, row, 1, &wire__result__descriptor);
    outcome->halts = sql_column(row, 2) != 0;
    Wire__Task *task = outcome->task = recover_column(sql, row, 3, &wire__task__descriptor);
    if (!task || !outcome->result) {
        proto_free(outcome);
        return NULL;
    }
    outcome->job = sql_column(row, 8);
    task->id = sql_column(row, 4);
    task->seq = sql_column(row, 5);
    task->attempt = (uint32_t)sql_column(row, 6);
    task->args.data = (uint8_t *)sql_column_copy(row, 7, &task->args.len);
    return outcome;
}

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

static void add_outcomes(struct sql *sql, sqlite3_stmt *rows, Wire__Response *page)
{
    enum { ROW_BYTES = 64 }; /* more than its numbers take in a message */
    uint64_t bytes = 0, blob_bytes = 0;
    for (size_t count = 1; !page->more && sql_row(sql, rows); count++) {
        Wire__Outcome *outcome = read_outcome(sql, rows);
        if (outcome) {
            if (!page->outcomes)
                page->outcomes = alloc_zeroed(BROWSE_PAGE_ROWS, sizeof(Wire__Outcome *));
            page->outcomes[page->n_outcomes++] = outcome;
            bytes += ROW_BYTES + outcome->task->args.len + (size_t)sqlite3_column_bytes(rows, 1) +
                     (size_t)sqlite3_column_bytes(rows, 3);
            blob_bytes += blob_bytes_of(outcome->result);
        }
        page->cursor = sql_column(rows, 0);
        page->more = count == BROWSE_PAGE_ROWS || bytes >= BROWSE_PAGE_BYTES ||
                     blob_bytes >= BROWSE_PAGE_BLOB_BYTES;
    }
    sqlite3_reset(rows);
}

void browse_accepted(struct sql *sql, uint64_t job, uint64_t cursor, Wire__Response *page)
{
    page->cursor = cursor;
    const uint64_t stages = stages_count(sql, job);
    if (stages) {
        /* With IN and a LIMIT, SQLite reads no more than a page from each stage's index. */
        static const char text[] =
            "SELECT outcome.id, " OUTCOME_COLUMNS " FROM (SELECT id AS chosen FROM outcome"
            " INDEXED BY outcome_of_job WHERE job IN (SELECT job FROM stage WHERE job >= ?1 AND"
            " job < ?2) AND id > ?3 ORDER BY id LIMIT ?4) CROSS JOIN outcome ON outcome.id = chosen"
            " CROSS JOIN task ON task.job = outcome.job AND task.id = outcome.task ORDER BY chosen";
        add_outcomes(sql,
                     sql_query(sql, text,
                               SQL_WITH(SQL_INT(job), SQL_INT(job + stages), SQL_INT(cursor),
                                        SQL_INT(BROWSE_PAGE_ROWS))),
                     page);
        return;
    }
    add_outcomes(sql,
                 sql_query(sql,
                           "SELECT outcome.id, " OUTCOME_COLUMNS " FROM outcome CROSS JOIN task"
                           " ON task.job = outcome.job AND task.id = outcome.task"
                           " WHERE outcome.job = ? AND outcome.id > ? ORDER BY outcome.id",
                           SQL_WITH(SQL_INT(job), SQL_INT(cursor))),
                 page);
}

/* A task's id is its number unless the job was resumed, so the search through all is rare. */
static uint64_t task_numbered(struct sql *sql, uint64_t job, uint64_t seq)
{
    const struct sql_value *key = SQL_WITH(SQL_INT(job), SQL_INT(seq));
    if (sql_number(sql, "SELECT 1 FROM task WHERE job = ?1 AND id = ?2 AND seq = ?2", key))
        return seq;
    return sql_number(sql, "SELECT max(id) FROM task WHERE job = ? AND seq = ?", key);
}

static void add_output(struct sql *sql, const Wire__Request *request, Wire__Response *page)
{
    static const char one[] = "SELECT task.id, " OUTCOME_COLUMNS " FROM task" WITH_OUTCOME
                              " WHERE task.job = ? AND task.id = ? AND seq = ?";
    static const char all[] = "SELECT task.id, " OUTCOME_COLUMNS " FROM task" WITH_OUTCOME
                              " WHERE task.job = ? AND task.id > ? ORDER BY task.id";
    static const char failed[] =
        "SELECT task.id, " OUTCOME_COLUMNS " FROM task INDEXED BY failed_task" WITH_OUTCOME
        " WHERE task.job = ? AND task.id > ? AND state = 2 ORDER BY task.id";
    const uint64_t job = request->job;
    if (request->seq) {
        const uint64_t task = task_numbered(sql, job, request->seq);
        add_outcomes(
            sql, sql_query(sql, one, SQL_WITH(SQL_INT(job), SQL_INT(task), SQL_INT(request->seq))),
            page);
    } else {
        add_outcomes(sql,
                     sql_query(sql, request->failed_only ? failed : all,
                               SQL_WITH(SQL_INT(job), SQL_INT(request->cursor))),
                     page);
    }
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
        one.job = request->job + i;
        add_output(sql, &one, page);
        if (page->more || page->n_outcomes) {
            page->cursor |= (uint64_t)i << CURSOR_STAGE_SHIFT;
            page->more = page->more || i < last;
            return;
        }
    }
}
