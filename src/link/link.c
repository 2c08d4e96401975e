/* Runs a link on the loop: its handles, heartbeats, time-outs and closing. link_pump.c moves its
 * bytes. */
#include "base/old_libuv.h"
#include "link/frame.h"
#include "link/link_private.h"
#include "wire/proto.h"

#include <protobuf-c/protobuf-c.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

static void on_handle_closed(uv_handle_t *handle)
{
    struct link *link = handle->data;
    if (--link->open_handles)
        return;
    if (link->hooks.closed)
        link->hooks.closed(link, link->why);
    buffer_free(&link->inbox);
    free(link->why);
    free(link);
}

void link_set_cause(struct link *link, enum link_cause cause, const char *why)
{
    if (link->why)
        return;
    link->why = alloc_string(why);
    link->cause = cause;
}

void link_close(struct link *link, const char *why)
{
    if (link->state == LINK_CLOSED)
        return;
    link->state = LINK_CLOSED;
    link_set_cause(link, LINK_OTHER_CAUSE, why);
    for (size_t i = 0; i < COUNT_OF(link->watches); i++)
        if (link->watches[i].poll.data)
            uv_close((uv_handle_t *)&link->watches[i].poll, on_handle_closed);
    uv_close((uv_handle_t *)&link->turn, on_handle_closed);
    uv_close((uv_handle_t *)&link->tick, on_handle_closed);
    link_stream_close(&link->stream);
    backlog_free(&link->backlog);
}

static void run(struct link *link, bool readable, bool writable);

static void on_poll(uv_poll_t *poll, int status, int events)
{
    if (status < 0) {
        /* libuv has stopped the watch. Reading or writing will name the error. */
        ((struct link_watch *)poll)->events = 0;
        events = UV_READABLE | UV_WRITABLE;
    }
    run(poll->data, events & UV_READABLE, events & UV_WRITABLE);
}

static void on_turn(uv_idle_t *turn)
{
    struct link *link = turn->data;
    old_libuv_idle_stop(turn);
    run(link, link->has_unread, !link->awaits_room);
}

/* An idle handle runs once the turn's other callbacks have, and before the loop sleeps. */
static void run_soon(struct link *link)
{
    if (link->state != LINK_CLOSED)
        uv_idle_start(&link->turn, on_turn);
}

static void watch_for(struct link_watch *watch, int events)
{
    if (watch->events != events)
        uv_poll_start(&watch->poll, events, on_poll);
    watch->events = events;
}

static void run(struct link *link, bool readable, bool writable)
{
    link_pump(link, readable, writable);
    if (link->state == LINK_CLOSED)
        return;
    const int reading = link_reads(link) ? UV_READABLE : 0;
    const int writing = link->awaits_room ? UV_WRITABLE : 0;
    if (link_is_pair(link)) {
        watch_for(&link->watches[0], reading);
        watch_for(&link->watches[1], writing);
    } else {
        watch_for(&link->watches[0], reading | writing);
    }
    if (reading && link->has_unread)
        run_soon(link);
}

static bool counts_waiting(const struct link *link)
{
    if (link->unwritable)
        return true;
    if (link->patient && link->state == LINK_OPEN)
        return false;
    return link->state == LINK_GREETING ? !link_is_pair(link) : link_reads(link);
}

static void start_tick(struct link *link);

/* A process that was frozen gets one tick when it wakes, however long it slept. */
static void on_tick(uv_timer_t *tick)
{
    struct link *link = tick->data;
    const uint32_t patience_ticks =
        link->unwritable ? LINK_SILENT_TICKS : MIN(link->patience_ticks, link->max_patience_ticks);
    if (counts_waiting(link) && ++link->waited_ticks > patience_ticks) {
        struct error why;
        error_format(&why, "the peer %s for %u seconds",
                     link->admitted ? "was silent" : "left the handshake unfinished",
                     patience_ticks * LINK_TICK_MS / 1000);
        link_set_cause(link, LINK_TIMED_OUT,
                       link->unwritable ? "the peer closed the connection" : why.text);
        link_close(link, link->why);
        return;
    }
    if (link->state == LINK_OPEN && !link->unwritable &&
        ++link->quiet_ticks >= link->heartbeat_ticks && !backlog_size(&link->backlog)) {
        frame_add_heartbeat(&link->backlog.control);
        run_soon(link);
    }
    start_tick(link);
}

/* All links tick at the same instants, so that many wake the process no more often than one. */
static void start_tick(struct link *link)
{
    uv_timer_start(&link->tick, on_tick, LINK_TICK_MS - uv_now(link->tick.loop) % LINK_TICK_MS, 0);
}

