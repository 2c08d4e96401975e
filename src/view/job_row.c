#include "view/job_row.h"

#include "client/pool/pool_job.h"
#include "ledger/failure_index.h"
#include "view/sanitize.h"

#include <stdlib.h>

static json_t *progress_json(const Wire__JobView *view)
{
    return json_pack("{ss sb sI sI sI sI sf so?}", "state", pool_job_state(view), "sealed",
                     view->sealed, "total", (json_int_t)view->total, "done", (json_int_t)view->done,
                     "failed", (json_int_t)view->failed, "running", (json_int_t)view->running,
                     "rate", view->rate > 0 && view->rate < 1e15 ? view->rate : 0, "estimate_s",
                     view->estimate_s ? json_integer((json_int_t)view->estimate_s) : NULL);
}

json_t *job_row_json(const Wire__JobView *view)
{
    json_t *stages = json_array();
    for (size_t i = 0; i < view->n_stages; i++) {
        json_t *stage = progress_json(view->stages[i]);
        json_object_set_new(stage, "name", sanitize_json(view->stages[i]->stage));
        json_array_append_new(stages, stage);
    }
    char *command = alloc_format("%.*s", FAILURE_INDEX_SHOWN_BYTES, view->command);
    json_t *job = json_pack(
        "{sI so so so sI sb so sI sI sI si sI sb so so}", "id", (json_int_t)view->id, "name",
        sanitize_json(view->name), "command", sanitize_json(command), "directory",
        sanitize_json(view->directory), "started", (json_int_t)(view->started_unix_us / 1000000),
        "ended", view->ended, "trouble", sanitize_json(view->trouble), "disputes",
        (json_int_t)view->disputes, "blocked", (json_int_t)view->blocked, "cancelled",
        (json_int_t)view->cancelled, "priority", view->priority, "max_running",
        (json_int_t)view->max_running, "hopeless", view->hopeless, "reasons",
        sanitize_json_list(view->reasons, view->n_reasons), "stages", stages);
    free(command);
    json_object_set_new(job, "owner", sanitize_json(view->owner));
    json_object_set_new(job, "foreign", json_boolean(view->foreign));
    json_object_set_new(job, "hidden", json_boolean(view->hidden));
    json_object_set_new(job, "reused", json_integer((json_int_t)view->reused));
    json_object_update_new(job, progress_json(view));
    return job;
}
