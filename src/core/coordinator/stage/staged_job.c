#include "core/coordinator/stage/staged_job.h"

#include "core/coordinator/coordinator.h"
#include "core/coordinator/explain.h"
#include "core/inspect_stages.h"
#include "wire/ending.h"
#include "wire/proto.h"

#include <inttypes.h>
#include <stdlib.h>

uint64_t flow_job_id(const struct job *job)
{
    return job->id - (job->spec->stage ? job->spec->stage->index : 0);
}

char *flow_job_title(const struct job *job)
{
    const Wire__Stage *stage = job->spec->stage;
    return alloc_format("job %" PRIu64 "%s%s", flow_job_id(job), stage ? ", stage " : "",
                        stage ? stage->name : "");
}

bool flow_is_derived(const struct job *job)
{
    return job->spec->stage && job->spec->stage->feed != WIRE__STAGE__FEED__ITEMS;
}

void flow_join(struct batch *batch, struct job *job)
{
    const Wire__Stage *stage = job->spec->stage;
    if (!stage)
        return;
    struct flow *flow = map_get(&batch->flows, flow_job_id(job));
    if (!flow) {
        flow = alloc_zeroed(1, sizeof *flow + stage->count * sizeof *flow->stages);
        *flow = (struct flow){.batch = batch, .id = flow_job_id(job), .count = stage->count};
        map_put(&batch->flows, flow->id, flow);
    }
    flow->stages[stage->index].job = job;
    job->flow = flow;
}

void flow_offered(struct job *job)
{
    if (job->flow)
        job->flow->stages[job->spec->stage->index].writes = job->flow->batch->outbox->writes;
}

/* A stage that the job comes after, and whose end is not durable; else NULL. */
static const struct flow_stage *find_barrier(const struct job *job)
{
    for (size_t i = 0; job->flow && i < job->spec->stage->n_after; i++) {
        const struct flow_stage *before = &job->flow->stages[job->spec->stage->after[i]];
        if (before->job || before->writes > job->flow->batch->outbox->committed)
            return before;
    }
    return NULL;
}

bool flow_is_barred(const struct job *job)
{
    return find_barrier(job);
}

static bool is_going(const struct job *job)
{
    return job && job->cause == WIRE__ENDED__CAUSE__COMPLETE;
}

/* A halt on failure stops every stage. A halt on success ends a parent that fed nothing else. */
static void spread_halt(struct batch *batch, const struct job *job)
{
    const struct flow *flow = job->flow;
    const Wire__Stage *stage = job->spec->stage;
    if (!ending_is_halt(job->cause))
        return;
    if (job_exit_status(job) != 0) {
        for (size_t i = 0; i < flow->count; i++)
            if (is_going(flow->stages[i].job))
                batch_stop(batch, flow->stages[i].job,
                           job_cause_kills(job->cause) ? WIRE__ENDED__CAUSE__CANCELLED
                                                       : WIRE__ENDED__CAUSE__STOPPED);
        return;
    }
    struct job *parent =
        stage->feed == WIRE__STAGE__FEED__EACH ? flow->stages[stage->parent].job : NULL;
    if (is_going(parent) && parent->spec->stage->transient && parent->spec->stage->n_heirs == 1) {
        parent->halt.reached = true;
        batch_stop(batch, parent, job->cause);
    }
}

/* The heirs of a stage with failures finish what they have, but are incomplete too. */
static bool is_or_descends_from(const struct flow *flow, uint32_t index, uint32_t ancestor)
{
    for (size_t steps = 0; index != ancestor; steps++) {
        const struct job *job = flow->stages[index].job;
        if (steps == flow->count || !is_going(job) ||
            job->spec->stage->feed != WIRE__STAGE__FEED__EACH)
            return false;
        index = job->spec->stage->parent;
    }
    return true;
}

static bool depends_on(const struct job *other, const struct job *job)
{
    const Wire__Stage *stage = other->spec->stage;
    const uint32_t index = job->spec->stage->index;
    for (size_t i = 0; i < stage->n_after; i++)
        if (is_or_descends_from(job->flow, stage->after[i], index))
            return true;
    return !is_going(job) && stage->feed == WIRE__STAGE__FEED__EACH && stage->parent == index;
}

void flow_stop_dependents(struct batch *batch, const struct job *job)
{
    if (!job->flow)
        return;
    spread_halt(batch, job);
    if (job_exit_status(job) == 0 && (is_going(job) || ending_is_halt(job->cause)))
        return;
    for (size_t i = 0; i < job->flow->count; i++) {
        struct job *other = job->flow->stages[i].job;
        if (other != job && is_going(other) && depends_on(other, job))
            batch_stop(batch, other, WIRE__ENDED__CAUSE__STOPPED);
    }
}

