#include "core/coordinator/stage/staged_job.h"

#include "core/coordinator/coordinator.h"
#include "core/coordinator/explain.h"
#include "core/coordinator/job.h"
#include "core/coordinator/member.h"
#include "core/coordinator/stage/handoff.h"
#include "core/coordinator/stage/stage_order.h"
#include "core/coordinator/steer/halt.h"
#include "core/coordinator/task_queue.h"
#include "wire/ending.h"
#include "wire/stage_id.h"

#include <inttypes.h>
#include <stdlib.h>

uint64_t staged_job_id(const struct job *job)
{
    return stage_id_number(job->id);
}

char *staged_job_title(const struct job *job)
{
    const Wire__Stage *stage = job->spec->stage;
    return alloc_format("job %" PRIu64 "%s%s", staged_job_id(job), stage ? ", stage " : "",
                        stage ? stage->name : "");
}

bool staged_job_is_derived(const struct job *job)
{
    return job->spec->stage && job->spec->stage->feed != WIRE__STAGE__FEED__ITEMS;
}

bool staged_job_is_child(const struct job *job)
{
    return job->staged_job && job->spec->stage->feed == WIRE__STAGE__FEED__EACH;
}

void staged_job_join(struct coordinator *coordinator, struct job *job)
{
    const Wire__Stage *stage = job->spec->stage;
    if (!stage)
        return;
    struct staged_job *staged_job = map_get(&coordinator->staged_jobs, staged_job_id(job));
    if (!staged_job) {
        staged_job =
            alloc_zeroed(1, sizeof *staged_job + stage->count * sizeof *staged_job->stages);
        *staged_job = (struct staged_job){
            .coordinator = coordinator, .id = staged_job_id(job), .count = stage->count};
        map_put(&coordinator->staged_jobs, staged_job->id, staged_job);
    }
    staged_job->stages[stage->index].job = job;
    job_set_staged_job(job, staged_job);
}

void staged_job_offered(struct job *job)
{
    if (job->staged_job)
        job->staged_job->stages[job->spec->stage->index].writes =
            job->staged_job->coordinator->outbox->writes;
}

/* A stage that the job comes after, and whose end is not durable; else NULL. */
static const struct staged_job_stage *find_barrier(const struct job *job)
{
    for (size_t i = 0; job->staged_job && i < job->spec->stage->n_after; i++) {
        const struct staged_job_stage *before =
            &job->staged_job->stages[job->spec->stage->after[i]];
        if (before->job || before->writes > job->staged_job->coordinator->outbox->committed)
            return before;
    }
    return NULL;
}

bool staged_job_is_barred(const struct job *job)
{
    return find_barrier(job);
}

static bool is_going(const struct job *job)
{
    return job && job->cause == WIRE__ENDED__CAUSE__COMPLETE;
}

/* A halt on failure stops every stage. A halt on success ends a parent that fed nothing else. */
static void spread_halt(struct coordinator *coordinator, const struct job *job)
{
    const struct staged_job *staged_job = job->staged_job;
    const Wire__Stage *stage = job->spec->stage;
    if (!ending_is_halt(job->cause))
        return;
    if (job_exit_status(job) != 0) {
        for (size_t i = 0; i < staged_job->count; i++)
            if (is_going(staged_job->stages[i].job))
                job_stop(coordinator, staged_job->stages[i].job,
                         job_cause_kills(job->cause) ? WIRE__ENDED__CAUSE__CANCELLED
                                                     : WIRE__ENDED__CAUSE__STOPPED);
        return;
    }
    struct job *parent =
        stage->feed == WIRE__STAGE__FEED__EACH ? staged_job->stages[stage->parent].job : NULL;
    if (is_going(parent) && parent->spec->stage->transient &&
        parent->spec->stage->n_child_stages == 1) {
        halt_force(&parent->halt);
        job_stop(coordinator, parent, job->cause);
    }
}

