#include "client/pool/offer_reader.h"

#include "store/pins.h"
#include "wire/proto.h"
#include "wire/validate.h"

#include <inttypes.h>

/* An offer ends with the task that reaches one of these. */
enum { MAX_TASKS = 4096, MAX_BYTES = 1 << 20, MAX_INPUT_BYTES = 64 << 20 };

static bool add_task(Wire__Offer *offer, const struct source_task *item, const struct block *block,
                     struct packer *packer, struct error *error)
{
    if (item->args.size > VALIDATE_MAX_TASK_BYTES / 2)
        return fail(error, "the arguments of task %" PRIu64 " pass the limit of %d bytes",
                    item->seq, VALIDATE_MAX_TASK_BYTES / 2);
    Wire__Task task = WIRE__TASK__INIT;
    task.id = task.seq = item->seq;
    task.attempt = 1;
    task.args = (ProtobufCBinaryData){item->args.size, (uint8_t *)item->args.data};
    Wire__Task *whole = offer->tasks[offer->n_tasks++] = proto_copy(&task);
    return packer_pack(packer, whole, block, error);
}

Wire__Offer *offer_reader_read(struct source *source, struct packer *packer, uint64_t job,
                               uint64_t skip, struct error *error)
{
    Wire__Offer *offer = proto_new(&wire__offer__descriptor);
    offer->job = job;
    offer->tasks = alloc_zeroed(MAX_TASKS, sizeof(Wire__Task *));
    struct source_task item = {0};
    enum feed_status status = FEED_MORE;
    for (uint64_t bytes = 0, input_bytes = 0;
         offer->n_tasks < MAX_TASKS && bytes < MAX_BYTES && input_bytes < MAX_INPUT_BYTES &&
         (status = source_next(source, &item, error)) == FEED_MORE;) {
        if (item.seq <= skip)
            continue;
        if (!add_task(offer, &item, source->blocks ? &item.block : NULL, packer, error)) {
            status = FEED_FAILED;
            break;
        }
        bytes += wire__task__get_packed_size(offer->tasks[offer->n_tasks - 1]);
        input_bytes += item.block.size;
    }
    buffer_free(&item.args);
    offer->seal = status == FEED_END;
    offer->total = source->seq;
    if (status != FEED_FAILED)
        return offer;
    offer_reader_free(offer, packer->store);
    return NULL;
}

void offer_reader_free(Wire__Offer *offer, struct store *store)
{
    for (size_t i = 0; offer && i < offer->n_tasks; i++)
        pins_release_task(store, offer->tasks[i]);
    proto_free(offer);
}
