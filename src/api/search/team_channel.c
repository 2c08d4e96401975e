#include "api/search/team_channel.h"

#include "base/old_libuv.h"
#include "host/clock.h"
#include "wire/proto.h"

#include <sys/param.h>

enum {
    PART_BYTES = 1 << 20,
    BUSY_FRAMES = 1, /* any peer may be needed while the coordinator is away */
};

static void transmit(void *context, const Wire__TeamSeat *to, const void *frame, size_t size)
{
    team_send(&((struct team_channel *)context)->team, to->seat, to, frame, size);
}

static void on_frame(void *context, uint32_t member, const void *frame, size_t size)
{
    search_peers_receive(&((struct team_channel *)context)->peers, member, frame, size);
}

static void on_route_changed(void *context, uint32_t member)
{
    struct team_channel *channel = context;
    search_peers_set_linked(&channel->peers, member, team_has_link(&channel->team, member));
}

static void on_noted(void *context, uint32_t seat, Wire__TeamNote *note)
{
    struct team_channel *channel = context;
    if (!channel->peers.start || !note->hello)
        return;
    note->hello->seat = seat;
    search_peers_greet(&channel->peers, note->hello);
}

static void set_cut_off(struct team_channel *channel, bool cut_off)
{
    channel->channel.cut_off = cut_off;
    search_peers_set_cut_off(&channel->peers, cut_off);
}

static void on_seated(void *context, uint32_t seat, bool present)
{
    struct team_channel *channel = context;
    set_cut_off(channel, false);
    if (channel->team.self == TEAM_UNNUMBERED)
        session_fail(&channel->session, "the search was over before this task began");
    else
        search_peers_set_seated(&channel->peers, seat, present);
}

/* A confined helper's link ends at its node, so only the room's answer shows a coordinator. */
void team_channel_up(void *context)
{
    struct team_channel *channel = context;
    set_cut_off(channel, !channel->peers.start);
    if (channel->team.session)
        team_relink(&channel->team);
}

void team_channel_down(void *context, const char *why)
{
    (void)why;
    set_cut_off(context, true);
}

static void send_note(struct channel *base, uint32_t to, const Wire__SearchNote *note)
{
    search_peers_send(&((struct team_channel *)base)->peers, to, note);
}

Wire__SearchNote *team_channel_receive(struct channel *base)
{
    struct team_channel *channel = (struct team_channel *)base;
    struct session *session = &channel->session;
    if (!channel->peers.arrivals.count) {
        uv_run(&session->loop, UV_RUN_NOWAIT);
        search_peers_advance(&channel->peers, clock_steady_ms());
    }
    Wire__SearchNote *note = deque_pop_front(&channel->peers.arrivals);
    if (!note && session->failed)
        note = channel->peers.start ? search_trouble_note(session->error.text)
                                    : search_dismissal_note();
    if (note && note->body_case == WIRE__SEARCH_NOTE__BODY_START && note->start->roll)
        team_start_links(&channel->team, note->start->roll);
    if (note)
        note->run = channel->run;
    return note;
}

static uint32_t pause_us(struct channel *base)
{
    const int timeout_ms = old_libuv_backend_timeout(&((struct team_channel *)base)->session.loop);
    return timeout_ms < 0 ? UINT32_MAX : (uint32_t)MIN(timeout_ms, 1000) * 1000;
}

void team_channel_open(struct team_channel *channel, uint64_t room, Wire__SearchStart *start)
{
    const uint32_t self = start ? 0 : TEAM_UNNUMBERED;
    channel->channel = (struct channel){.member = self,
                                        .fd = uv_backend_fd(&channel->session.loop),
                                        .send = send_note,
                                        .receive = team_channel_receive,
                                        .pause_us = pause_us};
    channel->peers = (struct search_peers){channel, transmit, PART_BYTES, .start = start};
    set_cut_off(channel, !start || !channel->session.link);
    team_open(&channel->team, &channel->session,
              &(struct team_plan){{{channel, on_frame, on_route_changed}, on_noted, on_seated},
                                  start ? WIRE__ROOM__KIND__HOST : WIRE__ROOM__KIND__ENTER,
                                  room,
                                  self,
                                  TEAM_UNNUMBERED,
                                  BUSY_FRAMES});
    if (!start)
        return;
    start->roll = team_new_roll(1);
    proto_free(start->roll->seats[0]);
    start->roll->seats[0] = proto_copy(&channel->team.hello);
    team_start_links(&channel->team, start->roll);
}

void team_channel_close(struct team_channel *channel)
{
    team_close(&channel->team);
    session_close(&channel->session);
    search_peers_free(&channel->peers);
    if (channel->peers.start)
        proto_free(channel->peers.start->roll);
}
