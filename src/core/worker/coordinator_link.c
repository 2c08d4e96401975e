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

void tie_announce(struct work *work, bool update)
{
    Wire__Hello hello = *work->capacity;
    hello.update = update;
    hello.owner_busy = work->owner.why;
    size_t most = work->running + work->kept.count;
    for (size_t i = 0; i < work->guests.count; i++) {
        const struct guest *guest = deque_at(&work->guests, i);
        most += guest->queue.count + guest->thief.ceded.count;
    }
    Wire__Claim *claims = alloc_zeroed(most, sizeof *claims);
    hello.claims = alloc_zeroed(most, sizeof(Wire__Claim *));
    hello.jobs = alloc_zeroed(work->guests.count, sizeof *hello.jobs);
    hello.job_digests = alloc_zeroed(work->guests.count, sizeof *hello.job_digests);

    for (size_t i = 0; i < work->guests.count; i++) {
        const struct guest *guest = deque_at(&work->guests, i);
        if (guest->replaced)
            continue;
        hello.jobs[hello.n_jobs++] = guest->job;
        hello.job_digests[hello.n_job_digests++] = guest->digest;
        for (size_t k = 0; k < guest->queue.count; k++)
            add_claim(&hello, claims, work_claim(guest, deque_at(&guest->queue, k)));
        for (size_t k = 0; k < guest->thief.ceded.count; k++) {
            const struct ceded *ceded = deque_at(&guest->thief.ceded, k);
            Wire__Claim claim = work_claim(guest, ceded->task);
            claim.finished = true; /* so it is not voided, in case it has been stolen back */
            claim.ceded = true;
            add_claim(&hello, claims, claim);
        }
    }
    for (uint32_t i = 0; i < work->slot_count; i++)
        if (work->slots[i].guest && work->slots[i].fate != ATTEMPT_CANCELLED)
            add_claim(&hello, claims, work_claim(work->slots[i].guest, work->slots[i].task));
    /* A task that was given back is not claimed, or it might displace a later loan of itself. */
    size_t cursor = 0;
    for (const Wire__Result *kept; (kept = map_next(&work->kept, &cursor));)
        if (kept->kind == WIRE__RESULT__KIND__RAN)
            add_claim(&hello, claims,
                      (Wire__Claim){PROTOBUF_C_MESSAGE_INIT(&wire__claim__descriptor),
                                    .job = kept->job, .task = kept->task, .lease = kept->lease,
                                    .attempt = kept->attempt, .hops = kept->hops,
                                    .digest = kept->digest, .finished = true});

    outbox_send(work->outbox, COORDINATOR_NODE, MESSAGE(HELLO, hello, &hello));
    free(hello.jobs);
    free(hello.job_digests);
    free(hello.claims);
    free(claims);
}

void tie_changed(struct work *work, bool linked)
{
    work->linked = linked;
    work->welcomed = false;
    if (linked && work->capacity)
        tie_announce(work, false);
}

static void send_gathered(struct work *work)
{
    Wire__Results batch = WIRE__RESULTS__INIT;
    batch.results = (Wire__Result **)(void *)work->gathered.data;
    batch.n_results = work->gathered.size / sizeof(Wire__Result *);
    if (batch.n_results)
        outbox_send(work->outbox, COORDINATOR_NODE, MESSAGE(RESULTS, results, &batch));
    buffer_clear(&work->gathered);
    work->gathered_bytes = 0;
}

void tie_settle(struct work *work, uint64_t lease)
{
    Wire__Result *result = map_take(&work->kept, lease);
    if (!result)
        return;
    send_gathered(work); /* it is among them if a lease was lent twice */
    outbox_emit(work->outbox, &(struct effect){EFFECT_RELEASE, .result = result});
    proto_free(result);
}

static void drop_queued(struct guest *guest, const struct map *voided)
{
    for (size_t left = guest->queue.count; left > 0; left--) {
        Wire__Task *task = deque_pop_front(&guest->queue);
        if (map_get(voided, task->lease))
            proto_free(task);
        else
            deque_push_back(&guest->queue, task);
    }
}

void tie_welcome(struct work *work, const Wire__Welcome *welcome)
{
    struct map voided = {0};
    for (size_t i = 0; i < welcome->n_void_leases; i++) {
        map_put(&voided, welcome->void_leases[i], work);
    }
    for (size_t i = 0; i < work->guests.count; i++)
        drop_queued(deque_at(&work->guests, i), &voided);
    for (uint32_t i = 0; i < work->slot_count; i++)
        if (work->slots[i].guest && map_get(&voided, work->slots[i].task->lease))
            attempt_kill(work, &work->slots[i], ATTEMPT_CANCELLED);
    map_free(&voided, NULL);

    work->welcomed = true;
    size_t cursor = 0;
    for (Wire__Result *kept; (kept = map_next(&work->kept, &cursor));)
        outbox_send(work->outbox, COORDINATOR_NODE, MESSAGE(RESULT, result, kept));
}

void tie_resend(struct work *work, uint64_t lease)
{
    Wire__Result *kept = map_get(&work->kept, lease);
    if (kept && work->welcomed)
        outbox_send(work->outbox, COORDINATOR_NODE, MESSAGE(RESULT, result, kept));
}

void tie_restore(struct work *work, const Wire__Result *result)
{
    tie_settle(work, result->lease);
    map_put(&work->kept, result->lease, proto_copy(result));
}

static bool has_blobs(const Wire__Result *result)
{
    struct deque blobs = {0};
    blobs_of_result(result, &blobs);
    const bool any = blobs.count;
    deque_free(&blobs, NULL);
    return any;
}

void tie_gather(struct work *work, bool more)
{
    work->gathering = more;
    if (!more || work->gathered_bytes >= GATHER_BYTES)
        send_gathered(work);
}

static void gather(struct work *work, const Wire__Result *kept)
{
    buffer_add(&work->gathered, &kept, sizeof(Wire__Result *));
    work->gathered_bytes +=
        RESULT_BYTES + (kept->out ? kept->out->size : 0) + (kept->err ? kept->err->size : 0);
}

void tie_send_result(struct work *work, Wire__Result *result)
{
    const bool remote = work->outbox->node != COORDINATOR_NODE;
    /* One that is lost with its link is simply not claimed on the next, unless it is kept, or
     * the next Hello has already gone. */
    result->kept = has_blobs(result) ||
                   (remote && (result->kind == WIRE__RESULT__KIND__RAN || !work->welcomed));
    if (result->kept)
        tie_restore(work, result);
    if (result->kept && remote)
        outbox_emit(work->outbox, &(struct effect){EFFECT_KEEP, .result = result});
    if (work->welcomed && work->gathering && result->kept && result_is_inline(result))
        gather(work, map_get(&work->kept, result->lease));
    else if (work->welcomed)
        outbox_send(work->outbox, COORDINATOR_NODE, MESSAGE(RESULT, result, result));
}
