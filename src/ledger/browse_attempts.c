/* Reads pages of a job's attempts, for reports. */
#include "ledger/browse.h"

#include "ledger/ledger.h"
#include "wire/proto.h"

#include <string.h>

static Wire__AttemptView *read_attempt(sqlite3_stmt *row)
{
    Wire__AttemptView *view = proto_new(&wire__attempt_view__descriptor);
    const uint64_t state = sql_column(row, 1);
    view->number = (uint32_t)sql_column(row, 2);
    if (view->number && view->number != sql_column(row, 3))
        view->state = WIRE__ATTEMPT_VIEW__STATE__SUPERSEDED;
    else if (state != LEDGER_WAITING)
        view->state = state == LEDGER_DONE ? WIRE__ATTEMPT_VIEW__STATE__DONE
                                           : WIRE__ATTEMPT_VIEW__STATE__FAILED;
    view->seq = sql_column(row, 4);
    view->args.data = (uint8_t *)sql_column_copy(row, 5, &view->args.len);
    view->host = sql_column_copy(row, 6, NULL);
    view->slot = (uint32_t)sql_column(row, 7);
    view->start_unix_us = sql_column(row, 8);
    view->runtime_us = sql_column(row, 9);
    view->exit_code = sqlite3_column_int(row, 10);
    view->signal = sqlite3_column_int(row, 11);
    view->trouble = sql_column_copy(row, 12, NULL);
    return view;
}

void browse_attempts(struct sql *sql, const Wire__Request *request, Wire__Response *page)
{
    sqlite3_stmt *rows = sql_query(
        sql,
        "SELECT id, state, number, attempts, seq, args, host, slot, start_unix_us, runtime_us,"
        " exit_code, signal, trouble FROM task LEFT JOIN attempt"
        " ON attempt.job = ?1 AND attempt.task = id"
        " WHERE task.job = ?1 AND id >= ?2 AND (id > ?2 OR number > ?3) ORDER BY id, number",
        SQL_WITH(SQL_INT(request->job + request->stage_index), SQL_INT(request->cursor),
                 SQL_INT(request->after_attempt)));
    page->attempts = alloc_zeroed(BROWSE_PAGE_ROWS, sizeof(Wire__AttemptView *));
    for (size_t bytes = 0; !page->more && sql_row(sql, rows);) {
        const Wire__AttemptView *view = page->attempts[page->n_attempts++] = read_attempt(rows);
        bytes += view->args.len + strlen(view->trouble);
        page->cursor = sql_column(rows, 0);
        page->more = page->n_attempts == BROWSE_PAGE_ROWS || bytes >= BROWSE_PAGE_BYTES;
    }
    sqlite3_reset(rows);
}
