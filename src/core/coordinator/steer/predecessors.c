#include "core/coordinator/steer/predecessors.h"

#include "core/coordinator/coordinator.h"
#include "core/coordinator/job.h"
#include "wire/proto.h"
#include "wire/stage_id.h"

#include <inttypes.h>
#include <stdlib.h>

static size_t count_all(const Wire__Job *spec)
{
    return spec->n_after + spec->n_after_any;
}

static uint64_t predecessor_at(const Wire__Job *spec, size_t index)
{
    return index < spec->n_after ? spec->after[index] : spec->after_any[index - spec->n_after];
}

static bool is_among(const uint64_t *numbers, size_t count, uint64_t number)
{
    for (size_t i = 0; i < count; i++)
        if (numbers[i] == number)
            return true;
    return false;
}

static bool is_met(const struct job *job, uint64_t number)
{
    return is_among(job->predecessors.met, job->predecessors.met_count, number);
}

static void count_unmet(struct job *job)
{
    job->predecessors.unmet = 0;
    for (size_t i = 0; i < count_all(job->spec); i++)
        job->predecessors.unmet += !is_met(job, predecessor_at(job->spec, i));
}

void predecessors_init(struct job *job, const Wire__Steering *record)
{
    if (record && record->n_met) {
        job->predecessors.met =
            (uint64_t *)(void *)alloc_bytes(record->met, record->n_met * sizeof *record->met);
        job->predecessors.met_count = record->n_met;
    }
    count_unmet(job);
}

bool predecessors_are_earlier(const Wire__Job *spec, uint64_t number)
{
    for (size_t i = 0; i < count_all(spec); i++)
        if (!predecessor_at(spec, i) || predecessor_at(spec, i) >= number)
            return false;
    return true;
}

uint64_t predecessors_first_unmet(const struct job *job)
{
    for (size_t i = 0; i < count_all(job->spec); i++)
        if (!is_met(job, predecessor_at(job->spec, i)))
            return predecessor_at(job->spec, i);
    return 0;
}

/* The map of a job's followers is a set of ids, since a follower may end first. */
static void follow(struct job *job, uint64_t number)
{
    struct map *all = &job->coordinator->followers, *followers = map_get(all, number);
    if (!followers)
        map_put(all, number, followers = alloc_zeroed(1, sizeof *followers));
    if (!map_get(followers, job->id))
        map_put(followers, job->id, alloc_bytes(&job->id, sizeof job->id));
}

void predecessors_advance(struct job *job)
{
    struct coordinator *coordinator = job->coordinator;
    struct predecessors *predecessors = &job->predecessors;
    if (!predecessors->unmet || predecessors->asking || job->cause != WIRE__ENDED__CAUSE__COMPLETE)
        return;
    if (predecessors->trouble && (job->sealed || job->spec->open || job->trouble))
        job_fail(coordinator, job, predecessors->trouble);
    for (size_t i = 0; !predecessors->trouble && !predecessors->asking && i < count_all(job->spec);
         i++) {
        Wire__Ending ending = WIRE__ENDING__INIT;
        ending.job = job->id;
        ending.predecessor = predecessor_at(job->spec, i);
        if (is_met(job, ending.predecessor))
            continue;
        predecessors->asking = !map_get(&coordinator->jobs, ending.predecessor) &&
                               !map_get(&coordinator->staged_jobs, ending.predecessor);
        if (predecessors->asking)
            outbox_write(coordinator->outbox, LEDGER_WRITE(ENDING, ending, &ending), true);
        else
            follow(job, ending.predecessor);
    }
}

void predecessors_hear(struct job *job, const Wire__Ending *ending)
{
    struct predecessors *predecessors = &job->predecessors;
    predecessors->asking = false;
    job_touch(job);
    if (ending->state == WIRE__ENDING__STATE__UNFINISHED)
        return;
    if (ending->state != WIRE__ENDING__STATE__SUCCEEDED &&
        is_among(job->spec->after, job->spec->n_after, ending->predecessor)) {
        predecessors->trouble =
            alloc_format("it comes after job %" PRIu64 ", which %s", ending->predecessor,
                         ending->state == WIRE__ENDING__STATE__REMOVED ? "has been removed"
                                                                       : "has not succeeded");
        return;
    }
    predecessors->met =
        alloc_resize(predecessors->met, predecessors->met_count + 1, sizeof *predecessors->met);
    predecessors->met[predecessors->met_count++] = ending->predecessor;
    count_unmet(job);
    job_mark(job, job->coordinator->outbox, false);
}

void predecessors_wake_followers(struct coordinator *coordinator, const struct job *job)
{
    struct map *followers = map_take(&coordinator->followers, stage_id_number(job->id));
    if (!followers)
        return;
    size_t cursor = 0;
    for (const uint64_t *id; (id = map_next(followers, &cursor));)
        if (coordinator_job(coordinator, *id))
            predecessors_advance(coordinator_job(coordinator, *id));
    predecessors_free_followers(followers);
}

void predecessors_free(struct predecessors *predecessors)
{
    free(predecessors->met);
    free(predecessors->trouble);
}

void predecessors_free_followers(void *pointer)
{
    map_free(pointer, free);
    free(pointer);
}
