#include "api/search/room.h"

#include "wire/proto.h"

#include <stdlib.h>
#include <sys/param.h>

enum { PART_BYTES = 1 << 20 };

static void say(struct room *room, Wire__Room *message)
{
    Wire__Request request = WIRE__REQUEST__INIT;
    request.room = message;
    session_send(&room->session, MESSAGE(REQUEST, request, &request));
}

void room_ask(struct room *room, Wire__Room__Kind kind)
{
    Wire__Room request = WIRE__ROOM__INIT;
    request.kind = kind;
    request.id = room->id;
    say(room, &request);
}

static void send_note(struct channel *channel, uint32_t to, const Wire__SearchNote *note)
{
    struct buffer bytes = {0};
    proto_pack(note, &bytes);
    Wire__Room part = WIRE__ROOM__INIT;
    part.kind = WIRE__ROOM__KIND__SAY;
    part.member = to;
    for (size_t at = 0; at < bytes.size; at += PART_BYTES) {
        part.data =
            (ProtobufCBinaryData){MIN(bytes.size - at, PART_BYTES), (uint8_t *)bytes.data + at};
        part.more = at + PART_BYTES < bytes.size;
        say((struct room *)channel, &part);
    }
    buffer_free(&bytes);
}

static void free_parts(void *bytes)
{
    if (bytes)
        buffer_free(bytes);
    free(bytes);
}

void room_forget(struct room *room, uint32_t member)
{
    free_parts(map_take(&room->unfinished, member));
}

void room_forget_all(struct room *room)
{
    map_free(&room->unfinished, free_parts);
}

void room_hear(struct room *room, const Wire__Room *said)
{
    struct buffer *bytes = map_get(&room->unfinished, said->member);
    if (!bytes) {
        bytes = alloc_zeroed(1, sizeof *bytes);
        map_put(&room->unfinished, said->member, bytes);
    }
    buffer_add(bytes, said->data.data, said->data.len);
    if (said->more && bytes->size <= SEARCH_MAX_WAITING_BYTES + PART_BYTES)
        return;
    Wire__SearchNote *note = channel_unpack(bytes->data, bytes->size);
    note->run = room->run;
    deque_push_back(&room->arrivals, note);
    room_forget(room, said->member);
}

Wire__SearchNote *room_receive(struct channel *channel)
{
    struct room *room = (struct room *)channel;
    if (!room->arrivals.count)
        uv_run(&room->session.loop, UV_RUN_NOWAIT);
    if (room->arrivals.count || !room->session.failed)
        return deque_pop_front(&room->arrivals);
    Wire__SearchEnd end = WIRE__SEARCH_END__INIT;
    end.last = true;
    return room->session.patient ? search_trouble_note(room->session.error.text)
                                 : proto_copy(SEARCH_NOTE(END, end, &end));
}

static uint32_t pause_us(struct channel *channel)
{
    const int timeout_ms = uv_backend_timeout(&((struct room *)channel)->session.loop);
    return timeout_ms < 0 ? UINT32_MAX : (uint32_t)MIN(timeout_ms, 1000) * 1000;
}

bool room_open(struct room *room, struct error *error)
{
    if (!session_open(&room->session, error))
        return false;
    room->channel = (struct channel){.fd = uv_backend_fd(&room->session.loop),
                                     .send = send_note,
                                     .receive = room_receive,
                                     .pause_us = pause_us};
    return true;
}

void room_close(struct room *room)
{
    session_close(&room->session);
    deque_free(&room->arrivals, proto_free);
    room_forget_all(room);
}
