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

static uint64_t supply_of(const struct member *member, const char *name)
{
    return amount_of(member->hello->resources, member->hello->n_resources, name);
}

size_t lend_fit(const struct member *member, const Wire__Job *spec)
{
    uint64_t tasks =
        spec->max_slots ? MIN(spec->max_slots, member->hello->slots) : member->hello->slots;
    for (size_t i = 0; i < spec->n_needs; i++)
        if (spec->needs[i]->amount)
            tasks = MIN(tasks, supply_of(member, spec->needs[i]->name) / spec->needs[i]->amount);
    for (size_t i = 0; i < spec->n_abilities; i++)
        if (!member_has_ability(member, spec->abilities[i]))
            return 0;
    return tasks;
}

bool lend_has_resources(const struct batch *batch, const struct member *member,
                        const Wire__Job *spec, size_t tasks)
{
    for (size_t i = 0; i < spec->n_needs; i++) {
        const char *name = spec->needs[i]->name;
        uint64_t wanted = tasks * spec->needs[i]->amount;
        for (size_t k = 0; k < batch->jobs.count; k++) {
            const struct job *job = deque_at(&batch->jobs, k);
            const struct share *share = map_get(&job->shares, member->node);
            if (share)
                wanted += share->borrowed * amount_of(job->spec->needs, job->spec->n_needs, name);
        }
        if (wanted > supply_of(member, name))
            return false;
    }
    return true;
}

/* After a restart, holders report before anything is lent again. */
static bool is_lending(const struct batch *batch, const struct job *job)
{
    return job_may_start(job) && !job->stands_back && !batch_awaits_reports(batch, job) &&
           !batch->disk_trouble && job->unstored.loans.count < UNSTORED_MAX &&
           (job->copies_wanted || (job_has_waiting(job) && !flow_holds_back(job)));
}

static bool is_speculating(const struct batch *batch, const struct job *job)
{
    return job->spec->speculate && !batch->disk_trouble && job_may_start(job) &&
           !job->stands_back && job_is_all_lent(job) && !batch_awaits_reports(batch, job);
}

/* A recall resets the pace, so that what came back is not lent ahead again at once. */
static bool is_for_thieves(const struct job *job)
{
    return theft_applies(job->spec) && job->pace.mean_us;
}

static bool is_brisk(const struct batch *batch, const struct job *job)
{
    return is_lending(batch, job) && (pace_ahead(&job->pace, 1) || is_for_thieves(job));
}

static Wire__Task *find_picky(const struct batch *batch, const struct job *job,
                              const struct member *member)
{
    for (size_t i = 0; i < job->picky.count; i++) {
        Wire__Task *task = deque_at(&job->picky, i);
        if (task->losses >= JOB_SUSPECT_LOSSES && member->suspects)
            continue;
        if (!share_has_failed(task, member) || !share_has_alternative(batch, job, task, member))
            return task;
    }
    return NULL;
}

/* Only a job that runs alone, on a worker that has proved itself, is lent ahead of the slots. */
static bool has_room(const struct member *member, const struct job *job, const struct share *share,
                     bool ahead)
{
    const size_t fits = lend_fit(member, job->spec);
    size_t extra = 0;
    const bool trusted = ahead && share && share->successes && !share->quarantine;
    if (trusted && fits && is_for_thieves(job))
        extra = PACE_MAX_AHEAD;
    else if (trusted && pace_may_queue(job->spec) && !quorum_duplicates(job->spec) &&
             fits == member->hello->slots)
        extra = pace_ahead(&job->pace, fits);
    return member->borrowed < member->hello->slots + extra &&
           (share ? share->borrowed : 0) < fits + extra;
}

