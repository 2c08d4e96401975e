/* Reads pages of a job's attempts: all of them for reports, or each task's latest for its list. */
#include "ledger/browse/browse.h"

#include "base/alloc.h"
#include "ledger/error_line.h"
#include "ledger/recover.h"
#include "ledger/task_reader.h"
#include "wire/proto.h"
#include "wire/spans.h"
#include "wire/stage_id.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* So that no filter holds the coordinator up, a page also ends after this much of a search. */
enum { MAX_SKIPPED_TASKS = 100000, MAX_VISITED_TASKS = 8192 };

#define STATE(name) WIRE__ATTEMPT_VIEW__STATE__##name

struct filling {
    struct sql *sql;
    const Wire__Request *request;
    Wire__Response *page;
    uint64_t job;
    bool is_alive; /* else what the ledger lists as running has died with its process */
    Wire__Steering *steering;
    size_t bytes;
    size_t visited;
};

static bool contains(const void *bytes, size_t size, const char *wanted)
{
    return size && memmem(bytes, size, wanted, strlen(wanted));
}

static bool passes(const Wire__Request *request, const Wire__AttemptView *view)
{
    if (request->states && !(request->states >> view->state & 1))
        return false;
    if (!request->search[0])
        return true;
    struct buffer text = {0};
    args_join((struct args){(const char *)view->args.data, view->args.len}, &text);
    buffer_format(&text, "\n%s\n%s\n%s", view->host, view->error_line, view->trouble);
    const bool found = contains(text.data, text.size, request->search);
    buffer_free(&text);
    return found;
}

/* With the number 0, it stands for a task that has had no attempt. */
static void add_view(struct filling *filling, const Wire__Task *task,
                     Wire__AttemptView__State state, const Wire__Result *result)
{
    const Wire__Request *request = filling->request;
    struct buffer line = {0}, command = {0};
    error_line_find(result->err_end, &line);
    for (size_t i = 0; task->spec && i < task->spec->n_command; i++)
        args_add(&command, task->spec->command[i], strlen(task->spec->command[i]), i == 0);
    Wire__AttemptView view = {
        PROTOBUF_C_MESSAGE_INIT(&wire__attempt_view__descriptor),
        .state = state,
        .seq = task->seq,
        .args = command.size ? (ProtobufCBinaryData){command.size, (uint8_t *)command.data}
                             : task->args,
        .number = result->attempt,
        .host = result->host,
        .slot = result->slot,
        .start_unix_us = result->start_unix_us,
        .runtime_us = result->runtime_us,
        .exit_code = result->exit_code,
        .signal = result->signal,
        .trouble = result->trouble,
        .cpu_us = result->cpu_us,
        .peak_bytes = result->peak_bytes,
        .error_line = buffer_text(&line),
        .needs = task->spec ? task->spec->needs : NULL,
        .n_needs = task->spec ? task->spec->n_needs : 0};
    if (request->seq) {
        view.out_end = result->out_end;
        view.err_end = result->err_end;
    }
    Wire__Response *page = filling->page;
    if (passes(request, &view)) {
        page->attempts[page->n_attempts++] = proto_copy(&view);
        filling->bytes += wire__attempt_view__get_packed_size(&view);
    }
    page->cursor = task->id;
    page->more = page->n_attempts ==
                     (request->limit ? MIN(request->limit, BROWSE_PAGE_ROWS) : BROWSE_PAGE_ROWS) ||
                 filling->bytes >= BROWSE_PAGE_BYTES || ++filling->visited >= MAX_VISITED_TASKS;
    buffer_free(&command);
    buffer_free(&line);
}

static Wire__AttemptView__State state_of(const struct filling *filling, const struct task_row *row,
                                         const Wire__Result *result)
{
    if (result->attempt && result->attempt != row->task->attempt)
        return STATE(SUPERSEDED);
    if (result->cause == WIRE__RESULT__CAUSE__REUSED)
        return STATE(REUSED);
    if (row->state != LEDGER_FAILED)
        return row->state == LEDGER_DONE ? STATE(DONE) : STATE(WAITING);
    if (result->cause == WIRE__RESULT__CAUSE__BLOCKED &&
        filling->request->kind == WIRE__REQUEST__KIND__PROGRESS)
        return STATE(BLOCKED);
    return result->cause == WIRE__RESULT__CAUSE__CANCELLED ? STATE(CANCELLED) : STATE(FAILED);
}

static bool is_cancelled(const struct filling *filling, const Wire__Task *task)
{
    const Wire__Steering *steering = filling->steering;
    return steering && task->id <= steering->last_cancelled &&
           spans_overlap((struct spans){steering->cancelled, steering->n_cancelled}, task->seq, 1);
}

