/* A task that succeeds gives each heir of its stage a task with the same id. The ledger gets the
 * result and those tasks in one write, so a restart has nothing to work out. */
#include "core/coordinator/stage/staged_job.h"

#include "core/coordinator/coordinator.h"
#include "wire/proto.h"
#include "wire/result.h"
#include "wire/validate.h"

static Wire__Task sequel_of(const Wire__Task *task, const Wire__Result *result)
{
    Wire__Task sequel = WIRE__TASK__INIT;
    sequel.id = task->id;
    sequel.seq = task->seq;
    sequel.attempt = 1;
    sequel.args = task->args;
    sequel.origin = result->node;
    sequel.files = result->files;
    sequel.n_files = result->n_files;
    if (result->out) {
        sequel.input_blob = result->out->blob;
        sequel.input_data = result->out->data;
    }
    if (wire__task__get_packed_size(&sequel) > VET_MAX_TASK_BYTES) {
        sequel.args.len = sequel.n_files = 0;
        sequel.trouble = proto_borrow("its arguments and list of files are too long");
    }
    return sequel;
}

/* Ids come in any order. One beyond the window is left to the ledger. */
static void place(struct flow_stage *stage, const Wire__Task *task)
{
    struct job *job = stage->job;
    if (task->id <= job->last_loaded)
        job_put_back(job, proto_copy(task));
    else if (job->loading)
        deque_push_back(&stage->late, proto_copy(task));
}

void flow_place_late(struct flow_stage *stage)
{
    for (Wire__Task *task; !stage->job->loading && (task = deque_pop_front(&stage->late));) {
        place(stage, task);
        proto_free(task);
    }
}

static void inherit(struct flow_stage *heir, const Wire__Task *task)
{
    if (task->id > heir->job->last_task) {
        job_add(heir->job, task);
    } else {
        heir->job->halt.tasks++;
        place(heir, task);
    }
}

void flow_record(struct batch *batch, struct job *job, const Wire__Task *task,
                 const Wire__Piece *piece)
{
    const Wire__Stage *stage = job->spec->stage;
    Wire__Piece whole = *piece;
    if (!stage || result_failed(piece->result)) {
        outbox_write(batch->outbox, LEDGER_WRITE(RESULT, result, &whole), false);
        return;
    }
    uint64_t heirs[VET_MAX_STAGES];
    Wire__Task sequel = sequel_of(task, piece->result);
    Wire__Handoff handoff = WIRE__HANDOFF__INIT;
    handoff.sequel = stage->n_heirs ? &sequel : NULL;
    handoff.heirs = heirs;
    handoff.input_spent = stage->feed == WIRE__STAGE__FEED__EACH;
    if (handoff.input_spent && task->input_blob)
        batch->spent_bytes += task->input_blob->size;
    for (size_t i = 0; i < stage->n_heirs; i++) {
        heirs[handoff.n_heirs++] = job->flow->id + stage->heirs[i];
        if (job->flow->stages[stage->heirs[i]].job)
            inherit(&job->flow->stages[stage->heirs[i]], &sequel);
    }
    /* Only the sequels then refer to the output, so it goes when they are done. */
    Wire__Result result = *piece->result;
    if (stage->transient && sequel.input_blob) {
        result.streamed_out_bytes = result.out->size;
        result.out = NULL;
    }
    whole.result = &result;
    whole.handoff = &handoff;
    outbox_write(batch->outbox, LEDGER_WRITE(RESULT, result, &whole), false);
}
