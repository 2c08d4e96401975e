#include "core/worker/unsettled.h"

#include "core/worker/worker.h"
#include "wire/blobs.h"
#include "wire/proto.h"
#include "wire/result.h"

enum { GATHER_BYTES = 256 << 10, RESULT_BYTES = 256 };

static void send_gathered(struct worker *worker)
{
    Wire__Results batch = WIRE__RESULTS__INIT;
    batch.results = (Wire__Result **)(void *)worker->unsettled.gathered.data;
    batch.n_results = worker->unsettled.gathered.size / sizeof(Wire__Result *);
    if (batch.n_results)
        outbox_send(worker->outbox, COORDINATOR_NODE, MESSAGE(RESULTS, results, &batch));
    buffer_clear(&worker->unsettled.gathered);
    worker->unsettled.gathered_bytes = 0;
}

void unsettled_settle(struct worker *worker, uint64_t lease)
{
    Wire__Result *result = map_take(&worker->unsettled.results, lease);
    if (!result)
        return;
    send_gathered(worker); /* it is among them if a lease was lent twice */
    effects_add_borrowed(&worker->outbox->effects,
                         &(struct effect){EFFECT_RELEASE, .result = result});
    effects_adopt(&worker->outbox->effects, result);
}

void unsettled_resend(struct worker *worker, uint64_t lease)
{
    Wire__Result *kept = map_get(&worker->unsettled.results, lease);
    if (kept && worker->link.welcomed)
        outbox_send(worker->outbox, COORDINATOR_NODE, MESSAGE(RESULT, result, kept));
}

void unsettled_resend_all(struct worker *worker)
{
    size_t cursor = 0;
    for (Wire__Result *kept; (kept = map_next(&worker->unsettled.results, &cursor));)
        outbox_send(worker->outbox, COORDINATOR_NODE, MESSAGE(RESULT, result, kept));
}

void unsettled_keep(struct worker *worker, const Wire__Result *result)
{
    unsettled_settle(worker, result->lease);
    map_put(&worker->unsettled.results, result->lease, proto_copy(result));
}

static bool has_blobs(const Wire__Result *result)
{
    struct deque blobs = {0};
    blobs_of_result(result, &blobs);
    const bool any = blobs.count;
    deque_free(&blobs, NULL);
    return any;
}

void unsettled_gather(struct worker *worker, bool more)
{
    worker->unsettled.gathering = more;
    if (!more || worker->unsettled.gathered_bytes >= GATHER_BYTES)
        send_gathered(worker);
}

static void gather(struct worker *worker, const Wire__Result *kept)
{
    buffer_add(&worker->unsettled.gathered, &kept, sizeof(Wire__Result *));
    worker->unsettled.gathered_bytes +=
        RESULT_BYTES + (kept->out ? kept->out->size : 0) + (kept->err ? kept->err->size : 0);
}

void unsettled_send(struct worker *worker, Wire__Result *result)
{
    const bool remote = worker->outbox->node != COORDINATOR_NODE;
    /* One that is lost with its link is simply not claimed on the next, unless it is kept, or
     * the next Hello has already gone. */
    result->kept = has_blobs(result) ||
                   (remote && (result->kind == WIRE__RESULT__KIND__RAN || !worker->link.welcomed));
    if (result->kept)
        unsettled_keep(worker, result);
    if (result->kept && remote)
        effects_add_borrowed(
            &worker->outbox->effects,
            &(struct effect){EFFECT_KEEP,
                             .result = map_get(&worker->unsettled.results, result->lease)});
    if (worker->link.welcomed && worker->unsettled.gathering && result->kept &&
        result_is_inline(result))
        gather(worker, map_get(&worker->unsettled.results, result->lease));
    else if (worker->link.welcomed)
        outbox_send(worker->outbox, COORDINATOR_NODE, MESSAGE(RESULT, result, result));
}

void unsettled_free(struct unsettled *unsettled)
{
    buffer_free(&unsettled->gathered);
    map_free(&unsettled->results, proto_free);
}
