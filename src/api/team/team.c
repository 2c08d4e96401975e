#include "api/team/team.h"

#include "client/home.h"
#include "host/slurm/launcher.h"
#include "link/address.h"
#include "wire/proto.h"

#include <string.h>
#include <sys/param.h>
#include <unistd.h>

Wire__TeamRoll *team_new_roll(uint32_t seats)
{
    Wire__TeamRoll *roll = proto_new(&wire__team_roll__descriptor);
    roll->seats = alloc_zeroed(seats, sizeof(Wire__TeamSeat *));
    while (roll->n_seats < seats)
        roll->seats[roll->n_seats++] = proto_new(&wire__team_seat__descriptor);
    direct_links_make_secret(roll);
    return roll;
}

static void tell_room(struct team *team, Wire__Room *word)
{
    Wire__Request request = WIRE__REQUEST__INIT;
    request.room = word;
    session_send(team->session, MESSAGE(REQUEST, request, &request));
}

void team_say(struct team *team, uint32_t seat, const Wire__TeamNote *note)
{
    struct buffer bytes = {0};
    proto_pack(note, &bytes);
    Wire__Room word = WIRE__ROOM__INIT;
    word.kind = WIRE__ROOM__KIND__SAY;
    word.member = seat;
    word.data = (ProtobufCBinaryData){bytes.size, (uint8_t *)bytes.data};
    tell_room(team, &word);
    buffer_free(&bytes);
}

/* Another host's loopback address would lead to a stranger. */
static const char *address_of(const struct team *team, const Wire__TeamSeat *seat)
{
    return !direct_links_is_loopback(seat->address) || strcmp(seat->host, team->host) == 0
               ? seat->address
               : "";
}

bool team_start_links(struct team *team, const Wire__TeamRoll *roll)
{
    if (team->confined) {
        node_links_start(&team->node_links, team->self, team->members, roll);
        return true;
    }
    team->direct_links.self = team->self;
    return direct_links_start(&team->direct_links, roll);
}

bool team_has_link(const struct team *team, uint32_t member)
{
    return team->confined ? node_links_has_link(&team->node_links, member)
                          : direct_links_has_link(&team->direct_links, member);
}

void team_send(struct team *team, uint32_t member, const Wire__TeamSeat *seat, const void *frame,
               size_t size)
{
    if (team->confined ? node_links_send(&team->node_links, member, frame, size)
                       : direct_links_send(&team->direct_links, member, frame, size))
        return;
    if (team->confined)
        node_links_miss(&team->node_links, member, seat);
    else
        direct_links_miss(&team->direct_links, member, address_of(team, seat));
    Wire__TeamNote note = WIRE__TEAM_NOTE__INIT;
    note.from = team->self;
    note.to = member;
    note.frame = (ProtobufCBinaryData){size, proto_borrow(frame)};
    if (seat->seat || seat->hosts)
        team_say(team, seat->seat, &note);
}

static uint32_t seat_of_caller(const struct team *team)
{
    return team->entry.kind == WIRE__ROOM__KIND__MEET ? TEAM_FIRST_SEAT : 0;
}

static void knock(uv_timer_t *retry)
{
    struct team *team = retry->data;
    tell_room(team, &team->entry);
    Wire__TeamNote note = WIRE__TEAM_NOTE__INIT;
    note.from = team->self;
    note.hello = &team->hello;
    if (!team->hello.hosts)
        team_say(team, seat_of_caller(team), &note);
}

/* Nobody answers a host, unless the coordinator has yet to miss its last link. */
static void knock_later(struct team *team)
{
    uv_timer_start(&team->retry, knock, TEAM_TICK_MS, team->hello.hosts ? 0 : TEAM_TICK_MS);
}

static void enter(struct team *team)
{
    knock(&team->retry);
    if (!team->hello.hosts)
        knock_later(team);
}

/* A confined process enters once its node has said what address its hello should have. */
void team_relink(struct team *team)
{
    if (team->confined) {
        uv_timer_stop(&team->retry);
        node_links_open(&team->node_links, team->entry.id);
    } else {
        enter(team);
    }
}

