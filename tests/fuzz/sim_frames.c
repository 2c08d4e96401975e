/* No frame that passes validation crashes the core, or makes it write what the ledger refuses.
 *
 * Random bytes would seldom name a live job or lease. So a coordinator and two workers run a small
 * job, and the input is a list of edits to the frames that they, a user and a local program send.
 * An edit may change one byte of a frame, or replace all of it. */
#include "fuzz.h"

#include "core/overlay/overlay.h"
#include "ledger/ledger.h"

#include "sim/cluster/offer.h"
#include "sim/network.h"
#include "wire/proto.h"
#include "wire/validate.h"

#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

enum {
    WORKERS = 2,
    TASKS = 6,
    USER = 1000,
    PROGRAM,
    MAX_EFFECTS = 2000,
    LINK_US = 100,
    PHASE_US = 3000
};

/* Its new bytes follow it in the input. */
struct edit {
    uint8_t frames_to_skip;
    uint8_t offset;
    uint8_t erased;
    uint8_t inserted;
};

struct trial {
    struct network network;
    const uint8_t *input;
    size_t input_size;
    size_t skipped;
    size_t effects;
};

static void apply_edits(struct trial *trial, struct buffer *frame)
{
    while (trial->input_size >= sizeof(struct edit)) {
        const uint8_t *bytes = trial->input;
        const struct edit edit = {bytes[0], bytes[1], bytes[2], bytes[3]};
        if (trial->skipped++ < edit.frames_to_skip)
            return;
        const size_t inserted = MIN(edit.inserted, trial->input_size - sizeof edit);
        const size_t start = edit.offset % (frame->size + 1);
        const size_t end = MIN(start + edit.erased, frame->size);
        struct buffer edited = {0};
        buffer_add(&edited, buffer_text(frame), start);
        buffer_add(&edited, bytes + sizeof edit, inserted);
        buffer_add(&edited, buffer_text(frame) + end, frame->size - end);
        buffer_free(frame);
        *frame = edited;
        trial->input += sizeof edit + inserted;
        trial->input_size -= sizeof edit + inserted;
        trial->skipped = 0;
    }
}

/* What node/net/peers_receive.c demands of a message before the core sees it. */
static bool admit(const struct network_node *node, uint64_t sender, Wire__Message *message)
{
    struct error error;
    if (sender >= USER) {
        message->from = sender;
        message->way = WIRE__MESSAGE__WAY__CIRCUIT;
        return core_admits(node->core, message) &&
               validate_message(message, sender == USER ? VALIDATE_USER : VALIDATE_LOCAL, &error);
    }
    const bool needs_circuit = message->body_case == WIRE__MESSAGE__BODY_HELLO ||
                               message->body_case == WIRE__MESSAGE__BODY_RESULT;
    return (!needs_circuit || message->way == WIRE__MESSAGE__WAY__CIRCUIT) &&
           forward_admit(core_overlay(node->core), sender, message) == PASSAGE_HERE &&
           validate_message(
               message, message->from == COORDINATOR_NODE ? VALIDATE_COORDINATOR : VALIDATE_WORKER,
               &error);
}

struct arrival {
    struct network_node *node;
    uint64_t sender;
    Wire__Message *message;
};

static void arrival_free(void *pointer)
{
    proto_free(((struct arrival *)pointer)->message);
    free(pointer);
}

static void arrive(void *subject)
{
    const struct arrival *arrival = subject;
    if (admit(arrival->node, arrival->sender, arrival->message))
        network_step(arrival->node, (struct event){EVENT_MESSAGE, .message = arrival->message});
    arrival_free(subject);
}

static void transmit(struct trial *trial, uint64_t from, uint64_t to, const Wire__Message *original)
{
    struct network_node *node = map_get(&trial->network.nodes, to);
    if (!node)
        return;
    struct buffer frame = {0};
    proto_pack(original, &frame);
    apply_edits(trial, &frame);
    Wire__Message *message =
        proto_unpack(&wire__message__descriptor, buffer_text(&frame), frame.size);
    buffer_free(&frame);
    if (!message)
        return;
    struct arrival *arrival = alloc_zeroed(1, sizeof *arrival);
    *arrival = (struct arrival){node, from, message};
    struct event_queue *event_queue = &trial->network.event_queue;
    event_queue_add(event_queue,
                    (struct scheduled_call){event_queue->now_tick + LINK_US, .act = arrive,
                                            .subject = arrival, .discard = arrival_free});
}

static void on_effect(void *context, struct network_node *node, const struct effect *effect)
{
    static const Wire__Result success = WIRE__RESULT__INIT;
    struct trial *trial = context;
    trial->network.done |= ++trial->effects > MAX_EFFECTS;
    if (effect->kind == EFFECT_SEND)
        transmit(trial, node->id, effect->send.peer, effect->send.message);
    else if (effect->kind == EFFECT_PREPARE)
        network_post(node, 0, (struct event){EVENT_PREPARED, .prepared.job = effect->prepare.job});
    else if (effect->kind == EFFECT_START)
        network_post(
            node, PHASE_US,
            (struct event){EVENT_EXITED, .exited = {effect->start.slot, .result = &success}});
}

static void say(struct trial *trial, uint64_t client, Wire__Message *message)
{
    transmit(trial, client, client == USER ? COORDINATOR_NODE : COORDINATOR_NODE + 1, message);
    network_run(&trial->network, PHASE_US);
}

static void steer(struct trial *trial, Wire__Steer__Action verb)
{
    Wire__Steer request = WIRE__STEER__INIT;
    request.job = 1;
    request.action = verb;
    say(trial, USER, MESSAGE(STEER, steer, &request));
}

static void use_pool(struct trial *trial)
{
    Wire__Syntax syntax = WIRE__SYNTAX__INIT;
    Wire__Halt halt = WIRE__HALT__INIT;
    Wire__Job spec = WIRE__JOB__INIT;
    spec.syntax = &syntax;
    spec.halt = &halt;
    spec.tries = 2;
    spec.token = 1;
    Wire__Submit submit = WIRE__SUBMIT__INIT;
    submit.spec = &spec;
    say(trial, USER, MESSAGE(SUBMIT, submit, &submit));
    Wire__Offer *offer = offer_new(1, 0, TASKS, TASKS);
    say(trial, USER, MESSAGE(OFFER, offer, offer));
    proto_free(offer);
    steer(trial, WIRE__STEER__ACTION__PAUSE);
    steer(trial, WIRE__STEER__ACTION__RESUME);
    Wire__LockRequest lock = WIRE__LOCK_REQUEST__INIT;
    lock.name = "lock";
    lock.id = lock.seats = 1;
    say(trial, PROGRAM, MESSAGE(LOCK_REQUEST, lock_request, &lock));
    network_run(&trial->network, UINT64_C(1000) * PHASE_US);
    steer(trial, WIRE__STEER__ACTION__RETRY);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct error error;
    struct trial trial = {{&trial, on_effect, .ledger = ledger_open_scratch(&error)},
                          .input = data,
                          .input_size = size};
    struct network *network = &trial.network;
    assert(network->ledger);
    for (uint64_t i = 0; i <= WORKERS; i++)
        network_join(network, COORDINATOR_NODE + i, i > 0);
    network_run(network, PHASE_US);
    use_pool(&trial);
    if (network->failed)
        fprintf(stderr, "%s\n", network->error.text);
    assert(!network->failed);
    network_free(network);
    ledger_close(network->ledger);
    return 0;
}
