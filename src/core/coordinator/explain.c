#include "core/coordinator/explain.h"

#include "base/text.h"
#include "core/coordinator/coordinator.h"
#include "core/coordinator/job.h"
#include "core/coordinator/job_worker.h"
#include "core/coordinator/loan.h"
#include "core/coordinator/member.h"
#include "core/coordinator/schedule/gang_result.h"
#include "core/coordinator/schedule/placement.h"
#include "core/coordinator/stage/staged_job.h"
#include "core/coordinator/task_queue.h"
#include "core/coordinator/unstored.h"
#include "core/coordinator/vote/vote_count.h"
#include "wire/ability.h"
#include "wire/amount.h"
#include "wire/quorum.h"

#include <assert.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <sys/param.h>

struct explanation {
    unsigned kinds; /* that are wanted */
    struct words *sentences;
    size_t count; /* of reasons, wanted or not */
};

/* Takes ownership of the sentence. */
static void add(struct explanation *reasons, enum inspect_why_kind kind, char *sentence)
{
    reasons->count++;
    if (reasons->kinds & kind)
        words_adopt(reasons->sentences, sentence);
    else
        free(sentence);
}

#define say(reasons, kind, ...) add(reasons, kind, alloc_format(__VA_ARGS__))

bool explain_member(const struct coordinator *coordinator, size_t index,
                    struct inspect_member *view)
{
    if (index >= coordinator->members.list.count)
        return false;
    const struct member *member = deque_at(&coordinator->members.list, index);
    const bool quarantined =
        member->quarantine && coordinator->outbox->now_ms < member->quarantine_end_ms;
    const bool busy = member->hello->owner_busy[0];
    *view = (struct inspect_member){.node = member->node,
                                    .hello = member->hello,
                                    .state = member->state == MEMBER_LOST ? "lost"
                                             : member->draining           ? "draining"
                                             : busy                       ? "owner-busy"
                                             : quarantined                ? "quarantined"
                                                                          : "ready",
                                    .reason = quarantined && !busy ? member->quarantine
                                                                   : member->hello->owner_busy,
                                    .linked = member->state >= MEMBER_REPORTING,
                                    .running = MIN(member->borrowed, member->hello->slots)};
    return true;
}

bool explain_share(const struct coordinator *coordinator, size_t index, uint64_t now_ms,
                   Wire__Usage *usage)
{
    if (index >= coordinator->shares.list.count)
        return false;
    const struct share *share = deque_at(&coordinator->shares.list, index);
    wire__usage__init(usage);
    usage->owner = share->owner;
    usage->recent_us = share_recent_us(share, now_ms);
    usage->slots = (double)share->held / SHARE_SLOT;
    return true;
}

static void explain_steering(const struct coordinator *coordinator, const struct job *job,
                             struct explanation *reasons)
{
    if (job->cause != WIRE__ENDED__CAUSE__COMPLETE)
        say(reasons, INSPECT_WHY_OTHER, "it is stopping, and %zu of its tasks have yet to end",
            (size_t)job->loans.tasks);
    if (job->paused)
        say(reasons, INSPECT_WHY_OTHER, "it is paused; `muster resume %" PRIu64 "` lets it go on",
            staged_job_id(job));
    if (job->predecessors.unmet)
        say(reasons, INSPECT_WHY_OTHER, "it comes after job %" PRIu64 ", which has not ended",
            predecessors_first_unmet(job));
    if (job_is_at_cap(job) && task_queue_has_tasks(&job->queue))
        say(reasons, INSPECT_WHY_OTHER,
            "--max-running lets only %" PRIu32 " of its tasks run at once; `muster set %" PRIu64
            " --max-running N` changes that",
            job->spec->max_running, staged_job_id(job));
    if (job_is_cut_short(job))
        say(reasons, INSPECT_WHY_OTHER,
            "it lacks the end of its list, and ends with the tasks that it has");
    else if (!job->sealed && job->spec->open)
        say(reasons, INSPECT_WHY_OTHER,
            "it is open for more tasks; `muster close %" PRIu64 "` lets it end", job->id);
    else if (!job->sealed && !staged_job_is_derived(job))
        say(reasons, INSPECT_WHY_OTHER, "its submitter has not sent the end of its list%s",
            job->spec->needs_total ? ", and no task starts before that" : "");
    if (job->dependencies.blocked)
        say(reasons, INSPECT_WHY_OTHER, "%s%zu of its tasks must wait for earlier ones to succeed",
            task_queue_is_loaded(&job->queue) ? "" : "at least ", job->dependencies.blocked);
    if (coordinator_awaits_reports(coordinator, job))
        say(reasons, INSPECT_WHY_OTHER,
            "the coordinator has restarted, and waits for %zu worker%s to report",
            coordinator->members.awaited, text_plural(coordinator->members.awaited));
    if (coordinator->disk_trouble)
        say(reasons, INSPECT_WHY_OTHER, "%s", coordinator->disk_trouble);
    if (job->unstored.loans.count)
        say(reasons, INSPECT_WHY_OTHER,
            "the coordinator's disk has no room for %zu result%s, which the workers keep: %s",
            job->unstored.loans.count, text_plural(job->unstored.loans.count),
            job->unstored.trouble);
    for (size_t i = 0; i < job->probation.job_workers.count; i++)
        say(reasons, INSPECT_WHY_OTHER,
            "%s has only failed so far, and is being compared with the other workers",
            ((const struct job_worker *)deque_at(&job->probation.job_workers, i))
                ->member->hello->name);
    if (job->spec->delay_ms || job->spec->max_load > 0 || job->spec->min_free_bytes)
        say(reasons, INSPECT_WHY_OTHER,
            "--delay, --load or --memfree may hold its tasks back on each worker");
}