static void hear_node(struct team *team, const Wire__ProxyWord *word)
{
    const struct session_hooks *hooks = &team->session->hooks;
    node_links_receive(&team->node_links, word);
    if (word->kind == WIRE__PROXY_WORD__KIND__OPEN) {
        team->hello.address = team->node_links.seat->address;
        team->hello.stamp = team->node_links.seat->stamp;
        enter(team);
    } else if (word->kind == WIRE__PROXY_WORD__KIND__AWAY) {
        if (hooks->warn)
            hooks->warn(hooks->context, "lost the link to the coordinator; trying again");
        knock_later(team);
    }
}

bool team_is_in_room(const struct team *team)
{
    return team->session->link && !uv_is_active((const uv_handle_t *)&team->retry);
}

static void hear(struct team *team, uint32_t seat, Wire__TeamNote *note)
{
    const struct team_hooks *hooks = &team->hooks;
    if (team->hello.hosts && note->hello) {
        team->entry.member = MAX(team->entry.member, seat);
        Wire__TeamNote answer = WIRE__TEAM_NOTE__INIT;
        answer.to = seat;
        team_say(team, seat, &answer);
    } else if (seat == seat_of_caller(team) && (!seat || note->roll) && !team_is_in_room(team)) {
        uv_timer_stop(&team->retry);
        if (team->self == TEAM_UNNUMBERED)
            team->entry.member = team->self = note->to;
        hooks->seated(hooks->member.context, seat, true);
    }
    if (note->hello || (note->roll && seat == seat_of_caller(team)))
        hooks->noted(hooks->member.context, seat, note);
    else if (note->frame.len && note->to == team->self && note->from < team->members)
        hooks->member.received(hooks->member.context, note->from, note->frame.data,
                               note->frame.len);
}

bool team_receive(struct team *team, const Wire__Message *message)
{
    if (message->body_case != WIRE__MESSAGE__BODY_RESPONSE)
        return false;
    const Wire__Room *news = message->response->room;
    if (news->proxy && team->confined) {
        hear_node(team, news->proxy);
        return true;
    }
    if (news->kind == WIRE__ROOM__KIND__SAY) {
        Wire__TeamNote *note =
            proto_unpack(&wire__team_note__descriptor, news->data.data, news->data.len);
        if (note)
            hear(team, news->member, note);
        proto_free(note);
        return true;
    }
    if (news->kind == WIRE__ROOM__KIND__CLOSED)
        knock_later(team);
    if (news->kind == (team->hello.hosts ? WIRE__ROOM__KIND__LEFT : WIRE__ROOM__KIND__CLOSED))
        team->hooks.seated(team->hooks.member.context, news->member, false);
    return true;
}

void team_open(struct team *team, struct session *session, const struct team_plan *plan)
{
    *team =
        (struct team){.session = session,
                      .hooks = plan->hooks,
                      .self = plan->self,
                      .members = plan->members,
                      .confined = home_given_socket(),
                      .node_links = {session, plan->hooks.member, .busy_frames = plan->busy_frames},
                      .direct_links = {&session->loop, plan->hooks.member, plan->self,
                                       plan->members, .busy_frames = plan->busy_frames},
                      .entry = WIRE__ROOM__INIT,
                      .hello = WIRE__TEAM_SEAT__INIT};
    team->entry.kind = plan->kind;
    team->entry.id = plan->room;
    team->entry.job = launcher_number("MUSTER_JOB");
    team->entry.member = plan->kind == WIRE__ROOM__KIND__MEET ? TEAM_FIRST_SEAT + plan->self : 0;
    gethostname(team->host, sizeof team->host - 1);
    team->hello.life = certificate_random_id();
    team->hello.host = team->host;
    team->hello.address = team->direct_links.address;
    team->hello.hosts = plan->kind == WIRE__ROOM__KIND__HOST;
    if (plan->busy_frames && session->link && !team->confined)
        direct_links_listen(&team->direct_links,
                            session->local ? "127.0.0.1" : link_local_address(session->link).host);
    uv_timer_init(&session->loop, &team->retry);
    team->retry.data = team;
    team_relink(team);
}

void team_close(struct team *team)
{
    if (team->session)
        uv_timer_stop(&team->retry);
    direct_links_close(&team->direct_links, false);
    node_links_close(&team->node_links);
}
