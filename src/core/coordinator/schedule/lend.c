#include "core/coordinator/schedule/lend.h"

#include "core/coordinator/coordinator.h"
#include "core/coordinator/job.h"
#include "core/coordinator/job_worker.h"
#include "core/coordinator/loan.h"
#include "core/coordinator/member.h"
#include "core/coordinator/member_table.h"
#include "core/coordinator/result_commit.h"
#include "core/coordinator/retry.h"
#include "core/coordinator/schedule/gang.h"
#include "core/coordinator/schedule/gang_result.h"
#include "core/coordinator/schedule/loan_batch.h"
#include "core/coordinator/schedule/placement.h"
#include "core/coordinator/schedule/steal_peers.h"
#include "core/coordinator/stage/stage_order.h"
#include "core/coordinator/stage/staged_job.h"
#include "core/coordinator/task_queue.h"
#include "core/coordinator/unstored.h"
#include "core/coordinator/vote/ballot.h"
#include "core/theft.h"
#include "wire/quorum.h"

/* Each round deals what the one before has left room for. */
enum round {
    FOR_ORIGINS, /* a child task goes only to the worker that has its input */
    FOR_SLOTS,
    FOR_IDLE_SLOTS, /* spare copies: --speculate */
    FOR_QUEUES,
};

/* After a restart, holders report before anything is lent again. */
static bool is_lending(const struct coordinator *coordinator, const struct job *job)
{
    return job_may_start(job) && !job->gang.held_back &&
           !coordinator_awaits_reports(coordinator, job) && !coordinator->disk_trouble &&
           job->unstored.loans.count < UNSTORED_MAX &&
           (job->ballots.copies_wanted ||
            (task_queue_has_tasks(&job->queue) && !stage_order_holds_back(job)));
}

static bool is_speculating(const struct coordinator *coordinator, const struct job *job)
{
    return job->spec->speculate && !coordinator->disk_trouble && job_may_start(job) &&
           !job->gang.held_back && job_is_all_lent(job) &&
           !coordinator_awaits_reports(coordinator, job);
}

/* A recall resets the prefetch depth, so that what came back is not lent ahead again at once. */
static bool is_for_thieves(const struct job *job)
{
    return theft_applies(job->spec) && job->prefetch.mean_us;
}

static bool is_short(const struct coordinator *coordinator, const struct job *job)
{
    return is_lending(coordinator, job) &&
           (prefetch_ahead(&job->prefetch, 1) || is_for_thieves(job));
}

static bool has_child_tasks(const struct coordinator *coordinator, const struct job *job)
{
    (void)coordinator;
    return staged_job_is_child(job) && job->queue.window.count;
}

static Wire__Task *find_constrained(const struct coordinator *coordinator, const struct job *job,
                                    const struct member *member)
{
    for (size_t i = 0; i < job->queue.constrained.count; i++) {
        Wire__Task *task = deque_at(&job->queue.constrained, i);
        if (task->losses >= RETRY_SUSPECT_LOSSES && member->suspects)
            continue;
        if (!job_worker_has_failed(task, member) ||
            !job_worker_has_alternative(coordinator, job, task, member))
            return task;
    }
    return NULL;
}

/* Only a job that runs alone, on a worker that has proved itself, is lent ahead of the slots.
 * Nothing queues behind a suspect, or the suspect would be blamed for a crash that a later task
 * caused. */
static bool has_room(const struct member *member, const struct job *job,
                     const struct job_worker *job_worker, bool ahead)
{
    const size_t fits = placement_fit(member, job->spec);
    size_t extra = 0;
    const bool trusted = ahead && !member->suspects && job_worker && job_worker->successes &&
                         !job_worker->quarantine;
    if (trusted && fits && is_for_thieves(job))
        extra = PREFETCH_MAX_AHEAD;
    else if (trusted && prefetch_may_queue(job->spec) && !quorum_duplicates(job->spec) &&
             fits == member->hello->slots)
        extra = prefetch_ahead(&job->prefetch, fits);
    return member->borrowed < member->hello->slots + extra &&
           (job_worker ? job_worker->borrowed : 0) < fits + extra;
}

