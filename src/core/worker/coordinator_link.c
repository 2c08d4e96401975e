#include "core/worker/coordinator_link.h"

#include "core/worker/slots.h"
#include "core/worker/unsettled.h"
#include "core/worker/worker.h"
#include "core/worker/worker_job.h"

#include <stdlib.h>

void coordinator_link_init(struct coordinator_link *link, uint64_t node)
{
    link->welcomed = node == COORDINATOR_NODE;
}

static void add_claim(Wire__Hello *hello, Wire__Claim *claims, Wire__Claim claim)
{
    Wire__Claim *place = &claims[hello->n_claims];
    *place = claim;
    hello->claims[hello->n_claims++] = place;
}

void coordinator_link_announce(struct worker *worker, bool update)
{
    Wire__Hello hello = *worker->capacity;
    hello.update = update;
    hello.owner_busy = worker->owner.why;
    size_t most = worker->slots.used + worker->unsettled.results.count;
    for (size_t i = 0; i < worker->worker_jobs.count; i++) {
        const struct worker_job *worker_job = deque_at(&worker->worker_jobs, i);
        most += worker_job->queue.count + worker_job->thief.ceded.count;
    }
    Wire__Claim *claims = alloc_zeroed(most, sizeof *claims);
    hello.claims = alloc_zeroed(most, sizeof(Wire__Claim *));
    hello.jobs = alloc_zeroed(worker->worker_jobs.count, sizeof *hello.jobs);
    hello.job_digests = alloc_zeroed(worker->worker_jobs.count, sizeof *hello.job_digests);

    for (size_t i = 0; i < worker->worker_jobs.count; i++) {
        const struct worker_job *worker_job = deque_at(&worker->worker_jobs, i);
        if (worker_job->replaced)
            continue;
        hello.jobs[hello.n_jobs++] = worker_job->job;
        hello.job_digests[hello.n_job_digests++] = worker_job->digest;
        for (size_t k = 0; k < worker_job->queue.count; k++)
            add_claim(&hello, claims,
                      worker_job_claim(worker_job, deque_at(&worker_job->queue, k)));
        for (size_t k = 0; k < worker_job->thief.ceded.count; k++) {
            const struct ceded *ceded = deque_at(&worker_job->thief.ceded, k);
            Wire__Claim claim = worker_job_claim(worker_job, ceded->task);
            claim.finished = true; /* so it is not voided, in case it has been stolen back */
            claim.ceded = true;
            add_claim(&hello, claims, claim);
        }
    }
    for (uint32_t i = 0; i < worker->slots.count; i++)
        if (worker->slots.attempts[i].worker_job &&
            worker->slots.attempts[i].fate != ATTEMPT_CANCELLED)
            add_claim(&hello, claims,
                      worker_job_claim(worker->slots.attempts[i].worker_job,
                                       worker->slots.attempts[i].task));
    /* A task that was given back is not claimed, or it might displace a later loan of itself. */
    size_t cursor = 0;
    for (const Wire__Result *kept; (kept = map_next(&worker->unsettled.results, &cursor));)
        if (kept->kind == WIRE__RESULT__KIND__RAN)
            add_claim(&hello, claims,
                      (Wire__Claim){PROTOBUF_C_MESSAGE_INIT(&wire__claim__descriptor),
                                    .job = kept->job, .task = kept->task, .lease = kept->lease,
                                    .attempt = kept->attempt, .hops = kept->hops,
                                    .count = kept->count, .digest = kept->digest,
                                    .finished = true});

    outbox_send(worker->outbox, COORDINATOR_NODE, MESSAGE(HELLO, hello, &hello));
    free(hello.jobs);
    free(hello.job_digests);
    free(hello.claims);
    free(claims);
}

void coordinator_link_changed(struct worker *worker, bool linked)
{
    worker->link.linked = linked;
    worker->link.welcomed = false;
    if (linked && worker->capacity)
        coordinator_link_announce(worker, false);
}

void coordinator_link_welcome(struct worker *worker, const Wire__Welcome *welcome)
{
    struct map voided = {0};
    /* A range may have been split since it was claimed. */
    for (size_t i = 0; i < welcome->n_void_leases; i++)
        for (uint32_t k = 0; k < welcome->void_counts[i]; k++)
            map_put(&voided, welcome->void_leases[i] + k, worker);
    for (size_t i = 0; i < worker->worker_jobs.count; i++)
        worker_job_welcome(deque_at(&worker->worker_jobs, i), &voided);
    for (uint32_t i = 0; i < worker->slots.count; i++)
        if (worker->slots.attempts[i].worker_job &&
            map_get(&voided, worker->slots.attempts[i].task->lease))
            slots_kill(worker, &worker->slots.attempts[i], ATTEMPT_CANCELLED);
    map_free(&voided, NULL);

    /* Each of these is sent again, and gets its Proceed then. */
    size_t cursor = 0;
    for (const Wire__Result *kept; (kept = map_next(&worker->unsettled.results, &cursor));)
        if (kept->holds_job && worker_find_job(worker, kept->job))
            worker_job_hold(worker_find_job(worker, kept->job), 1);
    worker->link.welcomed = true;
    slots_report_again(&worker->slots);
    unsettled_resend_all(worker);
}
