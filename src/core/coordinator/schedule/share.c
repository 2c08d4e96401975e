#include "core/coordinator/schedule/share.h"

#include "core/coordinator/coordinator.h"
#include "core/coordinator/job.h"
#include "core/coordinator/member.h"
#include "wire/amount.h"

#include <assert.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum {
    MIN_SLOT_US = 1000000, /* so that in a new pool a head start of a moment decides nothing */
    /* A restart loses the use since the last write, which should be a small part of it. */
    SAVE_PARTS = 8,
    MIN_SAVE_MS = 1000,
    MAX_SAVE_MS = 10000,
};

#define BEHIND_PART 0.95
#define MEAN_LIFE_MS (SHARE_HALF_LIFE_MS / M_LN2)

/* One owner's loans that may be queued at one member. */
struct share_queue {
    struct share *share;
    uint64_t loans;
    uint64_t lanes;  /* of those, as many as their jobs' -j lets run */
    uint64_t weight; /* of them all */
    uint64_t work;   /* their weights times their costs */
    uint64_t held;
};

static double decay_over(uint64_t span_ms)
{
    return exp(-(double)span_ms / MEAN_LIFE_MS);
}

static double grow_recent(const struct share *share, double decay)
{
    return share->recent_us * decay + (double)share->held * MEAN_LIFE_MS * (1 - decay);
}

double share_recent_us(const struct share *share, uint64_t now_ms)
{
    const uint64_t then_ms = share->jobs ? share->all->counted_ms : share->idle_since_ms;
    return grow_recent(share, decay_over(now_ms - MIN(then_ms, now_ms)));
}

/* It must come before any change of what is held. */
static void count_time(struct coordinator *coordinator)
{
    struct shares *shares = &coordinator->shares;
    const uint64_t now_ms = coordinator->outbox->now_ms;
    if (now_ms <= shares->counted_ms)
        return;
    const uint64_t span_ms = now_ms - shares->counted_ms;
    const double decay = decay_over(span_ms);
    shares->counted_ms = now_ms;
    shares->recent_us = 0;
    for (size_t i = 0; i < shares->active.count; i++) {
        struct share *share = deque_at(&shares->active, i);
        share->recent_us = grow_recent(share, decay);
        share->unsaved.slot_us += share->held * span_ms;
        share->unsaved.gpu_us += share->gpus * span_ms * 1000;
        shares->recent_us += share->recent_us;
    }
}

static struct share *add(struct shares *shares, const char *owner)
{
    struct share *share = alloc_zeroed(1, sizeof *share);
    *share = (struct share){.all = shares,
                            .owner = alloc_string(owner),
                            .index = shares->list.count,
                            .unsaved = WIRE__USAGE__INIT,
                            .classes.awake.is_before = task_class_is_before,
                            .gangs.is_before = ready_queue_is_before};
    deque_push_back(&shares->list, share);
    return share;
}

void shares_recover(struct coordinator *coordinator, const Wire__Recovery *recovery)
{
    const uint64_t now_ms = coordinator->outbox->now_ms;
    coordinator->shares.unix_offset_ms = recovery->unix_us / 1000 - now_ms;
    for (size_t i = 0; i < recovery->n_usages; i++) {
        const Wire__Usage *usage = recovery->usages[i];
        const uint64_t age_us = recovery->unix_us - MIN(usage->unix_us, recovery->unix_us);
        struct share *share = add(&coordinator->shares, usage->owner);
        share->recent_us = usage->recent_us * decay_over(age_us / 1000);
        share->idle_since_ms = now_ms;
    }
}

static struct share *find(const struct deque *shares, const char *owner)
{
    for (size_t i = 0; i < shares->count; i++)
        if (strcmp(((const struct share *)deque_at(shares, i))->owner, owner) == 0)
            return deque_at(shares, i);
    return NULL;
}

struct share *share_acquire(struct coordinator *coordinator, const char *owner)
{
    struct shares *shares = &coordinator->shares;
    struct share *share = find(&shares->active, owner);
    if (!share) {
        count_time(coordinator);
        share = find(&shares->list, owner);
        share = share ? share : add(shares, owner);
        share->recent_us = share_recent_us(share, shares->counted_ms);
        shares->recent_us += share->recent_us;
        deque_push_back(&shares->active, share);
    }
    share->jobs++;
    return share;
}

