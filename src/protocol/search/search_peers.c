#include "protocol/search/search_peers.h"

#include "wire/proto.h"

#include <stdlib.h>

enum peer_state {
    PEER_UNANNOUNCED,
    PEER_LISTED,
    PEER_LOST, /* for good, so that its late frames are not taken for a newcomer's */
};

struct search_peer {
    struct search_peers *owner;
    uint32_t member;
    enum peer_state state;
    Wire__TeamSeat *seat;
    struct note_stream stream;
    struct deque held; /* its notes, while it is unannounced */
    bool seated;
    bool linked;
    bool hung_up; /* its link has closed, and nothing has come from it since */
    uint32_t away_ticks;
};

static void transmit(void *context, const void *frame, size_t size)
{
    const struct search_peer *peer = context;
    peer->owner->transmit(peer->owner->context, peer->seat, frame, size);
}

static struct search_peer *peer_of(struct search_peers *peers, uint32_t member)
{
    struct search_peer *peer = map_get(&peers->peers, member);
    if (peer)
        return peer;
    peer = alloc_zeroed(1, sizeof *peer);
    *peer = (struct search_peer){peers, member, member ? PEER_UNANNOUNCED : PEER_LISTED,
                                 proto_new(&wire__team_seat__descriptor),
                                 .stream = {peer, transmit, .part_bytes = peers->part_bytes}};
    peer->seat->seat = member;
    peer->seat->hosts = !member;
    map_put(&peers->peers, member, peer);
    return peer;
}

static void set_seat(struct search_peer *peer, const Wire__TeamSeat *seat)
{
    proto_free(peer->seat);
    peer->seat = proto_copy(seat);
}

static void enlist(struct search_peer *peer)
{
    struct deque *roster = &peer->owner->roster;
    size_t place = roster->count;
    while (place && ((struct search_peer *)deque_at(roster, place - 1))->member > peer->member)
        place--;
    deque_insert(roster, place, peer);
}

static void lose(struct search_peer *peer)
{
    struct search_peers *peers = peer->owner;
    if (peer->state == PEER_LOST)
        return;
    peer->state = PEER_LOST;
    note_stream_clear(&peer->stream);
    deque_remove(&peers->roster, peer);
    peers->changed = true;
    if (!peer->member)
        deque_push_back(&peers->arrivals, search_dismissal_note());
}

void search_peers_send(struct search_peers *peers, uint32_t to, const Wire__SearchNote *note)
{
    struct search_peer *peer = peer_of(peers, to);
    if (peer->state != PEER_LOST)
        note_stream_send(&peer->stream, note);
}

/* In a helper, once the roster's own note has arrived. */
static void follow_roster(struct search_peers *peers, const Wire__SearchRoster *roster)
{
    for (size_t i = peers->roster.count; i-- > 0;) {
        struct search_peer *peer = deque_at(&peers->roster, i);
        if (stealer_place(search_unpack_roster(roster), peer->member) == VICTIM_NONE)
            lose(peer);
    }
    for (size_t i = 0; i < roster->n_seats; i++) {
        struct search_peer *peer = peer_of(peers, roster->seats[i]->seat);
        set_seat(peer, roster->seats[i]);
        if (peer->state != PEER_UNANNOUNCED)
            continue;
        peer->state = PEER_LISTED;
        enlist(peer);
        while (peer->held.count)
            deque_push_back(&peers->arrivals, deque_pop_front(&peer->held));
    }
}

void search_peers_receive(struct search_peers *peers, uint32_t from, const void *frame, size_t size)
{
    struct search_peer *peer = peer_of(peers, from);
    if (peer->state == PEER_LOST) {
        if (peers->start)
            note_stream_disown(&peer->stream);
        return;
    }
    peer->hung_up = false;
    Wire__SearchNote *note = note_stream_receive(&peer->stream, frame, size);
    if (note)
        deque_push_back(peer->state == PEER_LISTED ? &peers->arrivals : &peer->held, note);
    if (note && note->roster && !from)
        follow_roster(peers, note->roster);
}

void search_peers_greet(struct search_peers *peers, const Wire__TeamSeat *hello)
{
    struct search_peer *peer = peer_of(peers, hello->seat);
    if (peer->state == PEER_LOST) {
        note_stream_disown(&peer->stream);
        return;
    }
    if (!peer->seat->life) {
        set_seat(peer, hello);
        enlist(peer);
        peers->changed = true;
    }
    search_peers_set_seated(peers, peer->member, true);
}

