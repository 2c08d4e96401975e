#include "core/outbox.h"

#include "core/overlay/overlay.h"
#include "wire/proto.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

enum { MAX_JOINED_LEASES = 1024 };

struct deferred_message {
    uint64_t writes;
    uint64_t made_ms;
    Wire__Message *message;
};

void outbox_emit(struct outbox *outbox, const struct effect *effect)
{
    effects_add(&outbox->effects, effect);
}

static bool is_for_client(const Wire__Message *message)
{
    return message->body_case == WIRE__MESSAGE__BODY_PIECE ||
           message->body_case == WIRE__MESSAGE__BODY_STORED ||
           message->body_case == WIRE__MESSAGE__BODY_STEERED ||
           message->body_case == WIRE__MESSAGE__BODY_ENDED;
}

void outbox_send(struct outbox *outbox, uint64_t to, Wire__Message *message)
{
    message->from = outbox->node;
    message->to = to;
    if (to != outbox->node) {
        forward_message(outbox->overlay, message);
    } else if (is_for_client(message)) {
        outbox_emit(outbox, &(struct effect){EFFECT_TELL, .told = message});
        outbox->told = true;
    } else {
        deque_push_back(&outbox->inbox, proto_copy(message));
    }
}

void outbox_answer(struct outbox *outbox, uint64_t client, Wire__Message *message)
{
    message->from = outbox->node;
    message->to = client;
    outbox_emit(outbox,
                &(struct effect){EFFECT_SEND, .send = {.message = message, .peer = client}});
}

/* Results that came together are settled by one message, which waits for the last of them. */
static bool join_last(struct outbox *outbox, uint64_t to, const Wire__Message *message)
{
    const size_t count = outbox->deferred.count;
    struct deferred_message *last = count ? deque_at(&outbox->deferred, count - 1) : NULL;
    if (!last || last->made_ms != outbox->now_ms || last->message->to != to ||
        last->message->body_case != WIRE__MESSAGE__BODY_SETTLED ||
        message->body_case != WIRE__MESSAGE__BODY_SETTLED ||
        last->message->settled->n_leases >= MAX_JOINED_LEASES)
        return false;
    Wire__Settled *joined = last->message->settled;
    const Wire__Settled *added = message->settled;
    joined->leases =
        alloc_resize(joined->leases, joined->n_leases + added->n_leases, sizeof *joined->leases);
    for (size_t i = 0; i < added->n_leases; i++)
        joined->leases[joined->n_leases++] = added->leases[i];
    last->writes = outbox->writes;
    return true;
}

void outbox_send_when_durable(struct outbox *outbox, uint64_t to, Wire__Message *message)
{
    if (outbox->committed == outbox->writes) {
        outbox_send(outbox, to, message);
        return;
    }
    if (join_last(outbox, to, message))
        return;
    message->to = to;
    struct deferred_message *deferred = alloc_zeroed(1, sizeof *deferred);
    *deferred = (struct deferred_message){outbox->writes, outbox->now_ms, proto_copy(message)};
    deque_push_back(&outbox->deferred, deferred);
}

void outbox_write(struct outbox *outbox, const Wire__Write *write, bool urgent)
{
    outbox->writes++;
    outbox_emit(outbox, &(struct effect){EFFECT_WRITE,
                                         .write = {.change = write,
                                                   .urgent = urgent,
                                                   .tied = outbox->writes < outbox->tied_until}});
}

void outbox_tie_writes(struct outbox *outbox, size_t count)
{
    outbox->tied_until = outbox->writes + count;
}

static void deferred_free(void *pointer)
{
    proto_free(((struct deferred_message *)pointer)->message);
    free(pointer);
}

void outbox_withdraw(struct outbox *outbox, uint64_t to)
{
    for (size_t left = outbox->deferred.count; left > 0; left--) {
        struct deferred_message *deferred = deque_pop_front(&outbox->deferred);
        if (deferred->message->to == to)
            deferred_free(deferred);
        else
            deque_push_back(&outbox->deferred, deferred);
    }
}

void outbox_committed(struct outbox *outbox, uint64_t writes)
{
    outbox->committed = writes;
    while (outbox->deferred.count) {
        struct deferred_message *oldest = deque_at(&outbox->deferred, 0);
        if (oldest->writes > writes)
            return;
        deque_pop_front(&outbox->deferred);
        outbox_send(outbox, oldest->message->to, oldest->message);
        deferred_free(oldest);
    }
}

void outbox_discard(struct outbox *outbox, const Wire__Result *result)
{
    if (result->out || result->err)
        outbox_emit(outbox, &(struct effect){EFFECT_DISCARD, .result = result});
}

void outbox_say(struct outbox *outbox, enum effect_kind kind, const char *format, ...)
{
    char text[1536];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    outbox_emit(outbox, &(struct effect){kind, .text = text});
}

bool outbox_is_due(struct outbox *outbox, uint64_t at_ms)
{
    if (at_ms > outbox->now_ms && at_ms < outbox->wake_ms)
        outbox->wake_ms = at_ms;
    return at_ms <= outbox->now_ms;
}

void outbox_free(struct outbox *outbox)
{
    deque_free(&outbox->inbox, proto_free);
    deque_free(&outbox->deferred, deferred_free);
    effects_free(&outbox->effects);
    timeline_free(&outbox->timeline);
}
