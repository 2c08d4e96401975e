#include "api/message/roll_call.h"

#include "wire/proto.h"

void roll_call_welcome(struct roll_call *roll_call, struct team *team, uint32_t member,
                       const Wire__TeamSeat *hello)
{
    Wire__TeamSeat **seat = &roll_call->roll->seats[member];
    const bool is_new = !(*seat)->life;
    if (is_new) {
        proto_free(*seat);
        *seat = proto_copy(hello);
        (*seat)->seat = TEAM_FIRST_SEAT + member;
        roll_call->arrivals++;
    }
    if (roll_call->arrivals < roll_call->roll->n_seats)
        return;
    Wire__TeamNote note = WIRE__TEAM_NOTE__INIT;
    note.roll = roll_call->roll;
    for (uint32_t i = 0; i < roll_call->arrivals; i++)
        if (is_new || i == member)
            team_say(team, TEAM_FIRST_SEAT + i, &note);
}
