#include "core/coordinator/job_worker.h"

#include "core/coordinator/coordinator.h"
#include "core/coordinator/held_result.h"
#include "core/coordinator/member.h"
#include "core/coordinator/probation.h"
#include "core/coordinator/recall.h"
#include "core/coordinator/schedule/placement.h"
#include "core/coordinator/stage/staged_job.h"
#include "core/overlay/overlay.h"

#include <assert.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum {
    MAX_STRIKES = 2,
    /* An agreeing vote takes 1 off, so three dissents count unless they are rare. */
    DISSENT_COST = 10,
    MAX_DISSENT = 25,
};

struct job_worker *job_worker_of(struct job *job, struct member *member)
{
    struct job_worker *job_worker = map_get(&job->job_workers, member->node);
    if (!job_worker) {
        job_worker = alloc_zeroed(1, sizeof *job_worker);
        job_worker->job = job;
        job_worker->member = member;
        TAILQ_INSERT_TAIL(&member->job_workers, job_worker, of_member);
        map_put(&job->job_workers, member->node, job_worker);
    }
    return job_worker;
}

void job_worker_forget(struct job_worker *job_worker)
{
    struct job *job = job_worker->job;
    assert(!job_worker->borrowed);
    map_take(&job->job_workers, job_worker->member->node);
    probation_end(job->coordinator, job, job_worker);
    job_touch(job);
    job_worker_free(job_worker);
}

void job_worker_count_loan(struct job_worker *job_worker, int sign)
{
    assert(sign > 0 || job_worker->borrowed > 0);
    job_worker->borrowed += (size_t)sign;
    job_worker->running = MIN(job_worker->borrowed, job_worker->member->hello->slots);
}

void job_worker_send_loan(struct coordinator *coordinator, const struct job *job,
                          struct job_worker *job_worker, Wire__Loan *loan)
{
    loan->job = job->id;
    loan->total = job->total;
    loan->spec = job_worker->has_spec ? NULL : job->spec;
    loan->digest = loan->spec ? job->digest : 0;
    job_worker->has_spec = true;
    outbox_send(coordinator->outbox, job_worker->member->node, MESSAGE(LOAN, loan, loan));
}

void job_worker_recall_surplus(struct coordinator *coordinator, const struct job *job,
                               struct job_worker *job_worker)
{
    job_worker->steal_peers_version = 0;
    recall_from(coordinator, job_worker->member, job->id, false, false);
}

void job_worker_set_steal_peers_version(struct job_worker *job_worker, uint64_t version)
{
    job_worker->steal_peers_version = version;
}

void job_worker_relinked(struct job_worker *job_worker)
{
    job_worker->has_spec = false;
    job_worker->steal_peers_version = 0;
}

const struct member *job_worker_first_quarantined(const struct coordinator *coordinator,
                                                  const struct job *job, const char *why)
{
    for (size_t i = 0; i < coordinator->members.list.count; i++) {
        const struct member *member = deque_at(&coordinator->members.list, i);
        const struct job_worker *job_worker = map_get(&job->job_workers, member->node);
        if (job_worker && job_worker->quarantine && member_takes_work(member) &&
            strcmp(job_worker->quarantine, why) == 0)
            return member;
    }
    return NULL;
}

/* It shows until after the probe. */
static void show_quarantine(const struct job_worker *job_worker)
{
    char *title = staged_job_title(job_worker->job);
    member_show_quarantine(job_worker->member,
                           alloc_format("%s: %s", title, job_worker->quarantine),
                           job_worker->probe_ms + job_worker->quarantine_ms);
    free(title);
}

/* Another job may still shut the worker out. */
static void hide_quarantine(const struct job_worker *job_worker)
{
    member_show_quarantine(job_worker->member, NULL, 0);
    const struct job_worker *other;
    TAILQ_FOREACH (other, &job_worker->member->job_workers, of_member)
        if (other != job_worker && other->quarantine)
            show_quarantine(other);
}

static void quarantine(struct coordinator *coordinator, const struct job *job,
                       struct job_worker *job_worker, const char *why)
{
    struct member *member = job_worker->member;
    const uint64_t now_ms = coordinator->outbox->now_ms;
    if (job_worker->quarantine && now_ms < job_worker->probe_ms)
        return;
    const struct member *alike = job_worker_first_quarantined(coordinator, job, why);
    char *title = staged_job_title(job);
    if (!job_worker->quarantine && alike)
        outbox_warn(coordinator->outbox, "%s is quarantined from %s: the same as %s",
                    member->hello->name, title, alike->hello->name);
    else if (!job_worker->quarantine && coordinator->members.list.count > 1)
        outbox_warn(coordinator->outbox, "%s is quarantined from %s: %s", member->hello->name,
                    title, why);
    job_worker->quarantine_ms =
        job_worker->quarantine ? MIN(job_worker->quarantine_ms * 2, JOB_WORKER_MAX_QUARANTINE_MS)
                               : JOB_WORKER_FIRST_QUARANTINE_MS;
    char *reason = alloc_string(why);
    free(job_worker->quarantine);
    job_worker->quarantine = reason;
    job_worker->probe_ms = now_ms + job_worker->quarantine_ms;
    show_quarantine(job_worker);
    free(title);
    job_worker->has_spec = false; /* which makes the worker prepare afresh */
}

void job_worker_release(struct job_worker *job_worker)
{
    free(job_worker->quarantine);
    job_worker->quarantine = NULL;
    hide_quarantine(job_worker);
    job_worker->broken = false;
    job_worker->strikes = 0;
}

