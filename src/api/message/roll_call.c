#include "api/message/roll_call.h"

#include "wire/proto.h"

void roll_call_welcome(struct roll_call *roll_call, struct session *session, uint32_t member,
                       const Wire__GroupSeat *hello)
{
    Wire__GroupSeat **seat = &roll_call->roll->seats[member];
    const bool is_new = !(*seat)->life;
    if (is_new) {
        proto_free(*seat);
        *seat = proto_copy(hello);
        (*seat)->seat = ROLL_CALL_SEAT + member;
        roll_call->arrivals++;
    }
    if (roll_call->arrivals < roll_call->roll->n_seats)
        return;
    Wire__GroupNote note = WIRE__GROUP_NOTE__INIT;
    note.roll = roll_call->roll;
    for (uint32_t i = 0; i < roll_call->arrivals; i++)
        if (is_new || i == member)
            group_room_say(session, ROLL_CALL_SEAT + i, &note);
}
