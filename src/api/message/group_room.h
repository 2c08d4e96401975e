/* A group's members find each other in a room at the coordinator, which relays what they say.
 * The launcher and the members use these functions to speak there. What they send is lost while
 * the link is down, so they repeat it when the link is back. */
#pragma once

#include "client/pool/session.h"
#include "wire/group.pb-c.h"

enum {
    GROUP_ROOM_TICK_MS = 250,
    /* For which a member may be out of the room, or the room shut, while the coordinator is up. */
    GROUP_ROOM_PATIENCE_TICKS = 15000 / GROUP_ROOM_TICK_MS,
};

/* With empty seats and a new secret. */
Wire__GroupRoll *group_room_new_roll(uint32_t members);
/* HOST, ENTER or MEET. Only the last has a choice of seat. */
void group_room_link_request(struct session *session, Wire__Room__Kind kind, uint64_t room,
                             uint32_t seat);
void group_room_say(struct session *session, uint32_t seat, const Wire__GroupNote *note);
/* NULL unless the message is about the room. */
const Wire__Room *group_room_news(const Wire__Message *message);
