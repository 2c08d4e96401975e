/* A coordinator's rooms, which wire/room.proto describes. Nothing of them is durable. */
#pragma once

#include "base/map.h"
#include "wire/message.h"

/* Zeroed but for context and send, it is ready. */
struct switchboard {
    void *context;
    void (*send)(void *context, uint64_t peer, const Wire__Message *message);
    struct map rooms;
    struct map seats; /* by peer */
};

void switchboard_receive(struct switchboard *switchboard, uint64_t peer, const Wire__Room *message);
void switchboard_peer_gone(struct switchboard *switchboard, uint64_t peer);
void switchboard_free(struct switchboard *switchboard);