static bool is_watched(const struct search_peer *peer)
{
    return peer->state != PEER_LOST && (peer->owner->start ? peer->seat->life : !peer->member);
}

void search_peers_set_seated(struct search_peers *peers, uint32_t member, bool seated)
{
    struct search_peer *peer = peer_of(peers, member);
    if (!is_watched(peer))
        return;
    if (seated)
        peer->away_ticks = 0;
    if (seated && !peer->linked)
        note_stream_reroute(&peer->stream);
    else if (peer->seated && !peer->linked)
        lose(peer);
    peer->seated = seated;
}

void search_peers_set_linked(struct search_peers *peers, uint32_t member, bool linked)
{
    struct search_peer *peer = peer_of(peers, member);
    peer->linked = linked;
    peer->hung_up = !linked;
    if (!linked && !peer->seated && is_watched(peer))
        lose(peer);
    else if (peer->state != PEER_LOST)
        note_stream_reroute(&peer->stream);
}

void search_peers_set_cut_off(struct search_peers *peers, bool cut_off)
{
    peers->cut_off = cut_off;
    struct search_peer *peer;
    for (size_t cursor = 0; cut_off && (peer = map_next(&peers->peers, &cursor));) {
        peer->seated = false;
        peer->away_ticks = 0;
        if (peer->hung_up && is_watched(peer))
            lose(peer);
    }
}

/* A newcomer gets every seat with its start, and the others only the newcomers'. */
static void announce(struct search_peers *peers)
{
    const size_t count = peers->roster.count;
    Wire__SearchRoster whole = WIRE__SEARCH_ROSTER__INIT;
    whole.members = alloc_zeroed(count, sizeof *whole.members);
    whole.n_members = count;
    Wire__SearchRoster news = whole;
    whole.seats = alloc_zeroed(count + 1, sizeof(Wire__TeamSeat *));
    news.seats = alloc_zeroed(count, sizeof(Wire__TeamSeat *));
    whole.seats[whole.n_seats++] = peers->start->roll->seats[0];
    for (size_t i = 0; i < count; i++) {
        const struct search_peer *peer = deque_at(&peers->roster, i);
        whole.members[i] = peer->member;
        whole.seats[whole.n_seats++] = peer->seat;
        if (peer->state == PEER_UNANNOUNCED)
            news.seats[news.n_seats++] = peer->seat;
    }
    Wire__SearchStart start = *peers->start;
    Wire__SearchNote welcome = *SEARCH_NOTE(START, start, &start), update = WIRE__SEARCH_NOTE__INIT;
    welcome.roster = &whole;
    update.roster = &news;
    for (size_t i = 0; i < count; i++) {
        struct search_peer *peer = deque_at(&peers->roster, i);
        start.member = peer->member;
        note_stream_send(&peer->stream, peer->state == PEER_LISTED ? &update : &welcome);
        peer->state = PEER_LISTED;
    }
    deque_push_back(&peers->arrivals, proto_copy(&update));
    free(whole.members);
    free(whole.seats);
    free(news.seats);
}

static void tick(struct search_peers *peers)
{
    struct search_peer *peer;
    for (size_t cursor = 0; (peer = map_next(&peers->peers, &cursor));) {
        if (is_watched(peer) && !peer->seated && !peers->cut_off &&
            ++peer->away_ticks > SEARCH_PEERS_PATIENCE_TICKS)
            lose(peer);
        note_stream_tick(&peer->stream);
    }
}

void search_peers_advance(struct search_peers *peers, uint64_t now_ms)
{
    if (now_ms >= peers->tick_ms) {
        peers->tick_ms = now_ms + WINDOW_TICK_MS;
        tick(peers);
    }
    /* Changes in a long roster are gathered. */
    if (peers->start && peers->changed && now_ms >= peers->announce_ms) {
        peers->changed = false;
        peers->announce_ms = now_ms + peers->roster.count;
        announce(peers);
    }
}

static void free_peer(void *pointer)
{
    struct search_peer *peer = pointer;
    note_stream_clear(&peer->stream);
    deque_free(&peer->held, proto_free);
    proto_free(peer->seat);
    free(peer);
}

void search_peers_free(struct search_peers *peers)
{
    map_free(&peers->peers, free_peer);
    deque_free(&peers->roster, NULL);
    deque_free(&peers->arrivals, proto_free);
}