static bool has_unsaved(const struct share *share)
{
    return share->owner[0] && (share->unsaved.slot_us || share->unsaved.cpu_us);
}

static void save(struct coordinator *coordinator, struct share *share)
{
    if (!has_unsaved(share))
        return;
    const struct shares *shares = &coordinator->shares;
    share->unsaved.owner = share->owner;
    share->unsaved.recent_us = share->recent_us;
    share->unsaved.unix_us = (shares->counted_ms + shares->unix_offset_ms) * 1000;
    outbox_write(coordinator->outbox, LEDGER_WRITE(USAGE, usage, &share->unsaved), false);
    wire__usage__init(&share->unsaved);
}

void share_release(struct coordinator *coordinator, struct share *share)
{
    count_time(coordinator);
    if (!share->held)
        save(coordinator, share);
    if (--share->jobs > 0)
        return;
    assert(!share->held && !share->gpus);
    share->idle_since_ms = coordinator->shares.counted_ms;
    deque_remove(&coordinator->shares.active, share);
}

uint64_t share_weigh(const struct loan *loan)
{
    static const char *const names[] = {AMOUNT_CPUS, AMOUNT_MEMORY};
    const Wire__Hello *worker = loan->job_worker->member->hello;
    double slots = 1;
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const uint64_t need = needs_amount(loan_needs(loan), names[i]);
        const uint64_t supply =
            need ? amount_of(worker->resources, worker->n_resources, names[i]) : 0;
        if (supply)
            slots = fmax(slots, worker->slots * (double)MIN(need, supply) / (double)supply);
    }
    return (uint64_t)(slots * SHARE_SLOT);
}

static struct share_queue *queues_of(const struct member *member, size_t *count)
{
    *count = member->share_slots.queues.size / sizeof(struct share_queue);
    return (struct share_queue *)(void *)member->share_slots.queues.data;
}

static void count_queued(const struct loan *loan, int sign)
{
    struct job_worker *job_worker = loan->job_worker;
    struct member *member = job_worker->member;
    struct share *share = job_worker->job->share;
    size_t count, index = 0;
    for (const struct share_queue *queues = queues_of(member, &count);
         index < count && queues[index].share != share;)
        index++;
    if (index == count)
        buffer_add(&member->share_slots.queues, &(struct share_queue){.share = share},
                   sizeof(struct share_queue));
    struct share_queue *queues = queues_of(member, &count), *queue = &queues[index];
    const uint32_t limit = job_worker->job->spec->max_slots;
    const size_t others = sign > 0 ? job_worker->queued++ : --job_worker->queued;
    queue->loans += (uint64_t)sign;
    queue->lanes += !limit || others < limit ? (uint64_t)sign : 0;
    queue->weight += (uint64_t)sign * loan->weight;
    queue->work += (uint64_t)sign * loan->weight * (loan->cost_us + 1);
    if (queue->loans)
        return;
    share->held -= queue->held;
    *queue = queues[count - 1];
    buffer_resize(&member->share_slots.queues, (count - 1) * sizeof *queue);
}

static uint64_t count_wanted(const struct share_queue *queue)
{
    return queue->lanes == queue->loans ? queue->weight
                                        : queue->weight * queue->lanes / queue->loans;
}

static void divide_slots(const struct member *member)
{
    size_t count;
    struct share_queue *queues = queues_of(member, &count);
    const uint64_t slots = (uint64_t)member->hello->slots * SHARE_SLOT;
    const uint64_t left = slots - MIN(member->share_slots.taken, slots);
    uint64_t wanted = 0, work = 0;
    for (size_t i = 0; i < count; i++) {
        wanted += count_wanted(&queues[i]);
        work += queues[i].work;
    }
    for (struct share_queue *queue = queues; count > 0; queue++, count--) {
        const uint64_t part =
            wanted <= left ? left : (uint64_t)((double)left * ((double)queue->work / (double)work));
        queue->share->held -= queue->held;
        queue->held = MIN(count_wanted(queue), part);
        queue->share->held += queue->held;
    }
}