static bool open_watch(struct link *link, struct link_watch *watch, int fd, struct error *error)
{
    const int code = uv_poll_init(link->tick.loop, &watch->poll, fd);
    if (code)
        return fail(error, "cannot use descriptor %d as a pipe or a socket: %s", fd,
                    uv_strerror(code));
    watch->poll.data = link;
    link->open_handles++;
    return true;
}

struct link *link_open(uv_loop_t *loop, struct link_stream stream, const struct link_hooks *hooks,
                       void *owner, struct error *error)
{
    struct link *link = alloc_zeroed(1, sizeof *link);
    link->state = stream.tls ? LINK_HANDSHAKING : LINK_GREETING;
    link->stream = stream;
    link->owner = owner;
    link->patience_ticks = LINK_SILENT_TICKS;
    link->max_patience_ticks = UINT32_MAX;
    link->heartbeat_ticks = LINK_HEARTBEAT_TICKS;
    uv_idle_init(loop, &link->turn);
    uv_timer_init(loop, &link->tick);
    link->turn.data = link->tick.data = link;
    link->open_handles = 2;
    if (!open_watch(link, &link->watches[0], stream.read_fd, error) ||
        (link_is_pair(link) && !open_watch(link, &link->watches[1], stream.write_fd, error))) {
        link_close(link, error->text);
        return NULL;
    }
    link->hooks = *hooks;
    frame_add_preamble(&link->backlog.control, FRAME_PROTOCOL, MUSTER_VERSION);
    start_tick(link);
    run_soon(link);
    return link;
}

void link_admit(struct link *link, uint64_t id, enum link_role role, const char *name, void *user)
{
    link->peer.id = id;
    link->peer.role = role;
    snprintf(link->peer.name, sizeof link->peer.name, "%s", name);
    link->user = user;
    link->admitted = true;
    link->waited_ticks = 0;
}

struct link *link_open_pipes(uv_loop_t *loop, int read_fd, int write_fd,
                             const struct link_peer *peer, const struct link_hooks *hooks,
                             void *user, struct error *error)
{
    const struct link_stream stream = {.read_fd = read_fd, .write_fd = write_fd};
    struct link *link = link_open(loop, stream, hooks, NULL, error);
    if (link) {
        link->peer = *peer;
        link_admit(link, peer->id, peer->role, peer->name, user);
    }
    return link;
}

void link_send(struct link *link, const void *message, bool bulk)
{
    if (link_is_ending(link) || link->unwritable)
        return;
    /* Measured once it is packed, since measuring takes as long as packing. */
    const size_t before = backlog_size(&link->backlog);
    backlog_add(&link->backlog, message, bulk);
    const size_t size = backlog_size(&link->backlog) - before - PROTO_FRAME_HEADER_BYTES;
    struct error why;
    if (size > LINK_MAX_FRAME_BYTES) {
        error_format(&why, "cannot send a message of %zu bytes: the limit is %d", size,
                     LINK_MAX_FRAME_BYTES);
        link_close(link, why.text);
    } else if (before + size > LINK_MAX_QUEUED_BYTES) {
        error_format(&why, "the peer fell more than %d MiB behind", LINK_MAX_QUEUED_BYTES >> 20);
        link_close(link, why.text);
    } else {
        run_soon(link);
    }
}

void link_hold(struct link *link, bool held)
{
    if (link->held == held)
        return;
    link->held = held;
    link->has_unread = true;
    run_soon(link);
}

void link_bear_silence(struct link *link)
{
    link->patient = true;
}

void link_set_patience(struct link *link, uint32_t ticks)
{
    link->patient = false;
    link->patience_ticks = ticks;
}

void link_limit_patience(struct link *link, uint32_t ticks)
{
    link->max_patience_ticks = ticks;
}

void link_beat_quickly(struct link *link)
{
    link->heartbeat_ticks = 1;
}

void link_finish(struct link *link, const char *why)
{
    if (link_is_ending(link))
        return;
    if (link->state == LINK_HANDSHAKING || link->unwritable) {
        link_close(link, why);
        return;
    }
    link_set_cause(link, LINK_OTHER_CAUSE, why);
    link->state = LINK_FINISHING;
    link->waited_ticks = 0;
    run_soon(link);
}

const struct link_peer *link_peer(const struct link *link)
{
    return &link->peer;
}

void *link_user(const struct link *link)
{
    return link->user;
}

void link_set_user(struct link *link, void *user)
{
    link->user = user;
}

uint64_t link_bytes_sent(const struct link *link)
{
    return link->bytes_sent;
}

size_t link_bytes_queued(const struct link *link)
{
    return backlog_size(&link->backlog);
}
