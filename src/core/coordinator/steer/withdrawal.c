#include "core/coordinator/steer/withdrawal.h"

#include "core/coordinator/coordinator.h"
#include "core/coordinator/job.h"
#include "core/coordinator/member.h"
#include "wire/proto.h"
#include "wire/range.h"

#include <sys/param.h>

struct verdict {
    struct spans begun, lent, waiting;
    struct map borrowers; /* the job workers that have those that are lent, by node */
};

/* The seq is above all that the set has. */
static void append(struct spans *spans, uint64_t seq)
{
    if (!spans->count || spans->items[spans->count - 1]->last + 1 < seq) {
        spans->items = alloc_resize(spans->items, spans->count + 1, sizeof(Wire__Span *));
        spans->items[spans->count] = proto_new(&wire__span__descriptor);
        spans->items[spans->count++]->first = seq;
    }
    spans->items[spans->count - 1]->last = seq;
}

/* In a graph, a task's seq is its id. */
static void find_loans(const struct job *job, struct spans asked, struct map *loans)
{
    size_t cursor = 0;
    for (struct loan *loan; (loan = map_next(&job->loans.by_lease, &cursor));) {
        const Wire__Task *task = loan->task;
        if (!spans_overlap(asked, task->id, range_count(task)))
            continue;
        for (uint64_t id = task->id; id <= range_last_id(task); id++)
            if (spans_overlap(asked, id, 1))
                map_put(loans, id, loan);
    }
}

static void judge(const struct job *job, uint64_t id, const struct loan *loan,
                  struct verdict *verdict)
{
    if (loan && !loan->started)
        map_put(&verdict->borrowers, loan->job_worker->member->node, loan->job_worker);
    if (loan)
        append(loan->started ? &verdict->begun : &verdict->lent, id);
    else if (spans_overlap(job->steering.cancelled, id, 1) && id <= job->steering.last_cancelled)
        return;
    else if (dependencies_has_ended(job, id))
        append(&verdict->begun, id);
    else /* After a restart, a worker that is yet to report may be running it. */
        append(coordinator_awaits_reports(job->coordinator, job) ? &verdict->lent
                                                                 : &verdict->waiting,
               id);
}

static void reach_verdict(const struct job *job, struct spans asked, struct verdict *verdict)
{
    struct map loans = {0};
    find_loans(job, asked, &loans);
    for (size_t i = 0; i < asked.count; i++)
        for (uint64_t id = asked.items[i]->first; id <= asked.items[i]->last; id++)
            judge(job, id, map_get(&loans, id), verdict);
    map_free(&loans, NULL);
}

/* Returns why it refuses, or NULL. */
static const char *withdraw(struct job *job, const struct verdict *verdict)
{
    const char *refusal = steering_withdraw(job, verdict->waiting, verdict->lent);
    size_t cursor = 0;
    for (struct job_worker *borrower; (borrower = map_next(&verdict->borrowers, &cursor));)
        if (!refusal && borrower->member->state == MEMBER_READY)
            job_worker_recall_surplus(job->coordinator, job, borrower);
    return refusal;
}

static uint64_t count_slots(const struct job *job)
{
    const struct deque *members = &job->coordinator->members.list;
    const uint32_t most = job->spec->max_slots ? job->spec->max_slots : UINT32_MAX;
    uint64_t slots = 0;
    for (size_t i = 0; i < members->count; i++) {
        const struct member *member = deque_at(members, i);
        slots += member->state == MEMBER_LOST ? 0 : MIN(member->hello->slots, most);
    }
    return slots;
}

void withdrawal_receive(struct coordinator *coordinator, uint64_t from, const Wire__Steer *steer)
{
    struct job *job = coordinator_job(coordinator, steer->job);
    const struct spans asked = {steer->spans, steer->n_spans};
    const char *refusal = !job                ? "the job has ended"
                          : !job->spec->graph ? "the job is no graph"
                          : spans_count_tasks(asked) > WITHDRAWAL_MAX_TASKS
                              ? "it asks about too many tasks at once"
                              : NULL;
    struct verdict verdict = {0};
    Wire__Steered answer = WIRE__STEERED__INIT;
    bool must_last = false;
    if (!refusal) {
        reach_verdict(job, asked, &verdict);
        answer.slots = asked.count ? 0 : count_slots(job);
    }
    if (!refusal && steer->action == WIRE__STEER__ACTION__WITHDRAW) {
        refusal = withdraw(job, &verdict);
        must_last = !job->attached;
    }
    answer.question = steer->question;
    answer.refusal = proto_borrow(refusal ? refusal : "");
    answer.begun = verdict.begun.items;
    answer.n_begun = verdict.begun.count;
    answer.lent = verdict.lent.items;
    answer.n_lent = verdict.lent.count;
    (must_last ? outbox_send_when_durable : outbox_send)(coordinator->outbox, from,
                                                         MESSAGE(STEERED, steered, &answer));
    spans_free(&verdict.begun);
    spans_free(&verdict.lent);
    spans_free(&verdict.waiting);
    map_free(&verdict.borrowers, NULL);
}
