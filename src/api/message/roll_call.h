/* Tells the members of a --together job where the others are. Such a job has no group launcher,
 * so the pool's carrier in member 0 collects each member's address and sends all of them the
 * list. It reports no deaths, since the coordinator stops all when one fails. */
#pragma once

#include "api/team/team.h"

struct roll_call {
    Wire__TeamRoll *roll; /* from team_new_roll() */
    uint32_t arrivals;
};

/* Once all have come it sends each the roll, and later whoever says hello again. */
void roll_call_welcome(struct roll_call *roll_call, struct team *team, uint32_t member,
                       const Wire__TeamSeat *hello);
