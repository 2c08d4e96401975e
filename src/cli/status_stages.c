#include "cli/status_stages.h"

#include "base/text.h"
#include "client/output/json.h"
#include "client/pool/pool_job.h"

#include <inttypes.h>

static uint64_t waiting_of(const Wire__JobView *stage)
{
    return stage->total - stage->done - stage->failed - stage->running;
}

json_t *status_stages_json(const Wire__JobView *view)
{
    if (!view || !view->n_stages)
        return NULL;
    json_t *stages = json_array();
    for (size_t i = 0; i < view->n_stages; i++) {
        const Wire__JobView *stage = view->stages[i];
        json_array_append_new(
            stages,
            json_pack("{so ss sI sI sI sI sI}", "name", json_of_bytes(stage->stage), "state",
                      pool_job_state(stage), "total", (json_int_t)stage->total, "done",
                      (json_int_t)stage->done, "failed", (json_int_t)stage->failed, "running",
                      (json_int_t)stage->running, "waiting", (json_int_t)waiting_of(stage)));
    }
    return stages;
}

void status_stages_describe(const Wire__JobView *view, struct buffer *text)
{
    for (size_t i = 0; view && i < view->n_stages; i++) {
        const Wire__JobView *stage = view->stages[i];
        buffer_add_text(text, "stage      ");
        text_add_printable(text, stage->stage, SIZE_MAX);
        buffer_format(text,
                      " (%s): %" PRIu64 " done, %" PRIu64 " failed, %" PRIu64 " running, %" PRIu64
                      " waiting\n",
                      pool_job_state(stage), stage->done, stage->failed, stage->running,
                      waiting_of(stage));
    }
}
