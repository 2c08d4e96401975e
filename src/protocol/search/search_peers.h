/* Keeps the other processes of a search in a pool, for one of them: a stream of notes to each, and
 * who is still there. The library and the simulator drive it, and it does no I/O.
 *
 * The leader is member 0, and each helper's number is its seat in the room. The leader alone
 * decides who is in the roster, and announces each change. A helper holds what a newcomer says
 * until it has heard of that newcomer, and ignores whoever has been dropped.
 *
 * The leader watches each helper, and each helper the leader. A watched process is lost when it
 * leaves the room and has no direct link, when that link and the coordinator have both gone, or
 * when it stays out of the room for 15 s while the coordinator is there. So the coordinator's
 * absence alone loses nobody. */
#pragma once

#include "base/map.h"
#include "protocol/search/note_stream.h"

enum { SEARCH_PEERS_PATIENCE_TICKS = 15 };

/* Zeroed but for the first four fields, it is ready, and the coordinator is there. */
struct search_peers {
    void *context;
    /* The frame may be lost. It may not call back. */
    void (*transmit)(void *context, const Wire__TeamSeat *to, const void *frame, size_t size);
    size_t part_bytes;
    /* In the leader: what each helper starts with, and as the roll's one seat, its own. */
    const Wire__SearchStart *start;

    /* For this process, which takes and frees them. The leader gets the rosters too. A helper that
     * is dropped, or has lost its leader, gets an end. */
    struct deque arrivals;
    bool cut_off; /* from the coordinator */

    struct map peers;
    struct deque roster; /* of peers, in the order of their numbers */
    bool changed;        /* since the leader announced it */
    uint64_t announce_ms;
    uint64_t tick_ms;
};

void search_peers_send(struct search_peers *peers, uint32_t to, const Wire__SearchNote *note);
void search_peers_receive(struct search_peers *peers, uint32_t from, const void *frame,
                          size_t size);
/* In the leader: a helper has said hello from its seat, for the first time or again. */
void search_peers_greet(struct search_peers *peers, const Wire__TeamSeat *hello);
void search_peers_set_seated(struct search_peers *peers, uint32_t member, bool seated);
void search_peers_set_linked(struct search_peers *peers, uint32_t member, bool linked);
void search_peers_set_cut_off(struct search_peers *peers, bool cut_off);
/* Due every few milliseconds. */
void search_peers_advance(struct search_peers *peers, uint64_t now_ms);
void search_peers_free(struct search_peers *peers);
