/* Says whose a job or a stored file is, and what one user may see of another's job. */
#include "ledger/browse/browse.h"

#include "wire/proto.h"

#include <string.h>

bool browse_job_owner(struct sql *sql, uint64_t job, char **owner, bool *confined)
{
    sqlite3_stmt *row =
        sql_query(sql, "SELECT owner, confined FROM job WHERE id = ?", SQL_WITH(SQL_INT(job)));
    const bool found = sql_row(sql, row);
    *owner = found ? sql_column_copy(row, 0, NULL) : alloc_string("");
    *confined = found && sql_column(row, 1);
    sqlite3_reset(row);
    return found;
}

bool browse_owns_blob(struct sql *sql, const char *owner, const void *hash, size_t size)
{
    return sql_number(sql,
                      "SELECT 1 FROM blob CROSS JOIN job ON id = job WHERE hash = ? AND owner = ?"
                      " ORDER BY job DESC",
                      SQL_WITH(SQL_BLOB(hash, size), SQL_TEXT(owner)));
}

bool browse_any_job_of_blob(struct sql *sql, const void *hash, size_t size,
                            bool (*test)(void *context, uint64_t job), void *context)
{
    /* Newest first, since a file that many old jobs name is wanted for a new one. */
    sqlite3_stmt *rows =
        sql_query(sql,
                  "SELECT * FROM (SELECT job FROM blob WHERE hash = ?1 ORDER BY job DESC LIMIT -1)"
                  " UNION ALL SELECT job FROM handoff WHERE hash = ?1",
                  SQL_WITH(SQL_BLOB(hash, size)));
    bool found = false;
    while (!found && sql_row(sql, rows))
        found = test(context, sql_column(rows, 0));
    sqlite3_reset(rows);
    return found;
}

/* A list of what is kept, so that a new field is hidden until somebody decides otherwise. */
static Wire__JobView *copy_public_part(const Wire__JobView *view)
{
    Wire__JobView part = WIRE__JOB_VIEW__INIT;
    part.id = view->id;
    part.owner = view->owner;
    part.name = view->name;
    part.confined = view->confined;
    part.foreign = part.hidden = true;
    part.started_unix_us = view->started_unix_us;
    part.sealed = view->sealed;
    part.paused = view->paused;
    part.ended = view->ended;
    part.cause = view->cause;
    part.exit_status = view->exit_status;
    part.total = view->total;
    part.received = view->received;
    part.done = view->done;
    part.failed = view->failed;
    part.running = view->running;
    part.blocked = view->blocked;
    part.cancelled = view->cancelled;
    part.lacks_items = view->lacks_items;
    part.priority = view->priority;
    part.max_running = view->max_running;
    part.tries = view->tries;
    part.bytes = view->bytes;
    part.ended_ago_ms = view->ended_ago_ms;
    part.needs = view->needs;
    part.n_needs = view->n_needs;
    return proto_copy(&part);
}

Wire__JobView *browse_show_to(const Wire__Request *request, Wire__JobView **place)
{
    Wire__JobView *view = *place;
    const bool own = strcmp(view->owner, request->asker) == 0;
    view->foreign = !own && view->confined;
    if (own || !request->own_only)
        return view;
    *place = copy_public_part(view);
    proto_free(view);
    return *place;
}
