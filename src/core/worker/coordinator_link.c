#include "core/worker/worker.h"

#include "wire/blobs.h"
#include "wire/proto.h"
#include "wire/result.h"

#include <stdlib.h>

enum { GATHER_BYTES = 256 << 10, RESULT_BYTES = 256 };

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
    size_t most = worker->running + worker->kept.count;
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
            add_claim(&hello, claims, worker_claim(worker_job, deque_at(&worker_job->queue, k)));
        for (size_t k = 0; k < worker_job->thief.ceded.count; k++) {
            const struct ceded *ceded = deque_at(&worker_job->thief.ceded, k);
            Wire__Claim claim = worker_claim(worker_job, ceded->task);
            claim.finished = true; /* so it is not voided, in case it has been stolen back */
            claim.ceded = true;
            add_claim(&hello, claims, claim);
        }
    }
    for (uint32_t i = 0; i < worker->slot_count; i++)
        if (worker->slots[i].worker_job && worker->slots[i].fate != ATTEMPT_CANCELLED)
            add_claim(&hello, claims,
                      worker_claim(worker->slots[i].worker_job, worker->slots[i].task));
    /* A task that was given back is not claimed, or it might displace a later loan of itself. */
    size_t cursor = 0;
    for (const Wire__Result *kept; (kept = map_next(&worker->kept, &cursor));)
        if (kept->kind == WIRE__RESULT__KIND__RAN)
            add_claim(&hello, claims,
                      (Wire__Claim){PROTOBUF_C_MESSAGE_INIT(&wire__claim__descriptor),
                                    .job = kept->job, .task = kept->task, .lease = kept->lease,
                                    .attempt = kept->attempt, .hops = kept->hops,
                                    .digest = kept->digest, .finished = true});

    outbox_send(worker->outbox, COORDINATOR_NODE, MESSAGE(HELLO, hello, &hello));
    free(hello.jobs);
    free(hello.job_digests);
    free(hello.claims);
    free(claims);
}

void coordinator_link_changed(struct worker *worker, bool linked)
{
    worker->linked = linked;
    worker->welcomed = false;
    if (linked && worker->capacity)
        coordinator_link_announce(worker, false);
}

static void send_gathered(struct worker *worker)
{
    Wire__Results batch = WIRE__RESULTS__INIT;
    batch.results = (Wire__Result **)(void *)worker->gathered.data;
    batch.n_results = worker->gathered.size / sizeof(Wire__Result *);
    if (batch.n_results)
        outbox_send(worker->outbox, COORDINATOR_NODE, MESSAGE(RESULTS, results, &batch));
    buffer_clear(&worker->gathered);
    worker->gathered_bytes = 0;
}

void coordinator_link_settle(struct worker *worker, uint64_t lease)
{
    Wire__Result *result = map_take(&worker->kept, lease);
    if (!result)
        return;
    send_gathered(worker); /* it is among them if a lease was lent twice */
    effects_add_borrowed(&worker->outbox->effects,
                         &(struct effect){EFFECT_RELEASE, .result = result});
    effects_adopt(&worker->outbox->effects, result);
}

static void drop_queued(struct worker_job *worker_job, const struct map *voided)
{
    for (size_t left = worker_job->queue.count; left > 0; left--) {
        Wire__Task *task = deque_pop_front(&worker_job->queue);
        if (map_get(voided, task->lease))
            proto_free(task);
        else
            deque_push_back(&worker_job->queue, task);
    }
}

void coordinator_link_welcome(struct worker *worker, const Wire__Welcome *welcome)
{
    struct map voided = {0};
    for (size_t i = 0; i < welcome->n_void_leases; i++) {
        map_put(&voided, welcome->void_leases[i], worker);
    }
    for (size_t i = 0; i < worker->worker_jobs.count; i++)
        drop_queued(deque_at(&worker->worker_jobs, i), &voided);
    for (uint32_t i = 0; i < worker->slot_count; i++)
        if (worker->slots[i].worker_job && map_get(&voided, worker->slots[i].task->lease))
            attempt_kill(worker, &worker->slots[i], ATTEMPT_CANCELLED);
    map_free(&voided, NULL);

    worker->welcomed = true;
    size_t cursor = 0;
    for (Wire__Result *kept; (kept = map_next(&worker->kept, &cursor));)
        outbox_send(worker->outbox, COORDINATOR_NODE, MESSAGE(RESULT, result, kept));
}

void coordinator_link_resend(struct worker *worker, uint64_t lease)
{
    Wire__Result *kept = map_get(&worker->kept, lease);
    if (kept && worker->welcomed)
        outbox_send(worker->outbox, COORDINATOR_NODE, MESSAGE(RESULT, result, kept));
}

void coordinator_link_restore(struct worker *worker, const Wire__Result *result)
{
    coordinator_link_settle(worker, result->lease);
    map_put(&worker->kept, result->lease, proto_copy(result));
}

static bool has_blobs(const Wire__Result *result)
{
    struct deque blobs = {0};
    blobs_of_result(result, &blobs);
    const bool any = blobs.count;
    deque_free(&blobs, NULL);
    return any;
}

void coordinator_link_gather(struct worker *worker, bool more)
{
    worker->gathering = more;
    if (!more || worker->gathered_bytes >= GATHER_BYTES)
        send_gathered(worker);
}

static void gather(struct worker *worker, const Wire__Result *kept)
{
    buffer_add(&worker->gathered, &kept, sizeof(Wire__Result *));
    worker->gathered_bytes +=
        RESULT_BYTES + (kept->out ? kept->out->size : 0) + (kept->err ? kept->err->size : 0);
}

void coordinator_link_send_result(struct worker *worker, Wire__Result *result)
{
    const bool remote = worker->outbox->node != COORDINATOR_NODE;
    /* One that is lost with its link is simply not claimed on the next, unless it is kept, or
     * the next Hello has already gone. */
    result->kept = has_blobs(result) ||
                   (remote && (result->kind == WIRE__RESULT__KIND__RAN || !worker->welcomed));
    if (result->kept)
        coordinator_link_restore(worker, result);
    if (result->kept && remote)
        effects_add_borrowed(
            &worker->outbox->effects,
            &(struct effect){EFFECT_KEEP, .result = map_get(&worker->kept, result->lease)});
    if (worker->welcomed && worker->gathering && result->kept && result_is_inline(result))
        gather(worker, map_get(&worker->kept, result->lease));
    else if (worker->welcomed)
        outbox_send(worker->outbox, COORDINATOR_NODE, MESSAGE(RESULT, result, result));
}
