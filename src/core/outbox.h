/* The outbox is what the roles of one node share: the time, and the way out. Every role adds its
 * effects here. A message for another role of the same node waits in the inbox until the step
 * settles, and one that must not outrun the ledger waits until its writes are durable. */
#pragma once

#include "base/alloc.h"
#include "base/deque.h"
#include "core/effect.h"
#include "core/event.h"
#include "core/timeline.h"

struct overlay;

struct outbox {
    struct overlay *overlay;
    uint64_t node;
    uint64_t now_ms;
    uint64_t wake_ms;
    uint64_t writes;
    uint64_t committed;
    struct timeline timeline;
    uint64_t tied_until;   /* no commit may end before this write */
    struct deque inbox;    /* messages between this node's own roles */
    struct deque deferred; /* messages that wait for a commit */
    struct effects effects;
    bool told; /* the client on this node, which has not yet had its turn to answer */
};

void outbox_emit(struct outbox *outbox, const struct effect *effect);
/* Between a worker and the coordinator, or to a client. It is lost if there is no route. */
void outbox_send(struct outbox *outbox, uint64_t to, Wire__Message *message);
/* To a program that has reached this node, by its local socket or as the coordinator's client. */
void outbox_answer(struct outbox *outbox, uint64_t client, Wire__Message *message);
/* Sends it once every write so far is durable (promise 1). */
void outbox_send_when_durable(struct outbox *outbox, uint64_t to, Wire__Message *message);
/* Drops the messages to that node which still wait for a commit. */
void outbox_withdraw(struct outbox *outbox, uint64_t to);
void outbox_write(struct outbox *outbox, const Wire__Write *write, bool urgent);
/* The next count writes, all in this step, reach the disk together or not at all. */
void outbox_tie_writes(struct outbox *outbox, size_t count);
void outbox_committed(struct outbox *outbox, uint64_t writes);
void outbox_discard(struct outbox *outbox, const Wire__Result *result);
/* kind is EFFECT_WARN or EFFECT_NOTE. */
void outbox_say(struct outbox *outbox, enum effect_kind kind, const char *format, ...)
    PRINTF_LIKE(3);
#define outbox_warn(outbox, ...) outbox_say(outbox, EFFECT_WARN, __VA_ARGS__)
#define outbox_note(outbox, ...) outbox_say(outbox, EFFECT_NOTE, __VA_ARGS__)
/* True once the time has come. Until then it asks to be woken, which lasts for one step. */
bool outbox_is_due(struct outbox *outbox, uint64_t at_ms);
void outbox_free(struct outbox *outbox);
