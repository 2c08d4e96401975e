/* Passes messages among the processes of one library program, which meet in a room at the
 * coordinator. wire/room.proto describes rooms. `serve` owns one relay, and gives it each
 * request about a room. Nothing here is durable, so the processes enter again after a restart. */
#pragma once

#include "base/map.h"
#include "link/digest.h"
#include "wire/message.h"

#include <stdbool.h>

/* Zeroed but for the first four fields, it is ready. */
struct room_relay {
    void *context;
    void (*send)(void *context, uint64_t peer, const Wire__Message *message);
    bool (*has_success)(void *context, uint64_t job); /* one of its tasks has succeeded */
    struct digest secret;                             /* from which each room's key follows */
    struct map rooms;
    struct map seats; /* by peer */
    /* Until then, a room's host may still be on its way back from the last coordinator. */
    uint64_t settled_ms;
    struct map closed; /* the rooms whose hosts have come and gone before that */
};

/* A user is given no room's key. */
void room_relay_receive(struct room_relay *room_relay, uint64_t peer, bool is_user,
                        const Wire__Room *message);
void room_relay_peer_gone(struct room_relay *room_relay, uint64_t peer);
void room_relay_free(struct room_relay *room_relay);
