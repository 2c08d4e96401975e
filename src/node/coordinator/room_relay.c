#include "node/coordinator/room_relay.h"

#include "base/alloc.h"
#include "host/clock.h"

#include <endian.h>
#include <stdlib.h>

enum { MAX_MEMBER = 1 << 24, SETTLING_MS = 10000 };

struct relayed_room {
    uint64_t id;
    struct map seats; /* by member */
    uint32_t last_member;
    bool hosted;
};

struct seat {
    struct relayed_room *room;
    uint64_t peer;
    uint32_t member;
};

static void pass(const struct room_relay *room_relay, uint64_t peer, Wire__Room *message)
{
    Wire__Response response = WIRE__RESPONSE__INIT;
    response.room = message;
    room_relay->send(room_relay->context, peer, MESSAGE(RESPONSE, response, &response));
}

static void notify(const struct room_relay *room_relay, uint64_t peer, Wire__Room__Kind kind,
                   uint32_t member)
{
    Wire__Room message = WIRE__ROOM__INIT;
    message.kind = kind;
    message.member = member;
    pass(room_relay, peer, &message);
}

static struct relayed_room *open_room(struct room_relay *room_relay, uint64_t id, bool hosted)
{
    struct relayed_room *room = alloc_zeroed(1, sizeof *room);
    *room = (struct relayed_room){.id = id, .hosted = hosted};
    map_put(&room_relay->rooms, id, room);
    return room;
}

/* The seat may still be held by the member's last link. */
static void take_seat(struct room_relay *room_relay, struct seat wanted)
{
    const struct seat *former = map_take(&wanted.room->seats, wanted.member);
    if (former)
        free(map_take(&room_relay->seats, former->peer));
    struct seat *seat = alloc_zeroed(1, sizeof *seat);
    *seat = wanted;
    map_put(&seat->room->seats, seat->member, seat);
    map_put(&room_relay->seats, seat->peer, seat);
}

/* False if it is refused. */
static bool admit(struct room_relay *room_relay, uint64_t peer, const Wire__Room *message)
{
    struct relayed_room *room = map_get(&room_relay->rooms, message->id);
    uint32_t member = message->member;
    if (message->kind == WIRE__ROOM__KIND__HOST && !room) {
        room = open_room(room_relay, message->id, true);
        room->last_member = member;
        member = 0;
    } else if (message->kind == WIRE__ROOM__KIND__ENTER && room && room->hosted &&
               member <= room->last_member && (member || room->last_member < MAX_MEMBER)) {
        member = member ? member : ++room->last_member;
    } else if (message->kind == WIRE__ROOM__KIND__MEET && (!room || !room->hosted)) {
        room = room ? room : open_room(room_relay, message->id, false);
    } else {
        return false;
    }
    take_seat(room_relay, (struct seat){room, peer, member});
    return true;
}

/* A search's spare task exits when it is refused. Without an answer it asks again. A helper
 * succeeds when its search is over, which tells of one that has ended while no coordinator was
 * there. */
static bool awaits_host(const struct room_relay *room_relay, const Wire__Room *message)
{
    return message->kind == WIRE__ROOM__KIND__ENTER && !message->member &&
           clock_steady_ms() < room_relay->settled_ms &&
           !map_get(&room_relay->closed, message->id) &&
           !room_relay->has_success(room_relay->context, message->job);
}

static void give_key(const struct room_relay *room_relay, uint64_t peer, uint64_t id)
{
    const struct {
        struct digest secret;
        uint64_t id;
    } both = {room_relay->secret, htole64(id)};
    struct digest key = digest_of(&both, sizeof both);
    Wire__Room message = WIRE__ROOM__INIT;
    message.kind = WIRE__ROOM__KIND__KEY;
    message.data = (ProtobufCBinaryData){sizeof key.bytes, key.bytes};
    pass(room_relay, peer, &message);
}

void room_relay_receive(struct room_relay *room_relay, uint64_t peer, bool is_user,
                        const Wire__Room *message)
{
    if (message->kind == WIRE__ROOM__KIND__KEY && !is_user) {
        give_key(room_relay, peer, message->id);
        return;
    }
    if (!room_relay->settled_ms)
        room_relay->settled_ms = clock_steady_ms() + SETTLING_MS;
    const struct seat *seat = map_get(&room_relay->seats, peer);
    const struct seat *hearer = seat ? map_get(&seat->room->seats, message->member) : NULL;
    if (!seat && message->kind != WIRE__ROOM__KIND__SAY) {
        if (!admit(room_relay, peer, message) && !awaits_host(room_relay, message))
            notify(room_relay, peer, WIRE__ROOM__KIND__CLOSED, 0);
    } else if (hearer && message->kind == WIRE__ROOM__KIND__SAY) {
        Wire__Room said = WIRE__ROOM__INIT;
        said.kind = WIRE__ROOM__KIND__SAY;
        said.member = seat->member;
        said.data = message->data;
        pass(room_relay, hearer->peer, &said);
    }
}

static void room_free(void *pointer)
{
    struct relayed_room *room = pointer;
    map_free(&room->seats, free);
    free(room);
}

void room_relay_peer_gone(struct room_relay *room_relay, uint64_t peer)
{
    const struct seat *seat = map_take(&room_relay->seats, peer);
    if (!seat)
        return;
    struct relayed_room *room = seat->room;
    if (room->hosted && seat->member)
        notify(room_relay, ((const struct seat *)map_get(&room->seats, 0))->peer,
               WIRE__ROOM__KIND__LEFT, seat->member);
    if (room->hosted ? seat->member != 0 : room->seats.count > 1) {
        free(map_take(&room->seats, seat->member));
        return;
    }
    for (size_t cursor = 0; (seat = map_next(&room->seats, &cursor));)
        if (map_take(&room_relay->seats, seat->peer))
            notify(room_relay, seat->peer, WIRE__ROOM__KIND__CLOSED, 0);
    if (clock_steady_ms() < room_relay->settled_ms)
        map_put(&room_relay->closed, room->id, room_relay);
    room_free(map_take(&room_relay->rooms, room->id));
}

void room_relay_free(struct room_relay *room_relay)
{
    map_free(&room_relay->closed, NULL);
    map_free(&room_relay->seats, NULL);
    map_free(&room_relay->rooms, room_free);
}
