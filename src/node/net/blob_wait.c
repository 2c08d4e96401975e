#include "node/net/blob_wait.h"

#include "node/net/peers.h"
#include "store/blob.h"
#include "store/proof.h"
#include "wire/blobs.h"
#include "wire/proto.h"

#include <stdlib.h>

enum { MAX_PARKED_MESSAGES = 16384, MAX_PARKED_BYTES = 128 << 20 };

struct sender_queue {
    struct blob_wait *blob_wait;
    uint64_t sender;
    struct deque parked;
    size_t bytes;
    struct proof proof; /* of the first message */
};

/* A message that waits for its blobs, or behind one that does. */
struct waiting_message {
    struct sender_queue *sender_queue;
    Wire__Message *message;
    size_t size;
    struct fetch *fetch;
    enum { FETCHING, FETCHED, PROVING } state;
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

static void send_challenge(void *context, const Wire__Transfer *want)
{
    const struct sender_queue *sender_queue = context;
    peers_send(node_peers(sender_queue->blob_wait->node), sender_queue->sender,
               MESSAGE(TRANSFER, transfer, proto_borrow(want)), false);
}

static enum proof_state ask_for_proof(struct waiting_message *parked)
{
    struct sender_queue *sender_queue = parked->sender_queue;
    const struct node_hooks *hooks = &node_parts(sender_queue->blob_wait->node)->hooks;
    parked->state = PROVING;
    struct deque blobs = {0};
    if (hooks->may_name)
        blobs_of_message(parked->message, &blobs);
    struct blob blob;
    for (size_t i = 0; i < blobs.count; i++)
        if (blob_from_wire(&blob, deque_at(&blobs, i)) &&
            !hooks->may_name(hooks->context, sender_queue->sender, &blob))
            proof_add(&sender_queue->proof, &blob);
    deque_free(&blobs, NULL);
    return proof_start(&sender_queue->proof);
}

/* Offers keep their order. Results need not, so a large one holds up no other. */
static void deliver_in_order(struct sender_queue *sender_queue)
{
    while (sender_queue->parked.count) {
        struct waiting_message *first = deque_at(&sender_queue->parked, 0);
        if (first->state != FETCHED || ask_for_proof(first) != PROOF_GIVEN)
            return;
        deliver(first, NULL);
    }
}

static void take_proof(struct sender_queue *sender_queue, const Wire__Transfer *answer)
{
    const enum proof_state state = proof_take(&sender_queue->proof, answer);
    if (state == PROOF_GIVEN) {
        deliver(deque_at(&sender_queue->parked, 0), NULL);
        deliver_in_order(sender_queue);
    } else if (state == PROOF_FAILED) {
        proof_clear(&sender_queue->proof);
        sender_queue->blob_wait->refuse(
            sender_queue->blob_wait->context, sender_queue->sender,
            "a file of the job has changed since it was named, or the submitter does not have it");
    }
}

static void on_fetched(void *context, struct fetch *fetch, const struct error *error)
{
    (void)fetch;
    struct waiting_message *parked = context;
    struct sender_queue *sender_queue = parked->sender_queue;
    if (is_result(parked->message)) {
        deliver(parked, error);
    } else if (error) {
        sender_queue->blob_wait->refuse(sender_queue->blob_wait->context, parked->message->from,
                                        error->text);
    } else {
        parked->state = FETCHED;
        deliver_in_order(sender_queue);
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
    if (sender_queue && message->body_case == WIRE__MESSAGE__BODY_TRANSFER &&
        proof_awaits(&sender_queue->proof, message->transfer)) {
        take_proof(sender_queue, message->transfer);
        return true;
    }
    struct deque blobs = {0};
    blobs_of_message(message, &blobs);
    if (!blobs.count && !(sender_queue && sender_queue->parked.count &&
                          message->body_case == WIRE__MESSAGE__BODY_OFFER))
        return false;
    if (!sender_queue) {
        sender_queue = alloc_zeroed(1, sizeof *sender_queue);
        *sender_queue = (struct sender_queue){blob_wait, message->from,
                                              .proof = {.store = node_parts(blob_wait->node)->store,
                                                        .context = sender_queue,
                                                        .send = send_challenge}};
        map_put(&blob_wait->sender_queues, message->from, sender_queue);
    }
    park(sender_queue, message, size, &blobs);
    return true;
}

static void sender_queue_free(void *pointer)
{
    struct sender_queue *sender_queue = pointer;
    if (!sender_queue)
        return;
    proof_clear(&sender_queue->proof);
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