static bool suits(struct coordinator *coordinator, const struct job *job,
                  const struct member *member, enum round round)
{
    const struct job_worker *job_worker = map_get(&job->job_workers, member->node);
    const bool ahead = round == FOR_QUEUES, spare = round == FOR_IDLE_SLOTS;
    if (!(spare ? is_speculating : is_lending)(coordinator, job) ||
        retry_awaits_commit(coordinator, job) || !has_room(member, job, job_worker, ahead) ||
        !placement_has_resources(coordinator, member, job->spec, 1))
        return false;
    /* A gang cannot probe with a single task. */
    if (job_worker && job_worker->quarantine &&
        ((job_worker->borrowed && !job->spec->together) ||
         !outbox_is_due(coordinator->outbox, job_worker->probe_ms)))
        return false;
    if (ballot_choose(coordinator, job, member, spare))
        return true;
    if (spare || job->ballots.list.count >= BALLOT_MAX_WAITING + job->loans.by_lease.count ||
        (job->ballots.copies_wanted && stage_order_holds_back(job)) ||
        (round == FOR_ORIGINS && !stage_order_suits_origin(job, member)))
        return false;
    const bool doubted = job_worker && job_worker_is_doubted(job_worker);
    return (job->queue.window.count && !doubted) ||
           (!ahead && find_constrained(coordinator, job, member));
}

/* The highest priority, and within it the job that holds the fewest slots. */
static struct job *choose_job(struct coordinator *coordinator, const struct member *member,
                              enum round round)
{
    struct job *best = NULL;
    for (size_t i = 0; i < coordinator->jobs.count; i++) {
        struct job *job = deque_at(&coordinator->jobs, i);
        const bool better =
            !best || job->spec->priority > best->spec->priority ||
            (job->spec->priority == best->spec->priority && stage_order_compare(job, best) > 0);
        if (better && suits(coordinator, job, member, round))
            best = job;
    }
    return best;
}

static Wire__Task *take_task(const struct coordinator *coordinator, struct job *job,
                             const struct member *member, enum round round)
{
    Wire__Task *task = round == FOR_QUEUES ? NULL : find_constrained(coordinator, job, member);
    if (task)
        task_queue_take_constrained(&job->queue, task);
    return task ? task : stage_order_take(job, member);
}

static bool lend_one(struct coordinator *coordinator, struct member *member, enum round round)
{
    if (!member_takes_work(member) ||
        (round != FOR_QUEUES && member->borrowed >= member->hello->slots))
        return false;
    struct job *job = choose_job(coordinator, member, round);
    if (!job)
        return false;
    struct ballot *ballot = ballot_choose(coordinator, job, member, round == FOR_IDLE_SLOTS);
    Wire__Task *task = ballot ? NULL : take_task(coordinator, job, member, round);
    if (task && task->trouble[0]) {
        result_commit_refuse(coordinator, job, task, WIRE__RESULT__CAUSE__OTHER, task->trouble);
        return true;
    }
    struct job_worker *job_worker = job_worker_of(job, member);
    if (task && !quorum_duplicates(job->spec)) {
        task->lease = job->spec->as_one ? gang_result_lease(coordinator, job, task)
                                        : coordinator_issue_leases(coordinator, 1);
        task->hops = 0;
        loan_open(job, job_worker, task, NULL);
    } else {
        task = ballot_lend(job, ballot ? ballot : ballot_open(job, task), job_worker,
                           coordinator_issue_leases(coordinator, 1), round == FOR_IDLE_SLOTS);
    }
    loan_batch_add(job, job_worker, task);
    return true;
}

/* Appends the members in that range that took a task. */
static void offer_round(struct coordinator *coordinator, enum round round, size_t index, size_t end,
                        struct deque *takers)
{
    while (index < end) {
        struct member *member = round == FOR_QUEUES
                                    ? deque_at(&coordinator->members.list, index++)
                                    : member_table_next_vacant(&coordinator->members, &index, end);
        if (!member)
            return;
        if (lend_one(coordinator, member, round))
            deque_push_back(takers, member);
    }
}

