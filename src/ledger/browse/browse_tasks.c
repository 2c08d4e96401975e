/* Reads pages of a job's list of tasks, for a client that retries or resumes the job. */
#include "ledger/browse/browse.h"

#include "ledger/stages.h"
#include "ledger/task_reader.h"
#include "wire/proto.h"
#include "wire/stage_id.h"

struct filling {
    struct sql *sql;
    uint64_t job;
    Wire__Response *page;
    size_t bytes;
};

static bool add_task(void *context, const struct task_row *row)
{
    struct filling *filling = context;
    Wire__Response *page = filling->page;
    Wire__TaskView *view = page->tasks[page->n_tasks++] = proto_new(&wire__task_view__descriptor);
    view->task = proto_copy(row->task);
    view->task->attempt = 0;
    view->state = (Wire__TaskView__State)row->state;
    view->outcome = row->outcome;
    view->unprinted =
        sql_number(filling->sql, "SELECT 1 FROM unprinted WHERE job = ? AND outcome = ?",
                   SQL_WITH(SQL_INT(filling->job), SQL_INT(row->outcome))) != 0;
    filling->bytes += wire__task__get_packed_size(view->task);
    page->cursor = row->task->id + 1;
    page->more = page->n_tasks == BROWSE_PAGE_ROWS || filling->bytes >= BROWSE_PAGE_BYTES;
    return !page->more;
}

void browse_tasks(struct sql *sql, const Wire__Request *request, Wire__Response *page)
{
    const uint64_t job = stage_id_of(request->job, request->stage_index);
    const struct sql_value *id = SQL_WITH(SQL_INT(job));
    if (request->stage_index && request->stage_index >= page->jobs[0]->n_stages) {
        page->refusal = alloc_string("the job has no such stage");
    } else if (request->cursor) {
        page->tasks = alloc_zeroed(BROWSE_PAGE_ROWS, sizeof(Wire__TaskView *));
        task_reader_run(sql, &(struct task_reader){job, request->cursor,
                                                   .context = &(struct filling){sql, job, page, 0},
                                                   .visit = add_task});
    } else {
        page->spec = stages_spec(sql, job);
        page->last_task = sql_number(sql, "SELECT last_task FROM job WHERE id = ?", id);
        page->printed = sql_number(sql, "SELECT printed FROM job WHERE id = ?", id);
        page->cursor = 1;
        page->more = true;
    }
}