static bool suits(struct batch *batch, const struct job *job, const struct member *member,
                  enum round round)
{
    const struct share *share = map_get(&job->shares, member->node);
    const bool ahead = round == FOR_QUEUES, spare = round == FOR_IDLE_SLOTS;
    if (!(spare ? is_speculating : is_lending)(batch, job) ||
        !has_room(member, job, share, ahead) || !lend_has_resources(batch, member, job->spec, 1))
        return false;
    /* A gang cannot probe with a single task. */
    if (share && share->quarantine &&
        ((share->borrowed && !job->spec->together) ||
         !outbox_is_due(batch->outbox, share->probe_ms)))
        return false;
    if (ballot_choose(batch, job, member, spare))
        return true;
    if (spare || job->ballots.count >= BALLOT_MAX_WAITING + job->loans.count ||
        (job->copies_wanted && flow_holds_back(job)) || !flow_suits(job, member))
        return false;
    const bool doubted = share && share_is_doubted(share);
    return (job->window.count && !doubted) || (!ahead && find_picky(batch, job, member));
}

/* The highest priority, and within it the job that holds the fewest slots. */
static struct job *choose_job(struct batch *batch, const struct member *member, enum round round)
{
    struct job *best = NULL;
    for (size_t i = 0; i < batch->jobs.count; i++) {
        struct job *job = deque_at(&batch->jobs, i);
        const bool better =
            !best || job->spec->priority > best->spec->priority ||
            (job->spec->priority == best->spec->priority && flow_compare(job, best) > 0);
        if (better && suits(batch, job, member, round))
            best = job;
    }
    return best;
}

static Wire__Task *take_task(const struct batch *batch, struct job *job,
                             const struct member *member, enum round round)
{
    Wire__Task *task = round == FOR_QUEUES ? NULL : find_picky(batch, job, member);
    if (task)
        deque_remove(&job->picky, task);
    return task ? task : flow_take(job, member);
}

static bool lend_one(struct batch *batch, struct member *member, enum round round)
{
    if (!member_takes_work(member) ||
        (round != FOR_QUEUES && member->borrowed >= member->hello->slots))
        return false;
    struct job *job = choose_job(batch, member, round);
    if (!job)
        return false;
    struct ballot *ballot = ballot_choose(batch, job, member, round == FOR_IDLE_SLOTS);
    Wire__Task *task = ballot ? NULL : take_task(batch, job, member, round);
    if (task && task->trouble[0]) {
        verdict_refuse(batch, job, task, task->trouble);
        return true;
    }
    struct share *share = share_of(job, member);
    if (task && !quorum_duplicates(job->spec)) {
        task->lease = job->spec->as_one ? cohort_lease(batch, job, task) : ++batch->last_lease;
        task->hops = 0;
        loan_open(job, share, task, NULL);
    } else {
        task = ballot_lend(job, ballot ? ballot : ballot_open(job, task), share,
                           ++batch->last_lease, round == FOR_IDLE_SLOTS);
    }
    if (!share->unsent.count)
        deque_push_back(&job->mailing, share);
    deque_push_back(&share->unsent, task);
    return true;
}

/* Appends the members in that range that took a task. */
static void offer_round(struct batch *batch, enum round round, size_t index, size_t end,
                        struct deque *takers)
{
    while (index < end) {
        struct member *member = round == FOR_QUEUES ? deque_at(&batch->members, index++)
                                                    : member_next_vacant(batch, &index, end);
        if (!member)
            return;
        if (lend_one(batch, member, round))
            deque_push_back(takers, member);
    }
}

/* One task each, round and round, so that a few tasks spread over many workers. */
static void deal(struct batch *batch, enum round round)
{
    struct deque hungry = {0};
    const size_t count = batch->members.count, first = count ? batch->turn % count : 0;
    offer_round(batch, round, first, count, &hungry);
    offer_round(batch, round, 0, first, &hungry);
    batch->turn += hungry.count;
    for (struct member *member; (member = deque_pop_front(&hungry));)
        if (lend_one(batch, member, round))
            deque_push_back(&hungry, member);
    deque_free(&hungry, NULL);
}