void flow_leave(struct batch *batch, const struct job *job)
{
    struct flow *flow = job->flow;
    if (!flow)
        return;
    struct flow_stage *stage = &flow->stages[job->spec->stage->index];
    stage->job = NULL;
    stage->writes = batch->outbox->writes;
    for (size_t i = 0; i < flow->count; i++)
        if (flow->stages[i].job)
            return;
    flow_free(map_take(&batch->flows, flow->id));
}

static void advance_heir(struct batch *batch, struct flow_stage *stage)
{
    struct job *job = stage->job;
    flow_place_late(stage);
    stage->waiting_bytes = 0;
    for (size_t i = 0; i < job->window.count; i++) {
        const Wire__Task *task = deque_at(&job->window, i);
        stage->waiting_bytes += task->input_blob ? task->input_blob->size : task->input_data.len;
        for (size_t k = 0; k < task->n_files; k++)
            stage->waiting_bytes += task->files[k]->blob ? task->files[k]->blob->size : 0;
    }
    if (job->sealed || stage->late.count || job->flow->stages[job->spec->stage->parent].job)
        return;
    Wire__Offer seal = WIRE__OFFER__INIT;
    seal.job = job->id;
    seal.seal = job->sealed = true;
    seal.total = job->total = job->last_task;
    outbox_write(batch->outbox, LEDGER_WRITE(OFFER, offer, &seal), false);
}

void flow_advance(struct batch *batch)
{
    uint64_t slots = 0;
    for (size_t i = 0; batch->flows.count && i < batch->members.count; i++) {
        const struct member *member = deque_at(&batch->members, i);
        slots += member_takes_work(member) ? member->hello->slots : 0;
    }
    size_t cursor = 0;
    for (struct flow *flow; (flow = map_next(&batch->flows, &cursor));) {
        flow->slots = slots;
        flow->arriving = false;
        for (struct flow_stage *stage = flow->stages; stage < flow->stages + flow->count; stage++) {
            if (!stage->job)
                continue;
            flow->arriving =
                flow->arriving || (!stage->job->sealed && !flow_is_derived(stage->job));
            spread_halt(batch, stage->job);
            if (stage->job->spec->stage->feed == WIRE__STAGE__FEED__EACH)
                advance_heir(batch, stage);
        }
    }
}

bool flow_find_hunger(const struct batch *batch, uint64_t id, struct inspect_hunger *hunger)
{
    for (size_t i = 0; batch->flows.count && i < batch->jobs.count; i++) {
        const struct job *job = deque_at(&batch->jobs, i);
        const Wire__Stage *stage = job->spec->stage;
        if (!stage || stage->feed != WIRE__STAGE__FEED__LINES || (id && job->id != id) ||
            job->sealed || !is_going(job) || flow_is_barred(job))
            continue;
        const bool stored = job->flow->stages[stage->index].writes <= batch->outbox->committed;
        *hunger = (struct inspect_hunger){job->id, job->spec, job->last_task, stored};
        return true;
    }
    return false;
}

static bool explain_stage(const struct batch *batch, const struct job *job, struct words *reasons)
{
    const struct flow_stage *barrier = find_barrier(job);
    const struct job *laggard = flow_laggard(job);
    const Wire__Stage *stage = job->spec->stage;
    const struct job *parent =
        stage->feed == WIRE__STAGE__FEED__EACH ? job->flow->stages[stage->parent].job : NULL;
    if (job->flow->arriving)
        words_add(reasons, "the job's submitter has not sent the items of every stage");
    else if (barrier && barrier->job)
        words_adopt(reasons,
                    alloc_format("it starts when %s is complete", barrier->job->spec->stage->name));
    else if (laggard && !job->paused && job_has_waiting(job))
        words_adopt(reasons, alloc_format("it waits for %s to use up its output",
                                          laggard->spec->stage->name));
    else if (parent && (!job_has_waiting(job) || job->spec->needs_total))
        words_adopt(reasons, alloc_format("it waits for tasks of %s", parent->spec->stage->name));
    else
        return explain_job(batch, job->id, reasons);
    return false;
}

bool flow_explain(const struct batch *batch, uint64_t id, struct words *reasons)
{
    const struct flow *flow = map_get(&batch->flows, id);
    if (!flow)
        return explain_job(batch, id, reasons);
    bool hopeless = false;
    for (size_t i = 0; !hopeless && i < flow->count; i++) {
        const struct job *job = flow->stages[i].job;
        struct words own = {0};
        hopeless = job && explain_stage(batch, job, &own);
        if (hopeless) /* the others' reasons no longer matter */
            words_free(reasons);
        for (size_t k = 0; job && k < own.count; k++)
            words_adopt(reasons,
                        alloc_format("stage %s: %s", job->spec->stage->name, own.items[k]));
        words_free(&own);
    }
    return hopeless;
}

void flow_free(void *pointer)
{
    struct flow *flow = pointer;
    for (size_t i = 0; i < flow->count; i++)
        deque_free(&flow->stages[i].late, proto_free);
    free(flow);
}