/* Names the first of the workers that take only admins' tasks. */
static void explain_confinement(const struct coordinator *coordinator, unsigned kind,
                                struct explanation *reasons)
{
    const Wire__Hello *first = NULL;
    size_t others = 0;
    for (size_t i = 0; i < coordinator->members.list.count; i++) {
        const struct member *member = deque_at(&coordinator->members.list, i);
        if (member->state == MEMBER_LOST || !member->hello->slots ||
            member_has_ability(member, ABILITY_SANDBOX))
            continue;
        others += first != NULL;
        first = first ? first : member->hello;
    }
    if (!first)
        return;
    say(reasons, kind,
        "%s cannot make a sandbox (%.200s), so it takes only admins' tasks unless it starts with "
        "--no-sandbox",
        first->name, first->sandbox_trouble);
    if (others)
        say(reasons, kind, "%zu more worker%s cannot make a sandbox", others, text_plural(others));
}

static void explain_needs(const struct coordinator *coordinator, const Wire__Job *terms,
                          struct explanation *reasons)
{
    const size_t before = reasons->count;
    for (size_t i = 0; i < terms->n_needs; i++) {
        const Wire__Amount *need = terms->needs[i];
        uint64_t most = 0;
        for (size_t k = 0; k < coordinator->members.list.count; k++) {
            const struct member *member = deque_at(&coordinator->members.list, k);
            if (member->state != MEMBER_LOST && member->hello->slots)
                most = MAX(most, amount_supply(member->hello->resources, member->hello->n_resources,
                                               need->name));
        }
        if (most < need->amount)
            say(reasons, INSPECT_WHY_WORKERS,
                "a task needs %s=%.15g%s, and no worker has more than %.15g%s", need->name,
                amount_as_typed(need->name, need->amount), amount_unit(need->name),
                amount_as_typed(need->name, most), amount_unit(need->name));
    }
    for (size_t i = 0; i < terms->n_abilities; i++) {
        bool found = false;
        for (size_t k = 0; k < coordinator->members.list.count && !found; k++) {
            const struct member *member = deque_at(&coordinator->members.list, k);
            found = member->state != MEMBER_LOST && member->hello->slots &&
                    member_has_ability(member, terms->abilities[i]);
        }
        if (!found)
            say(reasons, INSPECT_WHY_WORKERS, "a task needs %s, which no worker has",
                terms->abilities[i]);
    }
    if (terms->confined)
        explain_confinement(coordinator, INSPECT_WHY_WORKERS, reasons);
    if (reasons->count == before)
        say(reasons, INSPECT_WHY_WORKERS, "no one worker has all that a task needs");
}

