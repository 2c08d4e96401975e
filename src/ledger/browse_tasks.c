/* Reads pages of a job's list of tasks, for a client that retries or resumes the job. */
#include "ledger/browse.h"

#include "ledger/recover.h"
#include "ledger/stages.h"
#include "wire/proto.h"

static void add_tasks(struct sql *sql, uint64_t job, const Wire__Request *request,
                      Wire__Response *page)
{
    sqlite3_stmt *rows =
        sql_query(sql,
                  "SELECT rest, id, seq, args, state, outcome, EXISTS (SELECT 1 FROM unprinted"
                  " WHERE job = task.job AND outcome = task.outcome)"
                  " FROM task WHERE job = ? AND id >= ? ORDER BY id",
                  SQL_WITH(SQL_INT(job), SQL_INT(request->cursor)));
    page->tasks = alloc_zeroed(BROWSE_PAGE_ROWS, sizeof(Wire__TaskView *));
    for (size_t count = 1, bytes = 0; !page->more && sql_row(sql, rows); count++) {
        Wire__Task *task = recover_column(sql, rows, 0, &wire__task__descriptor);
        if (task) {
            task->id = sql_column(rows, 1);
            task->seq = sql_column(rows, 2);
            task->args.data = (uint8_t *)sql_column_copy(rows, 3, &task->args.len);
            Wire__TaskView *view = proto_new(&wire__task_view__descriptor);
            view->task = task;
            view->state = (Wire__TaskView__State)sql_column(rows, 4);
            view->outcome = sql_column(rows, 5);
            view->unprinted = sql_column(rows, 6) != 0;
            page->tasks[page->n_tasks++] = view;
            bytes += wire__task__get_packed_size(task);
        }
        page->cursor = sql_column(rows, 1) + 1;
        page->more = count == BROWSE_PAGE_ROWS || bytes >= BROWSE_PAGE_BYTES;
    }
    sqlite3_reset(rows);
}

void browse_tasks(struct sql *sql, const Wire__Request *request, Wire__Response *page)
{
    const uint64_t job = request->job + request->stage_index;
    const struct sql_value *id = SQL_WITH(SQL_INT(job));
    if (request->stage_index && request->stage_index >= page->jobs[0]->n_stages) {
        page->refusal = alloc_string("the job has no such stage");
    } else if (request->cursor) {
        add_tasks(sql, job, request, page);
    } else {
        page->spec = stages_spec(sql, job);
        page->last_task = sql_number(sql, "SELECT last_task FROM job WHERE id = ?", id);
        page->printed = sql_number(sql, "SELECT printed FROM job WHERE id = ?", id);
        page->cursor = 1;
        page->more = true;
    }
}