static bool has_own_slot(const struct loan *loan)
{
    return !loan->unstored && (!loan->ahead || loan->started);
}

void share_count_loan(const struct loan *loan, int sign)
{
    struct member *member = loan->job_worker->member;
    const struct job *job = loan->job_worker->job;
    count_time(job->coordinator);
    if (has_own_slot(loan)) {
        job->share->held += (uint64_t)sign * loan->weight;
        job->share->gpus += (uint64_t)sign * needs_amount(loan_needs(loan), AMOUNT_GPUS);
        member->share_slots.taken += (uint64_t)sign * loan->weight;
    } else if (!loan->unstored) {
        count_queued(loan, sign);
    }
    divide_slots(member);
}

/* Calls share a process, and nothing measures the CPU time of one. */
void share_count_result(const struct job *job, const Wire__Result *result)
{
    job->share->unsaved.cpu_us += job->spec->function ? result->runtime_us : result->cpu_us;
}

void shares_advance(struct coordinator *coordinator)
{
    struct shares *shares = &coordinator->shares;
    if (!shares->active.count)
        return;
    count_time(coordinator);
    shares->slot_us =
        fmax(shares->recent_us / (double)MAX(coordinator->members.slots, 1), MIN_SLOT_US);
}

void shares_save(struct coordinator *coordinator)
{
    struct shares *shares = &coordinator->shares;
    struct outbox *outbox = coordinator->outbox;
    const bool is_due = shares->save_ms && outbox_is_due(outbox, shares->save_ms);
    if (shares->save_ms && !is_due)
        return;
    bool goes_on = false;
    for (size_t i = 0; !coordinator->disk_trouble && i < shares->active.count; i++) {
        struct share *share = deque_at(&shares->active, i);
        if (is_due)
            save(coordinator, share);
        goes_on = goes_on || has_unsaved(share) || (share->owner[0] && share->held);
    }
    const uint64_t wait_ms = (uint64_t)shares->slot_us / 1000 / SAVE_PARTS;
    shares->save_ms = goes_on ? outbox->now_ms + MIN(MAX(wait_ms, MIN_SAVE_MS), MAX_SAVE_MS) : 0;
    if (goes_on)
        outbox_is_due(outbox, shares->save_ms);
}

static double standing_of(const struct share *share)
{
    return share->recent_us + share->all->slot_us * (double)share->held / SHARE_SLOT;
}

bool share_is_before(const struct share *one, const struct share *other)
{
    const double left = standing_of(one), right = standing_of(other);
    return left < right || (left <= right && one->index < other->index);
}

/* Holding as many slots is not enough for one who is behind. Each of theirs goes to the queue when
 * its task ends, and comes back only once that has drained. */
bool share_is_owed(const struct share *share, const struct share *holder)
{
    const bool is_behind = share->recent_us < BEHIND_PART * holder->recent_us;
    return standing_of(share) + (is_behind ? 0 : share->all->slot_us) < standing_of(holder);
}

size_t shares_check(const struct coordinator *coordinator)
{
    const struct shares *shares = &coordinator->shares;
    uint64_t held = 0;
    size_t jobs = 0;
    for (size_t i = 0; i < shares->active.count; i++) {
        held += ((const struct share *)deque_at(&shares->active, i))->held;
        jobs += ((const struct share *)deque_at(&shares->active, i))->jobs;
    }
    for (size_t i = 0; i < coordinator->members.list.count; i++) {
        const struct member *member = deque_at(&coordinator->members.list, i);
        size_t count;
        const struct share_queue *queues = queues_of(member, &count);
        assert(member->borrowed || (!member->share_slots.taken && !count));
        held -= member->share_slots.taken;
        while (count > 0)
            held -= queues[--count].held;
    }
    assert(held == 0 && jobs == coordinator->jobs.count);
    return shares->active.count;
}

static void share_free(void *pointer)
{
    struct share *share = pointer;
    class_order_free(&share->classes);
    heap_free(&share->gangs);
    free(share->owner);
    free(share);
}

void shares_free(struct shares *shares)
{
    deque_free(&shares->list, share_free);
    deque_free(&shares->active, NULL);
}
