#include "core/outbox.h"

#include "wire/proto.h"

#include <assert.h>
#include <stdarg.h>
#include <stdio.h>

void outbox_emit(const struct outbox *outbox, const struct effect *effect)
{
    outbox->handler(outbox->context, effect);
}

static bool is_for_client(const Wire__Message *message)
{
    return message->body_case == WIRE__MESSAGE__BODY_PIECE ||
           message->body_case == WIRE__MESSAGE__BODY_STORED ||
           message->body_case == WIRE__MESSAGE__BODY_ENDED;
}

void outbox_send(struct outbox *outbox, uint64_t to, Wire__Message *message)
{
    assert(to == outbox->node);
    message->from = outbox->node;
    message->to = to;
    if (is_for_client(message))
        outbox_emit(outbox, &(struct effect){EFFECT_TELL, .message = message});
    else
        deque_push_back(&outbox->inbox, proto_copy(message));
}

uint64_t outbox_write(struct outbox *outbox, const Wire__Write *write, bool urgent)
{
    outbox_emit(outbox, &(struct effect){EFFECT_WRITE, .write = write, .urgent = urgent});
    return ++outbox->writes;
}

void outbox_discard(const struct outbox *outbox, const Wire__Result *result)
{
    if (result->out || result->err)
        outbox_emit(outbox, &(struct effect){EFFECT_DISCARD, .result = result});
}

void outbox_warn(const struct outbox *outbox, const char *format, ...)
{
    char text[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    outbox_emit(outbox, &(struct effect){EFFECT_WARN, .text = text});
}

bool outbox_is_due(struct outbox *outbox, uint64_t at_ms)
{
    if (at_ms > outbox->now_ms && at_ms < outbox->wake_ms)
        outbox->wake_ms = at_ms;
    return at_ms <= outbox->now_ms;
}
