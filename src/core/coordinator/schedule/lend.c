#include "core/coordinator/vote/ballot.h"

#include "core/coordinator/schedule/gang.h"
#include "core/coordinator/schedule/steal_peers.h"
#include "core/coordinator/stage/staged_job.h"
#include "core/theft.h"
#include "wire/amount.h"
#include "wire/quorum.h"

#include <stdlib.h>
#include <sys/param.h>

/* A loan is sent once it is this large, so that it fits in a frame with its largest task. */
enum { LOAN_BYTES = 1 << 20 };

/* Each round deals what the one before has left room for. */
enum round {
    FOR_SLOTS,
    FOR_IDLE_SLOTS, /* spare copies: --speculate */
    FOR_QUEUES,
};

static uint64_t stdin_feeder_of(const struct member *member, const char *name)
{
    return amount_of(member->hello->resources, member->hello->n_resources, name);
}

size_t lend_fit(const struct member *member, const Wire__Job *spec)
{
    uint64_t tasks =
        spec->max_slots ? MIN(spec->max_slots, member->hello->slots) : member->hello->slots;
    for (size_t i = 0; i < spec->n_needs; i++)
        if (spec->needs[i]->amount)
            tasks =
                MIN(tasks, stdin_feeder_of(member, spec->needs[i]->name) / spec->needs[i]->amount);
    for (size_t i = 0; i < spec->n_abilities; i++)
        if (!member_has_ability(member, spec->abilities[i]))
            return 0;
    return tasks;
}

bool lend_has_resources(const struct coordinator *coordinator, const struct member *member,
                        const Wire__Job *spec, size_t tasks)
{
    for (size_t i = 0; i < spec->n_needs; i++) {
        const char *name = spec->needs[i]->name;
        uint64_t wanted = tasks * spec->needs[i]->amount;
        for (size_t k = 0; k < coordinator->jobs.count; k++) {
            const struct job *job = deque_at(&coordinator->jobs, k);
            const struct job_worker *job_worker = map_get(&job->job_workers, member->node);
            if (job_worker)
                wanted +=
                    job_worker->borrowed * amount_of(job->spec->needs, job->spec->n_needs, name);
        }
        if (wanted > stdin_feeder_of(member, name))
            return false;
    }
    return true;
}

/* After a restart, holders report before anything is lent again. */
static bool is_lending(const struct coordinator *coordinator, const struct job *job)
{
    return job_may_start(job) && !job->stands_back &&
           !coordinator_awaits_reports(coordinator, job) && !coordinator->disk_trouble &&
           job->unstored.loans.count < UNSTORED_MAX &&
           (job->copies_wanted || (job_has_waiting(job) && !staged_job_holds_back(job)));
}

static bool is_speculating(const struct coordinator *coordinator, const struct job *job)
{
    return job->spec->speculate && !coordinator->disk_trouble && job_may_start(job) &&
           !job->stands_back && job_is_all_lent(job) &&
           !coordinator_awaits_reports(coordinator, job);
}

/* A recall resets the pace, so that what came back is not lent ahead again at once. */
static bool is_for_thieves(const struct job *job)
{
    return theft_applies(job->spec) && job->prefetch.mean_us;
}

static bool is_short(const struct coordinator *coordinator, const struct job *job)
{
    return is_lending(coordinator, job) &&
           (prefetch_ahead(&job->prefetch, 1) || is_for_thieves(job));
}

static Wire__Task *find_constrained(const struct coordinator *coordinator, const struct job *job,
                                    const struct member *member)
{
    for (size_t i = 0; i < job->constrained.count; i++) {
        Wire__Task *task = deque_at(&job->constrained, i);
        if (task->losses >= JOB_SUSPECT_LOSSES && member->suspects)
            continue;
        if (!job_worker_has_failed(task, member) ||
            !job_worker_has_alternative(coordinator, job, task, member))
            return task;
    }
    return NULL;
}

/* Only a job that runs alone, on a worker that has proved itself, is lent ahead of the slots. */
static bool has_room(const struct member *member, const struct job *job,
                     const struct job_worker *job_worker, bool ahead)
{
    const size_t fits = lend_fit(member, job->spec);
    size_t extra = 0;
    const bool trusted = ahead && job_worker && job_worker->successes && !job_worker->quarantine;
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
        !has_room(member, job, job_worker, ahead) ||
        !lend_has_resources(coordinator, member, job->spec, 1))
        return false;
    /* A gang cannot probe with a single task. */
    if (job_worker && job_worker->quarantine &&
        ((job_worker->borrowed && !job->spec->together) ||
         !outbox_is_due(coordinator->outbox, job_worker->probe_ms)))
        return false;
    if (ballot_choose(coordinator, job, member, spare))
        return true;
    if (spare || job->ballots.count >= BALLOT_MAX_WAITING + job->loans.count ||
        (job->copies_wanted && staged_job_holds_back(job)) || !staged_job_suits(job, member))
        return false;
    const bool doubted = job_worker && job_worker_is_doubted(job_worker);
    return (job->window.count && !doubted) ||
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
            (job->spec->priority == best->spec->priority && staged_job_compare(job, best) > 0);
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
        deque_remove(&job->constrained, task);
    return task ? task : staged_job_take(job, member);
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
        result_policy_refuse(coordinator, job, task, task->trouble);
        return true;
    }
    struct job_worker *job_worker = job_worker_of(job, member);
    if (task && !quorum_duplicates(job->spec)) {
        task->lease = job->spec->as_one ? gang_result_lease(coordinator, job, task)
                                        : ++coordinator->last_lease;
        task->hops = 0;
        loan_open(job, job_worker, task, NULL);
    } else {
        task = ballot_lend(job, ballot ? ballot : ballot_open(job, task), job_worker,
                           ++coordinator->last_lease, round == FOR_IDLE_SLOTS);
    }
    if (!job_worker->unsent.count)
        deque_push_back(&job->mailing, job_worker);
    deque_push_back(&job_worker->unsent, task);
    return true;
}

