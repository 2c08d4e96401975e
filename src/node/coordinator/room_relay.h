/* Passes messages among the processes of one library program, which meet in a room at the
 * coordinator. wire/room.proto describes rooms. `serve` owns one relay, and gives it each
 * request about a room. Nothing here is durable, so the processes enter again after a restart. */
#pragma once

#include "base/map.h"
#include "wire/message.h"

/* Zeroed but for context and send, it is ready. */
struct room_relay {
    void *context;
    void (*send)(void *context, uint64_t peer, const Wire__Message *message);
    struct map rooms;
    struct map seats; /* by peer */
    /* Until then, a room's host may still be on its way back from the last coordinator. */
    uint64_t settled_ms;
    struct map closed; /* the rooms whose hosts have come and gone before that */
};

void room_relay_receive(struct room_relay *room_relay, uint64_t peer, const Wire__Room *message);
void room_relay_peer_gone(struct room_relay *room_relay, uint64_t peer);
void room_relay_free(struct room_relay *room_relay);
