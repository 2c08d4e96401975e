#include "node/net/blob_wait.h"

#include "wire/blobs.h"
#include "wire/proto.h"

#include <stdlib.h>

enum { MAX_PARKED_MESSAGES = 16384, MAX_PARKED_BYTES = 128 << 20 };

struct lot {
    struct parking *parking;
    struct deque parked;
    size_t bytes;
};

/* A message that waits for its blobs, or behind one that does. */
struct parked {
    struct lot *lot;
    Wire__Message *message;
    size_t size;
    struct fetch *fetch;
    bool ready;
};

static void parked_free(void *pointer)
{
    struct parked *parked = pointer;
    courier_release(parked->fetch);
    proto_free(parked->message);
    free(parked);
}

/* error is NULL if its blobs have come. */
static void deliver(struct parked *parked, const struct error *error)
{
    struct lot *lot = parked->lot;
    struct node *node = lot->parking->node;
    deque_remove(&lot->parked, parked);
    lot->bytes -= parked->size;
    if (error)
        node_step(node, &(struct event){EVENT_UNFETCHED, .message = parked->message,
                                        .trouble = error->text,
                                        .own_fault = courier_cause(parked->fetch) == FETCH_DISK});
    else
        node_step(node, &(struct event){EVENT_MESSAGE, .message = parked->message});
    node_pin_until_durable(node, parked->fetch);
    parked->fetch = NULL;
    parked_free(parked);
}

static bool is_result(const Wire__Message *message)
{
    return message->body_case == WIRE__MESSAGE__BODY_RESULT;
}

static void on_fetched(void *context, struct fetch *fetch, const struct error *error)
{
    (void)fetch;
    struct parked *parked = context;
    const struct lot *lot = parked->lot;
    if (is_result(parked->message)) {
        deliver(parked, error);
    } else if (error) {
        lot->parking->refuse(lot->parking->context, parked->message->from, error->text);
    } else {
        /* Offers keep their order. Results need not, so a large one holds up no other. */
        parked->ready = true;
        while (lot->parked.count && ((struct parked *)deque_at(&lot->parked, 0))->ready)
            deliver(deque_at(&lot->parked, 0), NULL);
    }
}

/* Frees the list. */
static void park(struct lot *lot, Wire__Message *message, size_t size, struct deque *blobs)
{
    const struct parking *parking = lot->parking;
    if (lot->parked.count >= MAX_PARKED_MESSAGES || lot->bytes + size > MAX_PARKED_BYTES) {
        parking->refuse(parking->context, message->from, "too many of its messages wait for files");
        deque_free(blobs, NULL);
        proto_free(message);
        return;
    }
    struct parked *parked = alloc_zeroed(1, sizeof *parked);
    *parked = (struct parked){.lot = lot, .message = message, .size = size};
    deque_push_back(&lot->parked, parked);
    lot->bytes += size;
    parked->fetch =
        courier_fetch_list(parking->courier, message->from, blobs, false, on_fetched, parked);
}

bool parking_take(struct parking *parking, Wire__Message *message, size_t size)
{
    struct lot *lot = map_get(&parking->lots, message->from);
    struct deque blobs = {0};
    blobs_of_message(message, &blobs);
    if (!blobs.count &&
        !(lot && lot->parked.count && message->body_case == WIRE__MESSAGE__BODY_OFFER))
        return false;
    if (!lot) {
        lot = alloc_zeroed(1, sizeof *lot);
        lot->parking = parking;
        map_put(&parking->lots, message->from, lot);
    }
    park(lot, message, size, &blobs);
    return true;
}

static void lot_free(void *pointer)
{
    struct lot *lot = pointer;
    if (lot)
        deque_free(&lot->parked, parked_free);
    free(lot);
}

void parking_clear(struct parking *parking, uint64_t sender)
{
    lot_free(map_take(&parking->lots, sender));
}

void parking_free(struct parking *parking)
{
    map_free(&parking->lots, lot_free);
}
