/* What the roles of one node share: the time, and the way out. */
#pragma once

#include "base/alloc.h"
#include "base/deque.h"
#include "core/event.h"

struct outbox {
    uint64_t node;
    uint64_t now_ms;
    uint64_t wake_ms;
    uint64_t writes;
    struct deque inbox; /* messages between this node's own roles */
    effect_handler *handler;
    void *context;
};

void outbox_emit(const struct outbox *outbox, const struct effect *effect);
void outbox_send(struct outbox *outbox, uint64_t to, Wire__Message *message);
/* Returns the count at which EVENT_COMMITTED covers this write. */
uint64_t outbox_write(struct outbox *outbox, const Wire__Write *write, bool urgent);
void outbox_discard(const struct outbox *outbox, const Wire__Result *result);
void outbox_warn(const struct outbox *outbox, const char *format, ...) PRINTF_LIKE(2);
/* True once the time has come. Until then it asks to be woken, which lasts for one step. */
bool outbox_is_due(struct outbox *outbox, uint64_t at_ms);
