#include "node/net/blob_wait.h"

#include "wire/blobs.h"
#include "wire/proto.h"

#include <stdlib.h>

enum { MAX_PARKED_MESSAGES = 16384, MAX_PARKED_BYTES = 128 << 20 };

struct sender_queue {
    struct blob_wait *blob_wait;
    struct deque parked;
    size_t bytes;
};

/* A message that waits for its blobs, or behind one that does. */
struct waiting_message {
    struct sender_queue *sender_queue;
    Wire__Message *message;
    size_t size;
    struct fetch *fetch;
    bool ready;
};

static void parked_free(void *pointer)
{
    struct waiting_message *parked = pointer;
    blob_transfer_release(parked->fetch);
    proto_free(parked->message);
    free(parked);
}

static void drop_fetch(struct store *store, void *fetch)
{
    (void)store;
    blob_transfer_release(fetch);
}

/* error is NULL if its blobs have come. */
static void deliver(struct waiting_message *parked, const struct error *error)
{
    struct sender_queue *sender_queue = parked->sender_queue;
    struct node *node = sender_queue->blob_wait->node;
    deque_remove(&sender_queue->parked, parked);
    sender_queue->bytes -= parked->size;
    struct event event = {EVENT_MESSAGE, .message = parked->message};
    if (error)
        event = (struct event){
            EVENT_UNFETCHED,
            .unfetched = {.message = parked->message,
                          .trouble = error->text,
                          .own_fault = blob_transfer_cause(parked->fetch) == FETCH_DISK}};
    event.pins = node_keep_pins(node, drop_fetch, parked->fetch);
    parked->fetch = NULL;
    node_step(node, &event);
    parked_free(parked);
}

static bool is_result(const Wire__Message *message)
{
    return message->body_case == WIRE__MESSAGE__BODY_RESULT;
}

static void on_fetched(void *context, struct fetch *fetch, const struct error *error)
{
    (void)fetch;
    struct waiting_message *parked = context;
    const struct sender_queue *sender_queue = parked->sender_queue;
    if (is_result(parked->message)) {
        deliver(parked, error);
    } else if (error) {
        sender_queue->blob_wait->refuse(sender_queue->blob_wait->context, parked->message->from,
                                        error->text);
    } else {
        /* Offers keep their order. Results need not, so a large one holds up no other. */
        parked->ready = true;
        while (sender_queue->parked.count &&
               ((struct waiting_message *)deque_at(&sender_queue->parked, 0))->ready)
            deliver(deque_at(&sender_queue->parked, 0), NULL);
    }
}

/* Frees the list, of which the fetch keeps no pointer. */
static void park(struct sender_queue *sender_queue, const Wire__Message *message, size_t size,
                 struct deque *blobs)
{
    const struct blob_wait *blob_wait = sender_queue->blob_wait;
    if (sender_queue->parked.count >= MAX_PARKED_MESSAGES ||
        sender_queue->bytes + size > MAX_PARKED_BYTES) {
        blob_wait->refuse(blob_wait->context, message->from,
                          "too many of its messages wait for files");
        deque_free(blobs, NULL);
        return;
    }
    struct waiting_message *parked = alloc_zeroed(1, sizeof *parked);
    *parked = (struct waiting_message){
        .sender_queue = sender_queue, .message = proto_copy(message), .size = size};
    deque_push_back(&sender_queue->parked, parked);
    sender_queue->bytes += size;
    parked->fetch = blob_transfer_fetch_list(blob_wait->blob_transfer, message->from, blobs, false,
                                             on_fetched, parked);
}

bool blob_wait_take(struct blob_wait *blob_wait, const Wire__Message *message, size_t size)
{
    struct sender_queue *sender_queue = map_get(&blob_wait->sender_queues, message->from);
    struct deque blobs = {0};
    blobs_of_message(message, &blobs);
    if (!blobs.count && !(sender_queue && sender_queue->parked.count &&
                          message->body_case == WIRE__MESSAGE__BODY_OFFER))
        return false;
    if (!sender_queue) {
        sender_queue = alloc_zeroed(1, sizeof *sender_queue);
        sender_queue->blob_wait = blob_wait;
        map_put(&blob_wait->sender_queues, message->from, sender_queue);
    }
    park(sender_queue, message, size, &blobs);
    return true;
}

static void sender_queue_free(void *pointer)
{
    struct sender_queue *sender_queue = pointer;
    if (sender_queue)
        deque_free(&sender_queue->parked, parked_free);
    free(sender_queue);
}

void blob_wait_clear(struct blob_wait *blob_wait, uint64_t sender)
{
    sender_queue_free(map_take(&blob_wait->sender_queues, sender));
}

void blob_wait_free(struct blob_wait *blob_wait)
{
    map_free(&blob_wait->sender_queues, sender_queue_free);
}