/* Adds the attempts with numbers above that one, and returns whether there are any. A task that
 * waits has the state given. */
static bool add_ended(struct filling *filling, const struct task_row *row, uint32_t after,
                      Wire__AttemptView__State waiting)
{
    sqlite3_stmt *rows =
        sql_query(filling->sql,
                  "SELECT number, host, slot, start_unix_us, runtime_us, exit_code, signal, "
                  "trouble, cause, cpu_us,"
                  " peak_bytes, out_end, err_end FROM attempt WHERE job = ? AND task = ? AND "
                  "number > ? ORDER BY number",
                  SQL_WITH(SQL_INT(filling->job), SQL_INT(row->task->id), SQL_INT(after)));
    bool any = false;
    for (; !filling->page->more && sql_row(filling->sql, rows); any = true) {
        Wire__Result result = WIRE__RESULT__INIT;
        result.attempt = (uint32_t)sql_column(rows, 0);
        result.host = proto_borrow(sql_column_text(rows, 1));
        result.slot = (uint32_t)sql_column(rows, 2);
        result.start_unix_us = sql_column(rows, 3);
        result.runtime_us = sql_column(rows, 4);
        result.exit_code = sqlite3_column_int(rows, 5);
        result.signal = sqlite3_column_int(rows, 6);
        result.trouble = proto_borrow(sql_column_text(rows, 7));
        result.cause = (Wire__Result__Cause)sql_column(rows, 8);
        result.cpu_us = sql_column(rows, 9);
        result.peak_bytes = sql_column(rows, 10);
        result.out_end.data = proto_borrow(sql_column_bytes(rows, 11, &result.out_end.len));
        result.err_end.data = proto_borrow(sql_column_bytes(rows, 12, &result.err_end.len));
        const Wire__AttemptView__State state = state_of(filling, row, &result);
        add_view(filling, row->task, state == STATE(WAITING) ? waiting : state, &result);
    }
    sqlite3_reset(rows);
    return any;
}

/* The one attempt of a task that succeeded at once may be only in the outcome. */
static void add_unlisted(struct filling *filling, const struct task_row *row,
                         Wire__AttemptView__State waiting)
{
    Wire__Result result = row->outcome ? *row->result : (Wire__Result)WIRE__RESULT__INIT;
    result.attempt = row->outcome ? row->task->attempt : 0;
    add_view(filling, row->task,
             row->state == LEDGER_WAITING ? waiting : state_of(filling, row, &result), &result);
}

/* The attempt that runs, or that was killed with its job. The caller frees it. NULL if none. */
static Wire__Result *read_unfinished(const struct filling *filling, const struct task_row *row,
                                     Wire__AttemptView__State *state)
{
    if (row->state != LEDGER_WAITING)
        return NULL;
    struct sql *sql = filling->sql;
    const struct sql_value *task = SQL_WITH(SQL_INT(filling->job), SQL_INT(row->task->id));
    Wire__Result *result = NULL;
    sqlite3_stmt *live =
        sql_query(sql, "SELECT host, start_unix_us FROM live WHERE job = ? AND task = ?", task);
    if (filling->is_alive && sql_row(sql, live)) {
        result = proto_new(&wire__result__descriptor);
        result->host = sql_column_copy(live, 0, NULL);
        result->start_unix_us = sql_column(live, 1);
        result->attempt = row->task->attempt + 1;
        *state = STATE(RUNNING);
    } else if (filling->page->jobs[0]->ended) {
        result = browse_evidence(sql, filling->job, row->task->id);
        *state = STATE(CANCELLED);
    }
    sqlite3_reset(live);
    if (result && result->attempt <= row->task->attempt) {
        proto_free(result);
        return NULL;
    }
    return result;
}

static bool add_attempts(void *context, const struct task_row *row)
{
    struct filling *filling = context;
    const Wire__Request *request = filling->request;
    const uint32_t after = row->task->id == request->cursor ? request->after_attempt : 0;
    const bool is_begun = row->task->id == request->cursor;
    Wire__AttemptView__State state = STATE(WAITING);
    Wire__Result *unfinished = read_unfinished(filling, row, &state);
    const bool any =
        add_ended(filling, row, after, unfinished ? STATE(SUPERSEDED) : STATE(WAITING));
    if (unfinished && unfinished->attempt > after && !filling->page->more)
        add_view(filling, row->task, state, unfinished);
    else if (!any && !is_begun && !unfinished)
        add_unlisted(filling, row, STATE(WAITING));
    proto_free(unfinished);
    return !filling->page->more && !request->seq;
}