static void explain_quarantine(const struct coordinator *coordinator, const struct job *job,
                               const struct job_worker *job_worker, struct explanation *reasons)
{
    const char *name = job_worker->member->hello->name;
    const struct member *first =
        job_worker_first_quarantined(coordinator, job, job_worker->quarantine);
    if (first && first != job_worker->member)
        say(reasons, INSPECT_WHY_QUARANTINE, "%s is quarantined: the same as %s", name,
            first->hello->name);
    else
        say(reasons, INSPECT_WHY_QUARANTINE, "%s is quarantined: %s", name, job_worker->quarantine);
}

static bool fits_somewhere(const struct coordinator *coordinator, const Wire__Job *terms)
{
    for (size_t i = 0; i < coordinator->members.list.count; i++) {
        const struct member *member = deque_at(&coordinator->members.list, i);
        if (member->state != MEMBER_LOST && placement_fit(member, terms))
            return true;
    }
    return false;
}

/* Where tasks differ in their needs, the queue to speak of: one that fits nowhere, or the first. */
static const struct ready_queue *choose_queue(const struct coordinator *coordinator,
                                              const struct job *job)
{
    const struct ready_queue *chosen = NULL;
    size_t cursor = 0;
    for (const struct ready_queue *queue; (queue = task_queue_next(&job->queue, &cursor));) {
        if (!queue->tasks.count && !queue->constrained.count)
            continue;
        if (!fits_somewhere(coordinator, queue->task_class->terms))
            return queue;
        chosen = !chosen || ready_queue_is_before(queue, chosen) ? queue : chosen;
    }
    return chosen ? chosen : &job->queue.plain;
}

static bool suits(const void *queue, void *member)
{
    return placement_suits(queue, member);
}

/* The ready queues that want the same workers as a job. */
struct rivals {
    const struct ready_queue *outranking; /* the first that goes before it by a priority */
    const struct ready_queue *sharing; /* the first of another owner that only shares decide on */
};

static void find_rivals(const struct coordinator *coordinator, const struct rank *own,
                        struct member *member, struct rivals *rivals)
{
    for (size_t i = 0; i < coordinator->shares.active.count; i++) {
        const struct share *share = deque_at(&coordinator->shares.active, i);
        const struct ready_queue *rival = class_order_find(&share->classes, member, suits, member);
        if (!rival || rank_outranks(own, &rival->rank))
            continue;
        const bool outranks = rank_outranks(&rival->rank, own);
        const struct ready_queue **first = outranks ? &rivals->outranking : &rivals->sharing;
        if ((outranks || share != own->share) && (!*first || ready_queue_is_before(rival, *first)))
            *first = rival;
    }
}

static const char *name_of(const struct share *share)
{
    return share->owner[0] ? share->owner : "nobody";
}

static double percent_of(const struct share *share)
{
    return share->all->recent_us > 0 ? 100 * share->recent_us / share->all->recent_us : 0;
}

static void explain_shares(const struct share *own, const struct share *rival,
                           struct explanation *reasons)
{
    const struct share *first = share_is_before(own, rival) ? own : rival;
    const struct share *second = first == own ? rival : own;
    say(reasons, INSPECT_WHY_OTHER,
        "%s is further below a fair share than %s, and goes first: of recent use they have had "
        "%.0f%% and %.0f%%, and of the slots they hold %g and %g",
        name_of(first), name_of(second), percent_of(first), percent_of(second),
        round(10.0 * (double)first->held / SHARE_SLOT) / 10,
        round(10.0 * (double)second->held / SHARE_SLOT) / 10);
}

static void explain_priority(const struct job *job, const struct job *first,
                             struct explanation *reasons)
{
    if (first->spec->confined == job->spec->confined)
        say(reasons, INSPECT_WHY_OTHER,
            "job %" PRIu64 " goes first, since its priority is %" PRId32
            " and this job's is %" PRId32,
            staged_job_id(first), first->spec->priority, job->spec->priority);
    else
        say(reasons, INSPECT_WHY_OTHER,
            "job %" PRIu64 " goes first, since an admin's priority outranks fair shares, and %s "
            "is %" PRId32,
            staged_job_id(first), job->spec->confined ? "that job's" : "this job's",
            (job->spec->confined ? first : job)->spec->priority);
}

