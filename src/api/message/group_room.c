#include "api/message/group_room.h"

#include "api/message/direct_links.h"
#include "wire/proto.h"

Wire__GroupRoll *group_room_new_roll(uint32_t members)
{
    Wire__GroupRoll *roll = proto_new(&wire__group_roll__descriptor);
    roll->seats = alloc_zeroed(members, sizeof(Wire__GroupSeat *));
    while (roll->n_seats < members)
        roll->seats[roll->n_seats++] = proto_new(&wire__group_seat__descriptor);
    direct_links_make_secret(roll);
    return roll;
}

static void send_word(struct session *session, Wire__Room *word)
{
    Wire__Request request = WIRE__REQUEST__INIT;
    request.room = word;
    session_send(session, MESSAGE(REQUEST, request, &request));
}

void group_room_link_request(struct session *session, Wire__Room__Kind kind, uint64_t room,
                             uint32_t seat)
{
    Wire__Room word = WIRE__ROOM__INIT;
    word.kind = kind;
    word.id = room;
    word.member = seat;
    send_word(session, &word);
}

void group_room_say(struct session *session, uint32_t seat, const Wire__GroupNote *note)
{
    struct buffer bytes = {0};
    proto_pack(note, &bytes);
    Wire__Room word = WIRE__ROOM__INIT;
    word.kind = WIRE__ROOM__KIND__SAY;
    word.member = seat;
    word.data = (ProtobufCBinaryData){bytes.size, (uint8_t *)bytes.data};
    send_word(session, &word);
    buffer_free(&bytes);
}

const Wire__Room *group_room_news(const Wire__Message *message)
{
    return message->body_case == WIRE__MESSAGE__BODY_RESPONSE ? message->response->room : NULL;
}
