/* The tasks of a --together job have no convener, so member 0 calls the roll. It tells of no
 * deaths, since the coordinator stops all when one fails. */
#pragma once

#include "api/message/group_room.h"

/* In such a room, member N has seat USHER_SEAT + N. */
enum { USHER_SEAT = 1 };

struct usher {
    Wire__GroupRoll *roll; /* from parlour_new_roll() */
    uint32_t arrivals;
};

/* Once all have come it sends each the roll, and later whoever says hello again. */
void usher_welcome(struct usher *usher, struct session *session, uint32_t member,
                   const Wire__GroupSeat *hello);
