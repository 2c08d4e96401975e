#include "node/coordinator/room_relay.h"

#include "base/alloc.h"

#include <stdbool.h>
#include <stdlib.h>

enum { MAX_ENTRIES = 1 << 24 };

struct relayed_room {
    uint64_t id;
    struct map seats; /* by member */
    uint32_t entries;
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

static void notify_host(const struct room_relay *room_relay, const struct seat *guest,
                        Wire__Room__Kind kind)
{
    const struct seat *host = map_get(&guest->room->seats, 0);
    notify(room_relay, host->peer, kind, guest->member);
}

static struct relayed_room *open_room(struct room_relay *room_relay, uint64_t id, bool hosted)
{
    struct relayed_room *room = alloc_zeroed(1, sizeof *room);
    *room = (struct relayed_room){.id = id, .hosted = hosted};
    map_put(&room_relay->rooms, id, room);
    return room;
}

static const struct seat *take_seat(struct room_relay *room_relay, struct seat wanted)
{
    struct seat *seat = alloc_zeroed(1, sizeof *seat);
    *seat = wanted;
    map_put(&seat->room->seats, seat->member, seat);
    map_put(&room_relay->seats, seat->peer, seat);
    return seat;
}

/* The seat may still be held by the member's last link. */
static void meet(struct room_relay *room_relay, uint64_t peer, const Wire__Room *message)
{
    struct relayed_room *room = map_get(&room_relay->rooms, message->id);
    if (room && room->hosted) {
        notify(room_relay, peer, WIRE__ROOM__KIND__CLOSED, 0);
        return;
    }
    if (!room)
        room = open_room(room_relay, message->id, false);
    const struct seat *former = map_take(&room->seats, message->member);
    if (former)
        free(map_take(&room_relay->seats, former->peer));
    take_seat(room_relay, (struct seat){room, peer, message->member});
}

static void admit(struct room_relay *room_relay, uint64_t peer, uint64_t id, bool hosts)
{
    struct relayed_room *room = map_get(&room_relay->rooms, id);
    if (hosts ? room != NULL : !room || !room->hosted || room->entries == MAX_ENTRIES) {
        notify(room_relay, peer, WIRE__ROOM__KIND__CLOSED, 0);
        return;
    }
    if (hosts)
        room = open_room(room_relay, id, true);
    const struct seat *seat = take_seat(room_relay, (struct seat){room, peer, room->entries++});
    if (!hosts)
        notify_host(room_relay, seat, WIRE__ROOM__KIND__ENTERED);
}

void room_relay_receive(struct room_relay *room_relay, uint64_t peer, const Wire__Room *message)
{
    const struct seat *seat = map_get(&room_relay->seats, peer);
    const struct seat *hearer = seat ? map_get(&seat->room->seats, message->member) : NULL;
    if (!seat &&
        (message->kind == WIRE__ROOM__KIND__HOST || message->kind == WIRE__ROOM__KIND__ENTER)) {
        admit(room_relay, peer, message->id, message->kind == WIRE__ROOM__KIND__HOST);
    } else if (!seat && message->kind == WIRE__ROOM__KIND__MEET) {
        meet(room_relay, peer, message);
    } else if (hearer && message->kind == WIRE__ROOM__KIND__SAY) {
        Wire__Room said = *message;
        said.member = seat->member;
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
        notify_host(room_relay, seat, WIRE__ROOM__KIND__LEFT);
    if (room->hosted ? seat->member != 0 : room->seats.count > 1) {
        free(map_take(&room->seats, seat->member));
        return;
    }
    for (size_t cursor = 0; (seat = map_next(&room->seats, &cursor));)
        if (map_take(&room_relay->seats, seat->peer))
            notify(room_relay, seat->peer, WIRE__ROOM__KIND__CLOSED, 0);
    room_free(map_take(&room_relay->rooms, room->id));
}

void room_relay_free(struct room_relay *room_relay)
{
    map_free(&room_relay->seats, NULL);
    map_free(&room_relay->rooms, room_free);
}
