#include "ledger/browse/browse.h"

#include "ledger/failure_index.h"
#include "ledger/recover.h"
#include "ledger/stages.h"
#include "ledger/task_reader.h"
#include "wire/args.h"
#include "wire/overrides.h"
#include "wire/proto.h"

#include <inttypes.h>
#include <string.h>

#define SELECT_JOBS                                                                                \
    "SELECT id, started_unix_us, sealed, paused, ended, cause, exit_status, trouble,"              \
    " max(tasks, expected * (NOT sealed)), done, failed,"                                          \
    " min(running, tasks - done - failed), head, stage.name, tasks, bytes,"                        \
    " max(0, " SQL_NOW_UNIX_MS " - ended_unix_ms), owner, confined, reused"                        \
    " FROM job LEFT JOIN stage ON job = id"
#define NO_LATER_STAGE " coalesce(head, id) = id"

static Wire__JobView *read_job(sqlite3_stmt *row)
{
    Wire__JobView *view = proto_new(&wire__job_view__descriptor);
    view->id = sql_column(row, 0);
    view->started_unix_us = sql_column(row, 1);
    view->sealed = sql_column(row, 2) != 0;
    view->paused = sql_column(row, 3) != 0;
    view->ended = sql_column(row, 4) != 0;
    view->cause = (uint32_t)sql_column(row, 5);
    view->exit_status = (uint32_t)sql_column(row, 6);
    view->trouble = sql_column_copy(row, 7, NULL);
    view->total = sql_column(row, 8);
    view->done = sql_column(row, 9);
    view->failed = sql_column(row, 10);
    view->running = sql_column(row, 11);
    view->received = sql_column(row, 14);
    view->owner = sql_column_copy(row, 17, NULL);
    view->confined = sql_column(row, 18) != 0;
    view->bytes = sql_column(row, 15);
    view->ended_ago_ms = view->ended ? sql_column(row, 16) : 0;
    view->reused = sql_column(row, 19);
    view->lacks_items = view->ended && !view->sealed;
    return view;
}

static bool has_own_items(struct sql *sql, uint64_t job)
{
    Wire__Job *spec = stages_spec(sql, job);
    const bool own = spec && spec->stage->feed == WIRE__STAGE__FEED__ITEMS;
    proto_free(spec);
    return own;
}

static bool is_open(struct sql *sql, uint64_t job)
{
    Wire__Job *spec = stages_spec(sql, job);
    const bool open = spec && spec->open;
    proto_free(spec);
    return open;
}

static void add_stages(struct sql *sql, Wire__JobView *view)
{
    const uint64_t count = stages_count(sql, view->id);
    view->stages = alloc_zeroed(count, sizeof(Wire__JobView *));
    sqlite3_stmt *rows =
        sql_query(sql, SELECT_JOBS " WHERE head = ? ORDER BY job", SQL_WITH(SQL_INT(view->id)));
    while (sql_row(sql, rows)) {
        Wire__JobView *stage = view->stages[view->n_stages++] = read_job(rows);
        stage->stage = sql_column_copy(rows, 13, NULL);
        stage->lacks_items = stage->ended && !stage->sealed && has_own_items(sql, stage->id);
    }
    if (view->n_stages)
        stages_sum(view);
}

static Wire__JobView *add_job(struct sql *sql, sqlite3_stmt *row, Wire__Response *page)
{
    Wire__JobView *view = read_job(row);
    if (sql_column(row, 12))
        add_stages(sql, view);
    else if (view->lacks_items)
        view->lacks_items = !is_open(sql, view->id);
    view->blocked =
        view->failed ? failure_index_count(sql, view->id, WIRE__RESULT__CAUSE__BLOCKED) : 0;
    view->cancelled =
        view->failed ? failure_index_count(sql, view->id, WIRE__RESULT__CAUSE__CANCELLED) : 0;
    page->jobs = alloc_resize(page->jobs, page->n_jobs + 1, sizeof(Wire__JobView *));
    page->jobs[page->n_jobs++] = view;
    return view;
}

Wire__JobView *browse_job(struct sql *sql, uint64_t job, Wire__Response *page)
{
    sqlite3_stmt *row =
        sql_query(sql, SELECT_JOBS " WHERE id = ? AND" NO_LATER_STAGE, SQL_WITH(SQL_INT(job)));
    Wire__JobView *view = sql_row(sql, row) ? add_job(sql, row, page) : NULL;
    sqlite3_reset(row);
    return view;
}

char *browse_describe(const Wire__Job *spec)
{
    struct buffer command = {0};
    if (spec->stage)
        buffer_format(&command, "job %s", spec->stage->file);
    for (size_t i = 0; !spec->stage && i < spec->n_command; i++)
        buffer_format(&command, "%s%s", i ? " " : "", spec->command[i]);
    return buffer_take(&command);
}

static bool take_first_item(void *context, const struct task_row *row)
{
    const Wire__Task *task = row->task;
    args_join((struct args){(const char *)task->args.data, task->args.len}, context);
    for (size_t i = 0; task->spec && i < task->spec->n_command; i++)
        buffer_format(context, "%s%s", i ? " " : "", task->spec->command[i]);
    return false;
}

static char *describe_items(struct sql *sql, const Wire__JobView *view)
{
    struct buffer text = {0};
    task_reader_run(sql,
                    &(struct task_reader){view->id, .context = &text, .visit = take_first_item});
    if (view->received > 1)
        buffer_format(&text, " (and %" PRIu64 " more)", view->received - 1);
    return buffer_take(&text);
}

static void move_needs(Wire__Job *spec, Wire__JobView *view)
{
    view->needs = spec->needs;
    view->n_needs = spec->n_needs;
    spec->needs = NULL;
    spec->n_needs = 0;
}

void browse_command(struct sql *sql, Wire__JobView *view)
{
    Wire__Job *spec = stages_spec(sql, view->id);
    if (!spec)
        return;
    Wire__Steering *steering = recover_steering(sql, view->id);
    overrides_apply(steering ? steering->overrides : NULL, spec);
    proto_free(steering);
    view->of_items = !spec->stage && !spec->n_command;
    view->command = view->of_items ? describe_items(sql, view) : browse_describe(spec);
    view->open = spec->open && !view->sealed && !view->ended;
    view->joblog = alloc_string(spec->joblog);
    view->directory = alloc_string(spec->directory);
    view->element = alloc_string(spec->element);
    view->name = alloc_string(spec->name);
    view->priority = spec->priority;
    view->max_running = spec->max_running;
    view->tries = spec->tries;
    view->timeout_ms = spec->timeout_ms;
    view->timeout_percent = spec->timeout_percent;
    move_needs(spec, view);
    proto_free(spec);
    for (size_t i = 0; i < view->n_stages; i++) {
        spec = stages_spec(sql, view->stages[i]->id);
        if (spec)
            move_needs(spec, view->stages[i]);
        proto_free(spec);
    }
}

bool browse_needs_blob(struct sql *sql, const void *hash, size_t size)
{
    return sql_number(sql,
                      "SELECT 1 FROM blob WHERE hash = ?1 UNION ALL"
                      " SELECT 1 FROM handoff WHERE hash = ?1",
                      SQL_WITH(SQL_BLOB(hash, size))) ||
           sql->failed;
}