static void send_loan(struct batch *batch, const struct job *job, struct share *share)
{
    Wire__Loan loan = WIRE__LOAN__INIT;
    loan.job = job->id;
    loan.total = job->total;
    loan.spec = share->has_spec ? NULL : job->spec;
    loan.digest = loan.spec ? job->digest : 0;
    loan.tasks = alloc_zeroed(share->unsent.count, sizeof(Wire__Task *));
    Wire__Task *copies = alloc_zeroed(share->unsent.count, sizeof *copies);
    for (size_t bytes = 0; share->unsent.count && bytes < LOAN_BYTES;) {
        Wire__Task *task = &copies[loan.n_tasks];
        *task = *(Wire__Task *)deque_pop_front(&share->unsent);
        /* Another machine has the same bytes as input_blob. */
        if (share->member->node != COORDINATOR_NODE)
            task->n_input = 0;
        loan.tasks[loan.n_tasks++] = task;
        bytes += wire__task__get_packed_size(task);
    }
    share->has_spec = true;
    share->recalling = false;
    outbox_send(batch->outbox, share->member->node, MESSAGE(LOAN, loan, &loan));
    free(loan.tasks);
    free(copies);
    /* A refused task may have halted the job since this one was dealt. */
    if (!job_may_start(job))
        loan_recall_from(batch, share->member, job->id, job_cause_kills(job->cause), false);
}

static bool someone_is_idle(const struct batch *batch, const struct job *job)
{
    size_t index = 0;
    for (const struct member *member;
         (member = member_next_vacant(batch, &index, batch->members.count));) {
        const struct share *share = map_get(&job->shares, member->node);
        const bool trusted = !share || (!share->quarantine &&
                                        (share->successes || !(share->doubts + share->held.count)));
        if (member_takes_work(member) && trusted && has_room(member, job, share, false))
            return true;
    }
    return false;
}

/* Tasks that wait at one worker go back when another is idle, or another job wants the slots. */
static void reclaim_surplus(struct batch *batch, struct job *job, size_t lending)
{
    const bool contested = lending > (size_t)is_lending(batch, job);
    const bool has_more = job_has_waiting(job) || job->loading;
    if (batch->jobs.count == 1 && job->loans.count == job->running)
        return;
    if (!contested && (has_more || theft_applies(job->spec) || !someone_is_idle(batch, job)))
        return;
    size_t cursor = 0;
    for (struct share *share; (share = map_next(&job->shares, &cursor));) {
        const struct member *member = share->member;
        if (share->recalling || member->state != MEMBER_READY || !share->borrowed ||
            member->borrowed <= member->hello->slots)
            continue;
        share->recalling = true;
        share->crew_version = 0;
        job->pace = (struct pace){0};
        loan_recall_from(batch, member, job->id, false, false);
    }
}

static size_t count_jobs(const struct batch *batch,
                         bool (*holds)(const struct batch *, const struct job *))
{
    size_t count = 0;
    for (size_t i = 0; i < batch->jobs.count; i++)
        count += holds(batch, deque_at(&batch->jobs, i));
    return count;
}

/* After the jobs that go before them have taken what they can. */
static void start_gangs(struct batch *batch)
{
    for (struct job *gang; (gang = gang_arrange(batch));) {
        gang->stands_back = false;
        deal(batch, FOR_SLOTS);
        if (!gang->loans.count)
            return;
        gang_arrange(batch);
        deal(batch, FOR_SLOTS);
    }
}

void lend_all(struct batch *batch)
{
    gang_arrange(batch);
    if (flow_go_home(batch, true))
        deal(batch, FOR_SLOTS);
    flow_go_home(batch, false);
    if (count_jobs(batch, is_lending))
        deal(batch, FOR_SLOTS);
    start_gangs(batch);
    if (count_jobs(batch, is_speculating))
        deal(batch, FOR_IDLE_SLOTS);
    if (count_jobs(batch, is_lending) == 1 && count_jobs(batch, is_brisk))
        deal(batch, FOR_QUEUES);
    const size_t lending = count_jobs(batch, is_lending);
    for (size_t i = 0; i < batch->jobs.count; i++) {
        struct job *job = deque_at(&batch->jobs, i);
        for (struct share *share; (share = deque_pop_front(&job->mailing));)
            while (share->unsent.count)
                send_loan(batch, job, share);
        if (theft_applies(job->spec) && !crew_rests(batch, job) &&
            lending == (size_t)is_lending(batch, job))
            crew_announce(batch, job);
        if (job->loans.count && !job->spec->together)
            reclaim_surplus(batch, job, lending);
    }
}
