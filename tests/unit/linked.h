/* A fixture for the link layer: one loop, and ends of links that record what happens to them. */
#pragma once

#include "workspace.h"

#include "link/link.h"
#include "wire/link.pb-c.h"
#include "wire/proto.h"

#define RUN_UNTIL(condition)                                                                       \
    while (!(condition))                                                                           \
    uv_run(uv_default_loop(), UV_RUN_ONCE)

struct end {
    struct link *link;
    struct link_peer peer;
    size_t opened, received, closed;
    size_t received_bytes;
    struct buffer names; /* of the messages, joined */
    struct error why;
    bool holds_after_each;
};

static inline void end_opened(struct link *link)
{
    struct end *end = link_user(link);
    end->link = link;
    end->peer = *link_peer(link);
    end->opened++;
}

static inline void end_take(void *user, const void *bytes, size_t size)
{
    struct end *end = user;
    Wire__LinkRequest *message = proto_unpack(&wire__link_request__descriptor, bytes, size);
    assert_non_null(message);
    buffer_add_text(&end->names, message->name);
    end->received++;
    end->received_bytes += message->secret.len;
    proto_free(message);
    if (end->holds_after_each)
        link_hold(end->link, true);
}

static inline void end_received(struct link *link, const void *bytes, size_t size)
{
    end_take(link_user(link), bytes, size);
}

static inline void end_closed(struct link *link, const char *why)
{
    struct end *end = link_user(link);
    error_format(&end->why, "%s", why);
    if (end->link == link)
        end->link = NULL;
    end->closed++;
}

static const struct link_hooks END_HOOKS = {end_opened, end_received, end_closed};

/* Any message would do; a knock has a name and room for bytes. */
static inline void end_send(const struct end *end, const char *name, size_t size, bool bulk)
{
    Wire__LinkRequest message = WIRE__LINK_REQUEST__INIT;
    message.name = proto_borrow(name);
    message.secret = (ProtobufCBinaryData){.len = size, .data = alloc_zeroed(size + 1, 1)};
    link_send(end->link, &message, bulk);
    free(message.secret.data);
}

static inline void run_turns(size_t count)
{
    for (size_t i = 0; i < count; i++)
        uv_run(uv_default_loop(), UV_RUN_NOWAIT);
}

static inline void make_due(uv_handle_t *handle, void *unused)
{
    (void)unused;
    uv_timer_t *timer = (uv_timer_t *)handle;
    if (handle->type == UV_TIMER && uv_is_active(handle))
        uv_timer_start(timer, timer->timer_cb, 0, 0);
}

/* Fires every timer early, so that no test waits for real seconds. */
static inline void run_ticks(size_t count)
{
    for (size_t i = 0; i < count; i++) {
        uv_walk(uv_default_loop(), make_due, NULL);
        run_turns(4);
    }
}

/* Everything that was closed must let the loop end. */
static inline void run_out(void)
{
    uv_run(uv_default_loop(), UV_RUN_DEFAULT);
    assert_int_equal(uv_loop_close(uv_default_loop()), 0);
}
