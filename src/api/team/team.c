#include "api/team/team.h"

#include "base/text.h"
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
    const bool loopback = text_begins(seat->address, "127.") || text_begins(seat->address, "[::1]");
    return !loopback || strcmp(seat->host, team->host) == 0 ? seat->address : "";
}

void team_send(struct team *team, uint32_t member, const Wire__TeamSeat *seat, const void *frame,
               size_t size)
{
    if (direct_links_send(&team->direct_links, member, frame, size))
        return;
    direct_links_miss(&team->direct_links, member, address_of(team, seat));
    Wire__TeamNote note = WIRE__TEAM_NOTE__INIT;
    note.from = team->direct_links.self;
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
    note.from = team->direct_links.self;
    note.hello = &team->hello;
    if (!team->hello.hosts)
        team_say(team, seat_of_caller(team), &note);
}

/* Nobody answers a host, unless the coordinator has yet to miss its last link. */
static void knock_later(struct team *team)
{
    uv_timer_start(&team->retry, knock, TEAM_TICK_MS, team->hello.hosts ? 0 : TEAM_TICK_MS);
}

void team_relink(struct team *team)
{
    knock(&team->retry);
    if (!team->hello.hosts)
        knock_later(team);
}

bool team_is_in_room(const struct team *team)
{
    return team->session->link && !uv_is_active((const uv_handle_t *)&team->retry);
}

static void hear(struct team *team, uint32_t seat, Wire__TeamNote *note)
{
    const struct team_hooks *hooks = &team->hooks;
    struct direct_links *direct_links = &team->direct_links;
    if (team->hello.hosts && note->hello) {
        team->entry.member = MAX(team->entry.member, seat);
        Wire__TeamNote answer = WIRE__TEAM_NOTE__INIT;
        answer.to = seat;
        team_say(team, seat, &answer);
    } else if (seat == seat_of_caller(team) && (!seat || note->roll) && !team_is_in_room(team)) {
        uv_timer_stop(&team->retry);
        if (direct_links->self == TEAM_UNNUMBERED)
            team->entry.member = direct_links->self = note->to;
        hooks->seated(hooks->member.context, seat, true);
    }
    if (note->hello || (note->roll && seat == seat_of_caller(team)))
        hooks->noted(hooks->member.context, seat, note);
    else if (note->frame.len && note->to == direct_links->self &&
             note->from < direct_links->members)
        hooks->member.received(hooks->member.context, note->from, note->frame.data,
                               note->frame.len);
}

bool team_receive(struct team *team, const Wire__Message *message)
{
    if (message->body_case != WIRE__MESSAGE__BODY_RESPONSE)
        return false;
    const Wire__Room *news = message->response->room;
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
    *team = (struct team){.session = session,
                          .hooks = plan->hooks,
                          .direct_links = {&session->loop, plan->hooks.member, plan->self,
                                           plan->members, .busy_frames = plan->busy_frames},
                          .entry = WIRE__ROOM__INIT,
                          .hello = WIRE__TEAM_SEAT__INIT};
    team->entry.kind = plan->kind;
    team->entry.id = plan->room;
    team->entry.member = plan->kind == WIRE__ROOM__KIND__MEET ? TEAM_FIRST_SEAT + plan->self : 0;
    gethostname(team->host, sizeof team->host - 1);
    team->hello.life = certificate_random_id();
    team->hello.host = team->host;
    team->hello.address = team->direct_links.address;
    team->hello.hosts = plan->kind == WIRE__ROOM__KIND__HOST;
    if (plan->busy_frames && session->link)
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
    direct_links_close(&team->direct_links);
}

void team_free(struct team *team)
{
    direct_links_free(&team->direct_links);
}