/* Names the reservations on the workers that it could use, and who goes before it there. */
static void explain_order(const struct coordinator *coordinator, const struct ready_queue *queue,
                          struct explanation *reasons)
{
    const struct job *job = queue->job;
    assert(job);
    const struct rank own = ready_rank(job);
    struct rivals rivals = {0};
    for (size_t i = 0; i < coordinator->members.list.count; i++) {
        struct member *member = deque_at(&coordinator->members.list, i);
        if (!member_takes_work(member) || !placement_fit(member, queue->task_class->terms) ||
            !placement_admits(job, member))
            continue;
        find_rivals(coordinator, &own, member, &rivals);
        const struct reservation *reservation = reservation_at(coordinator, member);
        const struct job *holder = reservation ? reservation_job(reservation) : NULL;
        if (holder == job)
            say(reasons, INSPECT_WHY_OTHER,
                "%s is reserved for it, until enough of the tasks there have ended",
                member->hello->name);
        else if (holder && !rank_outranks(&own, &reservation->rank))
            say(reasons, INSPECT_WHY_OTHER,
                "%s is reserved for job %" PRIu64 ", whose next task needs more than is free there",
                member->hello->name, staged_job_id(holder));
    }
    if (rivals.outranking)
        explain_priority(job, rivals.outranking->job, reasons);
    if (rivals.sharing)
        explain_shares(job->share, rivals.sharing->rank.share, reasons);
}

struct supply {
    size_t slots;
    size_t usable; /* by the job */
    size_t others; /* loans of other jobs, where those are */
};

static struct supply explain_members(const struct coordinator *coordinator,
                                     const struct ready_queue *queue, struct explanation *reasons)
{
    const struct job *job = queue->job;
    struct supply supply = {0};
    for (size_t i = 0; i < coordinator->members.list.count; i++) {
        const struct member *member = deque_at(&coordinator->members.list, i);
        const struct job_worker *job_worker = map_get(&job->job_workers, member->node);
        const size_t fits = placement_fit(member, queue->task_class->terms);
        const char *name = member->hello->name;
        if (member->state == MEMBER_LOST)
            continue;
        supply.slots += member->hello->slots;
        if (fits == 0)
            continue;
        if (member->state == MEMBER_AWAY) {
            say(reasons, INSPECT_WHY_OTHER,
                "%s is out of touch; its tasks go elsewhere in %" PRIu32 " s", name,
                MEMBER_GRACE_TICKS - member->away_ticks);
        } else if (member->draining) {
            say(reasons, INSPECT_WHY_OTHER, "%s is draining", name);
        } else if (member->hello->owner_busy[0]) {
            say(reasons, INSPECT_WHY_OTHER, "%s yields to its owner: %s", name,
                member->hello->owner_busy);
        } else if (job_worker && job_worker->quarantine) {
            explain_quarantine(coordinator, job, job_worker, reasons);
        } else if (job_worker && job_worker_is_doubted(job_worker) && !job_worker->borrowed &&
                   queue->tasks.count) {
            say(reasons, INSPECT_WHY_OTHER,
                "%s gets no new tasks until other workers have tried those that failed there",
                name);
        } else {
            supply.usable += fits;
            supply.others += member->borrowed - (job_worker ? job_worker->borrowed : 0);
        }
    }
    return supply;
}

