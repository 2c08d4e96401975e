/* Delivers messages to one peer in order and exactly once, over a path that may lose, repeat or
 * reorder them. The overlay's channels and a group's reliable streams each keep one for a peer.
 *
 * The sender numbers its messages from 1, and keeps them until they are acknowledged. The receiver
 * takes only the next number. Once a tick, a sender that keeps something sends a probe with its
 * count. If the receiver has fewer, it says so, and the sender begins a new round, in which it
 * sends all that it keeps again. A probe queues behind the messages that it asks about, so a slow
 * path is never taken for a lossy one.
 *
 * The window makes these decisions, and its owner encodes and sends. The functions are inline,
 * because a round trip through shared memory takes about a microsecond. */
#pragma once

#include "base/deque.h"

#include <assert.h>
#include <stdbool.h>
#include <stdint.h>

/* Silence is counted in ticks, so a process that was frozen blames nobody for it. */
enum { WINDOW_TICK_MS = 1000 };

/* A zeroed one is ready. The owner frees what is still kept at the end. */
struct window {
    uint64_t sent, received;
    struct deque kept; /* the last messages that were sent, oldest first */
    size_t owed_bytes; /* received since the last acknowledgement */
    uint64_t round;
    uint32_t silent_ticks;
};

/* Returns the message's number. kept is NULL on a path that loses nothing, and only there. */
static inline uint64_t window_send(struct window *window, void *kept)
{
    assert(kept || !window->kept.count);
    if (kept)
        deque_push_back(&window->kept, kept);
    return ++window->sent;
}

/* Returns the acknowledgement that every outgoing message, probe and answer carries. */
static inline uint64_t window_acknowledge(struct window *window)
{
    window->owed_bytes = 0;
    return window->received;
}

static inline uint64_t window_number_of(const struct window *window, size_t kept_index)
{
    return window->sent - window->kept.count + 1 + kept_index;
}

/* The peer has acknowledged this many. Returns a message that may be freed, until there is none. */
static inline void *window_release(struct window *window, uint64_t acknowledged)
{
    window->silent_ticks = 0;
    return window->kept.count && window_number_of(window, 0) <= acknowledged
               ? deque_pop_front(&window->kept)
               : NULL;
}

/* Returns whether the message is the next in order. Any other is to be dropped. */
static inline bool window_accept(struct window *window, uint64_t number, size_t bytes)
{
    if (number != window->received + 1)
        return false;
    window->received++;
    window->owed_bytes += bytes;
    return true;
}

/* The answer to a probe, which says how many the peer has sent. */
static inline bool window_has_gap(const struct window *window, uint64_t peer_sent)
{
    return peer_sent > window->received;
}

/* A probe of this round has found a gap. Returns whether to send all that is kept again, which is
 * not so if that has been done since the probe left. */
static inline bool window_begin_round(struct window *window, uint64_t probed_round)
{
    if (probed_round != window->round)
        return false;
    window->round++;
    return true;
}

enum window_action { WINDOW_REST, WINDOW_PROBE, WINDOW_GIVE_UP };

/* awaited says that the owner waits for the peer, even if nothing is kept. */
static inline enum window_action window_tick(struct window *window, bool awaited,
                                             uint32_t max_silent_ticks)
{
    if (!awaited && !window->kept.count) {
        window->silent_ticks = 0;
        return WINDOW_REST;
    }
    return ++window->silent_ticks > max_silent_ticks ? WINDOW_GIVE_UP : WINDOW_PROBE;
}