/* Appends the members in that range that took a task. */
static void offer_round(struct coordinator *coordinator, enum round round, size_t index, size_t end,
                        struct deque *takers)
{
    while (index < end) {
        struct member *member = round == FOR_QUEUES ? deque_at(&coordinator->members, index++)
                                                    : member_next_vacant(coordinator, &index, end);
        if (!member)
            return;
        if (lend_one(coordinator, member, round))
            deque_push_back(takers, member);
    }
}

/* One task each, round and round, so that a few tasks spread over many workers. */
static void deal(struct coordinator *coordinator, enum round round)
{
    struct deque hungry = {0};
    const size_t count = coordinator->members.count, first = count ? coordinator->turn % count : 0;
    offer_round(coordinator, round, first, count, &hungry);
    offer_round(coordinator, round, 0, first, &hungry);
    coordinator->turn += hungry.count;
    for (struct member *member; (member = deque_pop_front(&hungry));)
        if (lend_one(coordinator, member, round))
            deque_push_back(&hungry, member);
    deque_free(&hungry, NULL);
}

static void send_loan(struct coordinator *coordinator, const struct job *job,
                      struct job_worker *job_worker)
{
    Wire__Loan loan = WIRE__LOAN__INIT;
    loan.job = job->id;
    loan.total = job->total;
    loan.spec = job_worker->has_spec ? NULL : job->spec;
    loan.digest = loan.spec ? job->digest : 0;
    loan.tasks = alloc_zeroed(job_worker->unsent.count, sizeof(Wire__Task *));
    Wire__Task *copies = alloc_zeroed(job_worker->unsent.count, sizeof *copies);
    for (size_t bytes = 0; job_worker->unsent.count && bytes < LOAN_BYTES;) {
        Wire__Task *task = &copies[loan.n_tasks];
        *task = *(Wire__Task *)deque_pop_front(&job_worker->unsent);
        /* Another machine has the same bytes as input_blob. */
        if (job_worker->member->node != COORDINATOR_NODE)
            task->n_input = 0;
        loan.tasks[loan.n_tasks++] = task;
        bytes += wire__task__get_packed_size(task);
    }
    job_worker->has_spec = true;
    job_worker->recalling = false;
    outbox_send(coordinator->outbox, job_worker->member->node, MESSAGE(LOAN, loan, &loan));
    free(loan.tasks);
    free(copies);
    /* A refused task may have halted the job since this one was dealt. */
    if (!job_may_start(job))
        loan_recall_from(coordinator, job_worker->member, job->id, job_cause_kills(job->cause),
                         false);
}

static bool someone_is_idle(const struct coordinator *coordinator, const struct job *job)
{
    size_t index = 0;
    for (const struct member *member;
         (member = member_next_vacant(coordinator, &index, coordinator->members.count));) {
        const struct job_worker *job_worker = map_get(&job->job_workers, member->node);
        const bool trusted =
            !job_worker ||
            (!job_worker->quarantine &&
             (job_worker->successes || !(job_worker->doubts + job_worker->held.count)));
        if (member_takes_work(member) && trusted && has_room(member, job, job_worker, false))
            return true;
    }
    return false;
}

/* Tasks that wait at one worker go back when another is idle, or another job wants the slots. */
static void reclaim_surplus(struct coordinator *coordinator, struct job *job, size_t lending)
{
    const bool contested = lending > (size_t)is_lending(coordinator, job);
    const bool has_more = job_has_waiting(job) || job->loading;
    if (coordinator->jobs.count == 1 && job->loans.count == job->running)
        return;
    if (!contested && (has_more || theft_applies(job->spec) || !someone_is_idle(coordinator, job)))
        return;
    size_t cursor = 0;
    for (struct job_worker *job_worker; (job_worker = map_next(&job->job_workers, &cursor));) {
        const struct member *member = job_worker->member;
        if (job_worker->recalling || member->state != MEMBER_READY || !job_worker->borrowed ||
            member->borrowed <= member->hello->slots)
            continue;
        job_worker->recalling = true;
        job_worker->steal_peers_version = 0;
        job->prefetch = (struct prefetch){0};
        loan_recall_from(coordinator, member, job->id, false, false);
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
        gang->stands_back = false;
        deal(coordinator, FOR_SLOTS);
        if (!gang->loans.count)
            return;
        gang_arrange(coordinator);
        deal(coordinator, FOR_SLOTS);
    }
}

void lend_all(struct coordinator *coordinator)
{
    gang_arrange(coordinator);
    if (staged_job_go_home(coordinator, true))
        deal(coordinator, FOR_SLOTS);
    staged_job_go_home(coordinator, false);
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
        for (struct job_worker *job_worker; (job_worker = deque_pop_front(&job->mailing));)
            while (job_worker->unsent.count)
                send_loan(coordinator, job, job_worker);
        if (theft_applies(job->spec) && !steal_peers_rests(coordinator, job) &&
            lending == (size_t)is_lending(coordinator, job))
            steal_peers_announce(coordinator, job);
        if (job->loans.count && !job->spec->together)
            reclaim_surplus(coordinator, job, lending);
    }
}