static void explain_workers(const struct coordinator *coordinator, const struct job *job,
                            struct explanation *reasons)
{
    const struct ready_queue *queue = choose_queue(coordinator, job);
    const struct supply supply = explain_members(coordinator, queue, reasons);
    const size_t usable = supply.usable;
    if (!job_may_start(job) || job_is_at_cap(job) || !task_queue_has_tasks(&job->queue) ||
        coordinator->disk_trouble || job->unstored.loans.count >= UNSTORED_MAX)
        return;
    const struct job *gang = gang_find_first(coordinator);
    const struct rank rank = ready_rank(job);
    if (supply.slots == 0) {
        say(reasons, INSPECT_WHY_WORKERS, "no worker with a slot is in the pool");
    } else if (!fits_somewhere(coordinator, queue->task_class->terms)) {
        explain_needs(coordinator, queue->task_class->terms, reasons);
    } else if (gang_result_is_stopping(&job->gang_result)) {
        say(reasons, INSPECT_WHY_WORKERS,
            "a task has failed or is lost, so the workers are stopping the others");
    } else if (job->spec->together && !gang_goes_on(job)) {
        say(reasons, INSPECT_WHY_WORKERS,
            "its %" PRIu64 " tasks start together; the workers have %zu slot%s for them%s",
            job->queue.last_task, usable, text_plural(usable),
            supply.others ? ", and are busy with other jobs" : "");
        if (supply.others && usable >= job->queue.last_task)
            explain_order(coordinator, queue, reasons);
    } else if (!job->spec->together && gang_holds_back(gang, &rank)) {
        say(reasons, INSPECT_WHY_OTHER, "free slots are kept for a job whose tasks start together");
    } else if (usable && queue->tasks.count) {
        const size_t before = reasons->count;
        explain_order(coordinator, queue, reasons);
        if (reasons->count == before || !coordinator->reservations.by_node.count)
            say(reasons, INSPECT_WHY_OTHER, "the %zu slot%s that it can use %s busy%s", usable,
                text_plural(usable), usable == 1 ? "is" : "are",
                supply.others ? ", partly with other jobs" : "");
        if (job->spec->confined)
            explain_confinement(coordinator, INSPECT_WHY_OTHER, reasons);
    }
    if (queue->constrained.count)
        say(reasons, INSPECT_WHY_WORKERS,
            "%zu of its tasks failed or were lost on one worker, and wait for another",
            queue->constrained.count);
}

static void explain_lacking(const struct coordinator *coordinator, const struct job *job,
                            struct explanation *reasons)
{
    for (size_t i = 0; i < coordinator->members.list.count; i++) {
        const struct member *member = deque_at(&coordinator->members.list, i);
        if (member->state == MEMBER_LOST || !member->hello->slots)
            continue;
        for (size_t k = 0; k < job->spec->n_abilities; k++)
            if (!member_has_ability(member, job->spec->abilities[k]))
                say(reasons, INSPECT_WHY_OTHER, "%s lacks %s", member->hello->name,
                    job->spec->abilities[k]);
    }
}

/* Returns whether the pool has too few nodes. */
static bool explain_ballots(const struct coordinator *coordinator, const struct job *job,
                            struct explanation *reasons)
{
    const uint32_t quorum = quorum_of(job->spec);
    const size_t electors = quorum > 1 ? vote_count_electors(coordinator, job, NULL) : quorum;
    if (electors && electors < quorum)
        explain_lacking(coordinator, job, reasons);
    if (electors < quorum)
        say(reasons, INSPECT_WHY_WORKERS,
            "too few nodes: %s %" PRIu32 " needs that many workers, and %zu can run its tasks",
            quorum_option(job->spec), quorum, electors);
    else if (job->ballots.copies_wanted && job_may_start(job))
        say(reasons, INSPECT_WHY_WORKERS,
            "%zu more cop%s must run, each on a worker that has not had that task",
            job->ballots.copies_wanted, job->ballots.copies_wanted == 1 ? "y" : "ies");
    if (job->compare.task)
        say(reasons, INSPECT_WHY_OTHER, "--compare is weighing two answers");
    return electors < quorum;
}

bool explain_job(const struct coordinator *coordinator, uint64_t id, unsigned kinds,
                 struct words *sentences)
{
    struct explanation *reasons = &(struct explanation){.kinds = kinds, .sentences = sentences};
    const struct job *job = coordinator_job(coordinator, id);
    if (!job)
        return false;
    explain_steering(coordinator, job, reasons);
    explain_workers(coordinator, job, reasons);
    const bool hopeless = job_worker_is_hopeless(coordinator, job);
    const bool too_few = !hopeless && explain_ballots(coordinator, job, reasons);
    if (reasons->count == 0)
        say(reasons, INSPECT_WHY_OTHER, "no task waits; %" PRIu64 " running",
            loans_count_running(job));
    const bool too_wide =
        (job->spec->graph || job->queue.others.count) && task_queue_has_tasks(&job->queue) &&
        !fits_somewhere(coordinator, choose_queue(coordinator, job)->task_class->terms);
    /* A pool may gain a node, but a run cannot. */
    return hopeless || (job->attached && (too_wide || (too_few && job->ballots.copies_wanted)));
}
