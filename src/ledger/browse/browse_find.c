/* Finds the job or the task that a user has named, or says which there are. */
#include "ledger/browse/browse.h"

#include "base/alloc.h"
#include "base/buffer.h"
#include "ledger/task_reader.h"
#include "wire/stage_id.h"

#include <inttypes.h>

enum { MAX_LISTED = 8 };

/* Appends the first column of each row. Returns how many there were. */
static size_t add_list(struct sql *sql, sqlite3_stmt *rows, const char *lead, struct buffer *text)
{
    size_t count = 0;
    for (; sql_row(sql, rows); count++)
        buffer_format(text, "%s%s", count ? ", " : lead,
                      count < MAX_LISTED ? sql_column_text(rows, 0) : "...");
    return count;
}

static char *describe_missing(struct sql *sql, const Wire__Request *request)
{
    struct buffer text = {0};
    const struct sql_value *later = SQL_WITH(SQL_INT(stage_id_of(0, 1)));
    const uint64_t first = sql_number(sql, "SELECT min(id) FROM job WHERE id < ?", later),
                   last = sql_number(sql, "SELECT max(id) FROM job WHERE id < ?", later);
    if (request->name[0])
        buffer_format(&text, "%s no job '%s'", request->own_only ? "you have" : "there is",
                      request->name);
    else
        buffer_format(&text, "there is no job %" PRIu64, request->job);
    if (!last) {
        buffer_add_text(&text, "; the pool has no jobs");
        return buffer_take(&text);
    }
    buffer_add_text(&text, "; `muster status` lists them: ");
    if (first == last)
        buffer_format(&text, "only job %" PRIu64, last);
    else
        buffer_format(&text, "from %" PRIu64 " to %" PRIu64, first, last);
    if (request->name[0])
        add_list(sql,
                 sql_query(sql,
                           "SELECT name FROM job INDEXED BY job_of_name WHERE name NOT NULL"
                           " AND (NOT ? OR owner = ?) GROUP BY name ORDER BY max(id) DESC LIMIT ?",
                           SQL_WITH(SQL_INT(request->own_only), SQL_TEXT(request->asker),
                                    SQL_INT(MAX_LISTED + 1))),
                 ", with the names ", &text);
    return buffer_take(&text);
}

/* A name stands for its one unfinished job, or else for its newest. With an owner, only theirs
 * count. */
static uint64_t find_name(struct sql *sql, const char *name, const char *owner,
                          Wire__Response *page)
{
#define OF_NAME " FROM job AS first WHERE name = ?1 AND (?2 = '' OR owner = ?2)"
#define UNFINISHED_OF_NAME                                                                         \
    "SELECT id" OF_NAME " AND (NOT ended OR EXISTS (SELECT 1 FROM stage CROSS JOIN job"            \
    " ON job.id = stage.job WHERE head = first.id AND NOT job.ended)) LIMIT ?3"
    const struct sql_value *values =
        SQL_WITH(SQL_TEXT(name), SQL_TEXT(owner), SQL_INT(MAX_LISTED + 1));
    struct buffer numbers = {0};
    const size_t unfinished =
        add_list(sql, sql_query(sql, UNFINISHED_OF_NAME, values), "", &numbers);
    if (unfinished > 1)
        page->refusal =
            alloc_format("several unfinished jobs are named '%s'; use one of their numbers: %s",
                         name, buffer_text(&numbers));
    buffer_free(&numbers);
    if (unfinished)
        return unfinished == 1 ? sql_number(sql, UNFINISHED_OF_NAME, values) : 0;
    return sql_number(sql, "SELECT max(id)" OF_NAME, SQL_WITH(SQL_TEXT(name), SQL_TEXT(owner)));
}

/* The asker's own jobs go first, so that nobody can make a name of theirs mean another job. */
static uint64_t find_id(struct sql *sql, const Wire__Request *request, Wire__Response *page)
{
    if (!request->name[0])
        return request->job;
    const uint64_t own = find_name(sql, request->name, request->asker, page);
    return own || page->refusal[0] || request->own_only ? own
                                                        : find_name(sql, request->name, "", page);
}

Wire__JobView *browse_find_job(struct sql *sql, const Wire__Request *request, Wire__Response *page)
{
    Wire__JobView *view = browse_job(sql, find_id(sql, request, page), page);
    if (!view && !page->refusal[0])
        page->refusal = describe_missing(sql, request);
    return view;
}

uint64_t browse_find_task(struct sql *sql, uint64_t job, uint64_t seq, Wire__Response *page)
{
    const uint64_t task = task_reader_find_seq(sql, job, seq);
    if (task)
        return task;
    const struct sql_value *id = SQL_WITH(SQL_INT(job));
    const uint64_t first = sql_number(sql, "SELECT seq FROM task WHERE job = ? ORDER BY id", id),
                   last = sql_number(
                       sql, "SELECT seq + count - 1 FROM task WHERE job = ? ORDER BY id DESC", id);
    page->refusal =
        last
            ? alloc_format("the job has no task %" PRIu64 "; its tasks are %" PRIu64 " to %" PRIu64,
                           seq, first, last)
            : alloc_format("the job has no task %" PRIu64 ", and no other so far", seq);
    return 0;
}
