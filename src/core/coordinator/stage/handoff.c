#include "core/coordinator/stage/handoff.h"

#include "core/coordinator/coordinator.h"
#include "core/coordinator/job.h"
#include "core/coordinator/retention.h"
#include "core/coordinator/stage/staged_job.h"
#include "core/coordinator/steer/halt.h"
#include "core/coordinator/task_queue.h"
#include "wire/proto.h"
#include "wire/result.h"
#include "wire/stage_id.h"
#include "wire/validate.h"

#include <stdlib.h>

struct uncommitted_task {
    uint64_t write;
    Wire__Task *task;
};

static Wire__Task child_task_of(const Wire__Task *task, const Wire__Result *result)
{
    Wire__Task child_task = WIRE__TASK__INIT;
    child_task.id = task->id;
    child_task.seq = task->seq;
    child_task.attempt = 1;
    child_task.args = task->args;
    child_task.origin = result->node;
    child_task.files = result->files;
    child_task.n_files = result->n_files;
    if (result->out) {
        child_task.input_blob = result->out->blob;
        child_task.input_data = result->out->data;
    }
    if (wire__task__get_packed_size(&child_task) > VALIDATE_MAX_TASK_BYTES) {
        child_task.args.len = child_task.n_files = 0;
        child_task.trouble = proto_borrow("its arguments and list of files are too long");
    }
    return child_task;
}

/* Ids come in any order. One beyond the window is left to the ledger. */
static void place(struct staged_job_stage *stage, const Wire__Task *task, uint64_t write)
{
    struct job *job = stage->job;
    if (task->id <= job->queue.last_loaded && job->coordinator->replicated) {
        const struct uncommitted_task held = {write, proto_copy(task)};
        deque_push_back(&stage->handoff.uncommitted, alloc_bytes(&held, sizeof held));
        job_touch(job);
    } else if (task->id <= job->queue.last_loaded) {
        task_queue_put_back(job, proto_copy(task));
    } else if (job->queue.loading) {
        deque_push_back(&stage->handoff.late, proto_copy(task));
    }
}

void handoff_place_late(struct staged_job_stage *stage)
{
    const struct outbox *outbox = stage->job->coordinator->outbox;
    for (Wire__Task *task;
         !stage->job->queue.loading && (task = deque_pop_front(&stage->handoff.late));) {
        place(stage, task, outbox->writes);
        proto_free(task);
    }
    struct deque *held = &stage->handoff.uncommitted;
    for (struct uncommitted_task *oldest;
         held->count && (oldest = deque_at(held, 0))->write <= outbox->committed;
         free(deque_pop_front(held)))
        task_queue_put_back(stage->job, oldest->task);
}

static void inherit(struct staged_job_stage *child_stage, const Wire__Task *task)
{
    if (task->id > child_stage->job->queue.last_task) {
        job_add(child_stage->job, task);
    } else {
        halt_add_tasks(&child_stage->job->halt, 1);
        place(child_stage, task, child_stage->job->coordinator->outbox->writes + 1);
    }
}

void handoff_write(struct coordinator *coordinator, struct job *job, const Wire__Task *task,
                   const Wire__Piece *piece)
{
    const Wire__Stage *stage = job->spec->stage;
    Wire__Piece whole = *piece;
    if (!stage || result_failed(piece->result)) {
        outbox_write(coordinator->outbox, LEDGER_WRITE(RESULT, result, &whole),
                     job_awaits_client(job) || dependencies_await_commit_of(job, task));
        return;
    }
    uint64_t child_stages[VALIDATE_MAX_STAGES];
    Wire__Task child_task = child_task_of(task, piece->result);
    Wire__Handoff handoff = WIRE__HANDOFF__INIT;
    handoff.child_task = stage->n_child_stages ? &child_task : NULL;
    handoff.child_stages = child_stages;
    handoff.input_spent = stage->feed == WIRE__STAGE__FEED__EACH;
    for (size_t i = 0; i < stage->n_child_stages; i++) {
        child_stages[handoff.n_child_stages++] =
            stage_id_of(job->staged_job->id, stage->child_stages[i]);
        if (job->staged_job->stages[stage->child_stages[i]].job)
            inherit(&job->staged_job->stages[stage->child_stages[i]], &child_task);
    }
    /* Only the child tasks then refer to the output, so it goes when they are done. */
    Wire__Result result = *piece->result;
    if (stage->transient && child_task.input_blob) {
        result.streamed_out_bytes = result.out->size;
        result.out = NULL;
    }
    whole.result = &result;
    whole.handoff = &handoff;
    outbox_write(coordinator->outbox, LEDGER_WRITE(RESULT, result, &whole),
                 coordinator->replicated && handoff.child_task);
    if (handoff.input_spent && task->input_blob)
        retention_spend(&coordinator->retention, coordinator->outbox, task->input_blob->size);
}

static void uncommitted_task_free(void *held)
{
    proto_free(((struct uncommitted_task *)held)->task);
    free(held);
}

void handoff_free(struct handoff *handoff)
{
    deque_free(&handoff->uncommitted, uncommitted_task_free);
    deque_free(&handoff->late, proto_free);
}