/* One task each, round and round, so that a few tasks spread over many workers. */
static void deal(struct coordinator *coordinator, enum round round)
{
    struct deque takers = {0};
    const size_t count = coordinator->members.list.count,
                 first = count ? coordinator->members.turn % count : 0;
    offer_round(coordinator, round, first, count, &takers);
    offer_round(coordinator, round, 0, first, &takers);
    member_table_pass_turn(&coordinator->members, takers.count);
    for (struct member *member; (member = deque_pop_front(&takers));)
        if (lend_one(coordinator, member, round))
            deque_push_back(&takers, member);
    deque_free(&takers, NULL);
}

static bool someone_is_idle(const struct coordinator *coordinator, const struct job *job)
{
    size_t index = 0;
    for (const struct member *member;
         (member = member_table_next_vacant(&coordinator->members, &index,
                                            coordinator->members.list.count));) {
        const struct job_worker *job_worker = map_get(&job->job_workers, member->node);
        const bool trusted =
            !job_worker ||
            (!job_worker->quarantine &&
             (job_worker->successes || !(job_worker->doubts + job_worker->held.results.count)));
        if (member_takes_work(member) && trusted && has_room(member, job, job_worker, false))
            return true;
    }
    return false;
}

/* Tasks that wait at one worker go back when another is idle, or another job wants the slots. */
static void reclaim_surplus(struct coordinator *coordinator, struct job *job, size_t lending)
{
    const bool contested = lending > (size_t)is_lending(coordinator, job);
    const bool has_more = task_queue_has_tasks(&job->queue) || job->queue.loading;
    if (coordinator->jobs.count == 1 && job->loans.by_lease.count == job->loans.running)
        return;
    if (!contested && (has_more || theft_applies(job->spec) || !someone_is_idle(coordinator, job)))
        return;
    size_t cursor = 0;
    for (struct job_worker *job_worker; (job_worker = map_next(&job->job_workers, &cursor));) {
        const struct member *member = job_worker->member;
        if (job_worker->recalling || member->state != MEMBER_READY || !job_worker->borrowed ||
            member->borrowed <= member->hello->slots)
            continue;
        prefetch_forget(&job->prefetch);
        job_worker_recall_surplus(coordinator, job, job_worker);
    }
}

static size_t count_jobs(const struct coordinator *coordinator,
                         bool (*holds)(const struct coordinator *, const struct job *))
{
    size_t count = 0;
    for (size_t i = 0; i < coordinator->jobs.count; i++)
        count += holds(coordinator, deque_at(&coordinator->jobs, i));
    return count;
}

/* After the jobs that go before them have taken what they can. */
static void start_gangs(struct coordinator *coordinator)
{
    for (struct job *gang; (gang = gang_arrange(coordinator));) {
        gang_admit(&gang->gang);
        deal(coordinator, FOR_SLOTS);
        if (!gang->loans.by_lease.count)
            return;
        gang_arrange(coordinator);
        deal(coordinator, FOR_SLOTS);
    }
}

void lend_all(struct coordinator *coordinator)
{
    gang_arrange(coordinator);
    if (count_jobs(coordinator, has_child_tasks))
        deal(coordinator, FOR_ORIGINS);
    if (count_jobs(coordinator, is_lending))
        deal(coordinator, FOR_SLOTS);
    start_gangs(coordinator);
    if (count_jobs(coordinator, is_speculating))
        deal(coordinator, FOR_IDLE_SLOTS);
    if (count_jobs(coordinator, is_lending) == 1 && count_jobs(coordinator, is_short))
        deal(coordinator, FOR_QUEUES);
    const size_t lending = count_jobs(coordinator, is_lending);
    for (size_t i = 0; i < coordinator->jobs.count; i++) {
        struct job *job = deque_at(&coordinator->jobs, i);
        loan_batch_send(coordinator, job);
        if (theft_applies(job->spec) && !steal_peers_rests(coordinator, job) &&
            lending == (size_t)is_lending(coordinator, job))
            steal_peers_announce(coordinator, job);
        if (job->loans.by_lease.count && !job->spec->together)
            reclaim_surplus(coordinator, job, lending);
    }
}