/* The child stages of a stage with failures finish what they have, but are incomplete too. */
static bool is_or_descends_from(const struct staged_job *staged_job, uint32_t index,
                                uint32_t ancestor)
{
    for (size_t steps = 0; index != ancestor; steps++) {
        const struct job *job = staged_job->stages[index].job;
        if (steps == staged_job->count || !is_going(job) ||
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
        if (is_or_descends_from(job->staged_job, stage->after[i], index))
            return true;
    return !is_going(job) && stage->feed == WIRE__STAGE__FEED__EACH && stage->parent == index;
}

void staged_job_stop_dependents(struct coordinator *coordinator, const struct job *job)
{
    if (!job->staged_job)
        return;
    spread_halt(coordinator, job);
    if (job_exit_status(job) == 0 && (is_going(job) || ending_is_halt(job->cause)))
        return;
    for (size_t i = 0; i < job->staged_job->count; i++) {
        struct job *other = job->staged_job->stages[i].job;
        if (other != job && is_going(other) && depends_on(other, job))
            job_stop(coordinator, other, WIRE__ENDED__CAUSE__STOPPED);
    }
}

void staged_job_leave(struct coordinator *coordinator, const struct job *job)
{
    struct staged_job *staged_job = job->staged_job;
    if (!staged_job)
        return;
    struct staged_job_stage *stage = &staged_job->stages[job->spec->stage->index];
    stage->job = NULL;
    handoff_free(&stage->handoff);
    stage->writes = coordinator->outbox->writes;
    for (size_t i = 0; i < staged_job->count; i++) {
        if (staged_job->stages[i].job) {
            job_touch(staged_job->stages[i].job);
            return;
        }
    }
    staged_job_free(map_take(&coordinator->staged_jobs, staged_job->id));
}

static void advance_child_stage(struct coordinator *coordinator, struct staged_job_stage *stage)
{
    struct job *job = stage->job;
    handoff_place_late(stage);
    stage->waiting_bytes = 0;
    for (size_t i = 0; i < job->queue.plain.tasks.count; i++) {
        const Wire__Task *task = deque_at(&job->queue.plain.tasks, i);
        stage->waiting_bytes += task->input_blob ? task->input_blob->size : task->input_data.len;
        for (size_t k = 0; k < task->n_files; k++)
            stage->waiting_bytes += task->files[k]->blob ? task->files[k]->blob->size : 0;
    }
    if (job->sealed || stage->handoff.late.count || stage->handoff.uncommitted.count ||
        job->staged_job->stages[job->spec->stage->parent].job)
        return;
    job_seal(job, coordinator->outbox);
}

void staged_job_advance(struct coordinator *coordinator, struct job *job)
{
    struct staged_job *staged_job = job->staged_job;
    if (!staged_job)
        return;
    staged_job->arriving = false;
    for (size_t i = 0; i < staged_job->count; i++) {
        const struct job *stage = staged_job->stages[i].job;
        staged_job->arriving |= stage && !stage->sealed && !staged_job_is_derived(stage);
    }
    spread_halt(coordinator, job);
    if (job->spec->stage->feed == WIRE__STAGE__FEED__EACH)
        advance_child_stage(coordinator, &staged_job->stages[job->spec->stage->index]);
}

bool staged_job_is_waiting(const struct job *job)
{
    for (size_t i = 0; job->staged_job && i < job->staged_job->count; i++)
        if (job->staged_job->stages[i].writes > job->coordinator->outbox->committed ||
            job->staged_job->stages[i].handoff.uncommitted.count)
            return true;
    /* How much of a backlog holds the parent back depends on the pool's slots. */
    const bool has_backlog = staged_job_is_child(job) && (task_queue_has_tasks(&job->queue) ||
                                                          !task_queue_is_loaded(&job->queue));
    const bool feeds =
        job->staged_job && job->spec->stage->n_child_stages && job->loans.by_lease.count;
    return has_backlog || feeds || barrier_needs_tasks(job);
}

static bool explain_stage(const struct coordinator *coordinator, const struct job *job,
                          unsigned kinds, struct words *reasons)
{
    const struct staged_job_stage *barrier = find_barrier(job);
    const struct job *lagging = stage_order_lagging_child(job);
    const Wire__Stage *stage = job->spec->stage;
    const struct job *parent =
        stage->feed == WIRE__STAGE__FEED__EACH ? job->staged_job->stages[stage->parent].job : NULL;
    char *why;
    if (job->staged_job->arriving)
        why = alloc_string("the job's submitter has not sent the items of every stage");
    else if (barrier && barrier->job)
        why = alloc_format("it starts when %s is complete", barrier->job->spec->stage->name);
    else if (lagging && !job->paused && task_queue_has_tasks(&job->queue))
        why = alloc_format("it waits for %s to use up its output", lagging->spec->stage->name);
    else if (parent && (!task_queue_has_tasks(&job->queue) || job->spec->needs_total))
        why = alloc_format("it waits for tasks of %s", parent->spec->stage->name);
    else
        return explain_job(coordinator, job->id, kinds, reasons);
    if (kinds & INSPECT_WHY_OTHER)
        words_add(reasons, why);
    free(why);
    return false;
}

bool staged_job_explain(const struct coordinator *coordinator, uint64_t id, unsigned kinds,
                        struct words *reasons)
{
    const struct staged_job *staged_job = map_get(&coordinator->staged_jobs, id);
    if (!staged_job)
        return explain_job(coordinator, id, kinds, reasons);
    bool hopeless = false;
    for (size_t i = 0; !hopeless && i < staged_job->count; i++) {
        const struct job *job = staged_job->stages[i].job;
        struct words own = {0};
        hopeless = job && explain_stage(coordinator, job, kinds, &own);
        if (hopeless) /* the others' reasons no longer matter */
            words_free(reasons);
        for (size_t k = 0; job && k < own.count; k++)
            words_adopt(reasons,
                        alloc_format("stage %s: %s", job->spec->stage->name, own.items[k]));
        words_free(&own);
    }
    return hopeless;
}

void staged_job_free(void *pointer)
{
    struct staged_job *staged_job = pointer;
    for (size_t i = 0; i < staged_job->count; i++)
        handoff_free(&staged_job->stages[i].handoff);
    free(staged_job);
}