static bool add_latest(void *context, const struct task_row *row)
{
    struct filling *filling = context;
    const Wire__JobView *job = filling->page->jobs[0];
    const Wire__AttemptView__State waiting =
        (job->ended && job->cause == WIRE__ENDED__CAUSE__CANCELLED) ||
                is_cancelled(filling, row->task)
            ? STATE(CANCELLED)
            : STATE(WAITING);
    Wire__AttemptView__State state = waiting;
    Wire__Result *unfinished = read_unfinished(filling, row, &state);
    const bool is_only_in_outcome = row->outcome && row->state == LEDGER_DONE;
    if (unfinished)
        add_view(filling, row->task, state, unfinished);
    else if (is_only_in_outcome || !row->task->attempt ||
             !add_ended(filling, row, row->task->attempt - 1, waiting))
        add_unlisted(filling, row, waiting);
    proto_free(unfinished);
    return !filling->page->more;
}

static bool add_one(void *context, const struct task_row *row)
{
    add_latest(context, row);
    return false;
}

/* The rows have the ids of the tasks. */
static void add_listed(struct filling *filling, sqlite3_stmt *rows)
{
    while (!filling->page->more && sql_row(filling->sql, rows)) {
        const uint64_t id = sql_column(rows, 0);
        task_reader_run(filling->sql,
                        &(struct task_reader){filling->job, id, id + 1, .wants_results = true,
                                              .context = filling, .visit = add_one});
    }
    sqlite3_reset(rows);
}

static void add_progress(struct filling *filling)
{
    struct sql *sql = filling->sql;
    const Wire__Request *request = filling->request;
    const uint32_t states = request->states ? request->states : UINT32_MAX;
    if (request->group) {
        add_listed(filling,
                   sql_query(sql,
                             "SELECT task FROM mishap WHERE job = ? AND kind = ? AND name = ? AND "
                             "task > ? ORDER BY task",
                             SQL_WITH(SQL_INT(filling->job), SQL_INT(request->group->kind),
                                      SQL_TEXT(request->group->cause), SQL_INT(request->cursor))));
        return;
    }
    if (states == 1U << STATE(RUNNING)) {
        add_listed(
            filling,
            sql_query(sql,
                      "SELECT DISTINCT task FROM live WHERE job = ? AND task > ? ORDER BY task",
                      SQL_WITH(SQL_INT(filling->job), SQL_INT(request->cursor))));
        return;
    }
    const bool waiting_may_be_cancelled =
        filling->page->jobs[0]->cause || (filling->steering && filling->steering->n_cancelled);
    const bool wants_waiting = states & (1U << STATE(WAITING) | 1U << STATE(RUNNING) |
                                         (uint32_t)waiting_may_be_cancelled << STATE(CANCELLED));
    const bool wants_done = states & (1U << STATE(DONE) | 1U << STATE(REUSED));
    const bool wants_failed =
        states & (1U << STATE(FAILED) | 1U << STATE(BLOCKED) | 1U << STATE(CANCELLED));
    const uint64_t last_task =
        sql_number(sql, "SELECT last_task FROM job WHERE id = ?", SQL_WITH(SQL_INT(filling->job)));
    const bool failed_only = !wants_waiting && !wants_done;
    const uint64_t last =
        failed_only ? last_task : MIN(last_task, request->cursor + MAX_SKIPPED_TASKS);
    task_reader_run(sql,
                    &(struct task_reader){filling->job, request->cursor + 1, last + 1,
                                          .skips = (unsigned)(!wants_waiting << LEDGER_WAITING |
                                                              !wants_done << LEDGER_DONE |
                                                              !wants_failed << LEDGER_FAILED),
                                          .failed_only = failed_only, .wants_results = true,
                                          .context = filling, .visit = add_latest});
    Wire__Response *page = filling->page;
    page->cursor = page->more ? page->cursor : MAX(page->cursor, last);
    page->more = page->cursor < last_task;
}

void browse_attempts(struct sql *sql, const Wire__Request *request, bool is_alive,
                     Wire__Response *page)
{
    const uint64_t job = stage_id_of(request->job, request->stage_index);
    const uint64_t only = request->seq ? browse_find_task(sql, job, request->seq, page) : 0;
    if (request->seq && !only)
        return;
    page->attempts = alloc_zeroed(BROWSE_PAGE_ROWS, sizeof(Wire__AttemptView *));
    struct filling filling = {sql, request,  page,
                              job, is_alive, .steering = recover_steering(sql, job)};
    const bool wants_all = request->kind == WIRE__REQUEST__KIND__ATTEMPTS;
    if (wants_all || only)
        task_reader_run(sql, &(struct task_reader){job, only ? only : request->cursor,
                                                   .wants_results = true, .context = &filling,
                                                   .visit = wants_all ? add_attempts : add_one});
    else
        add_progress(&filling);
    proto_free(filling.steering);
}
