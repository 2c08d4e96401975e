#include "api/message/roll_call.h"

#include "wire/proto.h"

void usher_welcome(struct usher *usher, struct session *session, uint32_t member,
                   const Wire__GroupSeat *hello)
{
    Wire__GroupSeat **seat = &usher->roll->seats[member];
    const bool is_new = !(*seat)->life;
    if (is_new) {
        proto_free(*seat);
        *seat = proto_copy(hello);
        (*seat)->seat = USHER_SEAT + member;
        usher->arrivals++;
    }
    if (usher->arrivals < usher->roll->n_seats)
        return;
    Wire__GroupNote note = WIRE__GROUP_NOTE__INIT;
    note.roll = usher->roll;
    for (uint32_t i = 0; i < usher->arrivals; i++)
        if (is_new || i == member)
            parlour_say(session, USHER_SEAT + i, &note);
}