void job_worker_quarantine(struct coordinator *coordinator, const struct job *job,
                           struct job_worker *job_worker, const char *why, bool broken)
{
    job_worker->broken = broken;
    quarantine(coordinator, job, job_worker, why);
}

void job_worker_extend_quarantine(struct coordinator *coordinator, const struct job *job,
                                  struct job_worker *job_worker)
{
    if (job_worker->quarantine)
        quarantine(coordinator, job, job_worker, job_worker->quarantine);
}

void job_worker_note_failure(struct job_worker *job_worker)
{
    job_worker->failures++;
}

void job_worker_note_believed(struct job_worker *job_worker, uint32_t successes)
{
    job_worker->successes += successes;
    if (successes || job_worker->quarantine)
        job_worker_release(job_worker);
}

void job_worker_add_doubt(struct coordinator *coordinator, const struct job *job,
                          struct job_worker *job_worker, bool is_new, bool lacks_program)
{
    job_worker->doubts += is_new;
    if (lacks_program && !job_worker->successes)
        job_worker->strikes = MAX_STRIKES - 1;
    job_worker_extend_quarantine(coordinator, job, job_worker);
}

void job_worker_resolve_doubt(struct coordinator *coordinator, const struct job *job,
                              struct job_worker *job_worker, uint64_t seq,
                              const struct job_worker *witness)
{
    job_worker->doubts -= job_worker->doubts > 0;
    if (!witness || witness == job_worker || ++job_worker->strikes < MAX_STRIKES)
        return;
    char *why = alloc_format("task %" PRIu64 " failed here and succeeded on %s", seq,
                             witness->member->hello->name);
    quarantine(coordinator, job, job_worker, why);
    free(why);
}

void job_worker_note_agreement(struct job_worker *job_worker, bool succeeded)
{
    job_worker->dissent -= job_worker->dissent > 0;
    job_worker->successes += succeeded;
    if (job_worker->quarantine)
        job_worker_release(job_worker);
}

void job_worker_note_dissent(struct coordinator *coordinator, const struct job *job,
                             struct job_worker *job_worker, uint64_t seq)
{
    job_worker->dissent = MIN(job_worker->dissent + DISSENT_COST, MAX_DISSENT + DISSENT_COST);
    if (job_worker->dissent < MAX_DISSENT)
        return;
    char *why = alloc_format("its answers keep differing from those of other nodes, "
                             "as on task %" PRIu64,
                             seq);
    quarantine(coordinator, job, job_worker, why);
    free(why);
}

bool job_worker_is_doubted(const struct job_worker *job_worker)
{
    return job_worker->held.results.count >= JOB_WORKER_MAX_HELD ||
           (!job_worker->quarantine &&
            job_worker->doubts >=
                (job_worker->successes ? JOB_WORKER_MAX_PROVEN_DOUBTS : JOB_WORKER_MAX_DOUBTS));
}

bool job_worker_has_failed(const Wire__Task *task, const struct member *member)
{
    for (size_t i = 0; i < task->n_failed_on; i++)
        if (task->failed_on[i] == member->node)
            return true;
    return false;
}

bool job_worker_has_alternative(const struct coordinator *coordinator, const struct job *job,
                                const Wire__Task *task, const struct member *except)
{
    for (size_t i = 0; i < coordinator->members.list.count; i++) {
        const struct member *member = deque_at(&coordinator->members.list, i);
        const struct job_worker *job_worker = map_get(&job->job_workers, member->node);
        if (member != except && member->state != MEMBER_LOST && !member->draining &&
            !(task && member->hello->owner_busy[0]) && !(job_worker && job_worker->quarantine) &&
            !(task && job_worker_has_failed(task, member)) &&
            placement_fit_task(member, (struct needs){job->spec, task ? task->spec : NULL}))
            return true;
    }
    return false;
}

bool job_worker_is_hopeless(const struct coordinator *coordinator, const struct job *job)
{
    size_t cursor = 0;
    for (const struct job_worker *job_worker; (job_worker = map_next(&job->job_workers, &cursor));)
        if (job_worker->broken && job_worker->member->state != MEMBER_LOST)
            return !job_worker_has_alternative(coordinator, job, NULL, NULL);
    return false;
}

void job_worker_free(void *pointer)
{
    struct job_worker *job_worker = pointer;
    if (job_worker->quarantine && job_worker->job->cause == WIRE__ENDED__CAUSE__CANCELLED)
        hide_quarantine(job_worker);
    TAILQ_REMOVE(&job_worker->member->job_workers, job_worker, of_member);
    deque_free(&job_worker->unsent.tasks, NULL);
    deque_free(&job_worker->held.results, held_result_free);
    free(job_worker->quarantine);
    free(job_worker);
}

static bool is_lent(const struct job_worker *job_worker)
{
    return job_worker && (job_worker->has_spec || job_worker->borrowed);
}

bool job_worker_any_behind(const struct job *job, const struct overlay *overlay, uint64_t node)
{
    if (is_lent(map_get(&job->job_workers, node)))
        return true;
    size_t cursor = 0;
    for (const struct job_worker *other; (other = map_next(&job->job_workers, &cursor));) {
        const struct route *route =
            is_lent(other) ? map_get(&overlay->routes, other->member->node) : NULL;
        /* Bounded, since routes may form a loop while they change. */
        for (size_t steps = overlay->routes.count; route && steps; steps--) {
            if (route->place.parent == node)
                return true;
            route = map_get(&overlay->routes, route->place.parent);
        }
    }
    return false;
}
