/* Reads pages of a job's attempts, for reports. */
#include "ledger/browse.h"

#include "ledger/ledger.h"
#include "ledger/task_reader.h"
#include "wire/proto.h"
#include "wire/stage_id.h"

#include <string.h>

struct filling {
    struct sql *sql;
    const Wire__Request *request;
    Wire__Response *page;
    size_t bytes;
};

/* With the number 0, it stands for a task that has had no attempt. */
static bool add_attempt(struct filling *filling, const struct task_row *row, uint32_t number,
                        const Wire__Result *result)
{
    Wire__AttemptView view = WIRE__ATTEMPT_VIEW__INIT;
    view.number = number;
    if (number && number != row->task->attempt)
        view.state = WIRE__ATTEMPT_VIEW__STATE__SUPERSEDED;
    else if (row->state != LEDGER_WAITING)
        view.state = row->state == LEDGER_DONE ? WIRE__ATTEMPT_VIEW__STATE__DONE
                                               : WIRE__ATTEMPT_VIEW__STATE__FAILED;
    view.seq = row->task->seq;
    view.args = row->task->args;
    view.host = result->host;
    view.slot = result->slot;
    view.start_unix_us = result->start_unix_us;
    view.runtime_us = result->runtime_us;
    view.exit_code = result->exit_code;
    view.signal = result->signal;
    view.trouble = result->trouble;
    Wire__Response *page = filling->page;
    page->attempts[page->n_attempts++] = proto_copy(&view);
    filling->bytes += view.args.len + strlen(view.trouble);
    page->cursor = row->task->id;
    page->more = page->n_attempts == BROWSE_PAGE_ROWS || filling->bytes >= BROWSE_PAGE_BYTES;
    return !page->more;
}

static bool add_attempts(void *context, const struct task_row *row)
{
    struct filling *filling = context;
    const Wire__Request *request = filling->request;
    const bool begun = row->task->id == request->cursor;
    sqlite3_stmt *rows =
        sql_query(filling->sql,
                  "SELECT number, host, slot, start_unix_us, runtime_us, exit_code, signal, trouble"
                  " FROM attempt WHERE job = ? AND task = ? AND number > ? ORDER BY number",
                  SQL_WITH(SQL_INT(stage_id_of(request->job, request->stage_index)),
                           SQL_INT(row->task->id), SQL_INT(begun ? request->after_attempt : 0)));
    bool going = true, any = false;
    for (; going && sql_row(filling->sql, rows); any = true) {
        Wire__Result result = WIRE__RESULT__INIT;
        result.host = proto_borrow(sql_column_text(rows, 1));
        result.slot = (uint32_t)sql_column(rows, 2);
        result.start_unix_us = sql_column(rows, 3);
        result.runtime_us = sql_column(rows, 4);
        result.exit_code = sqlite3_column_int(rows, 5);
        result.signal = sqlite3_column_int(rows, 6);
        result.trouble = proto_borrow(sql_column_text(rows, 7));
        going = add_attempt(filling, row, (uint32_t)sql_column(rows, 0), &result);
    }
    sqlite3_reset(rows);
    if (any || begun)
        return going;
    /* The one attempt of a task that succeeded at once may be only in the outcome. */
    return row->outcome ? add_attempt(filling, row, row->task->attempt, row->result)
                        : add_attempt(filling, row, 0, &(Wire__Result)WIRE__RESULT__INIT);
}

void browse_attempts(struct sql *sql, const Wire__Request *request, Wire__Response *page)
{
    page->attempts = alloc_zeroed(BROWSE_PAGE_ROWS, sizeof(Wire__AttemptView *));
    task_reader_run(sql, &(struct task_reader){stage_id_of(request->job, request->stage_index),
                                               request->cursor, .wants_results = true,
                                               .context = &(struct filling){sql, request, page, 0},
                                               .visit = add_attempts});
}
