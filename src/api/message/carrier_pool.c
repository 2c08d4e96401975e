/* A member that is a pool's task. Its frames go through the room at the coordinator, by whatever
 * relays lead there, until it has a direct link. Either way may fail and return. */
#include "api/message/carrier.h"
#include "api/message/direct_links.h"
#include "api/message/group_room.h"
#include "api/message/roll_call.h"
#include "host/slurm/launcher.h"
#include "link/address.h"
#include "wire/proto.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    CHUNK_BYTES = (128 << 10) - 256, /* with its headers, it fills whole TLS records */
    MAX_TURNS = 4,
    MAX_EARLY_FRAMES = 1024, /* the rest are sent again a second later */
    ROLL_CALL_MS = 600000,   /* another member's files may be slow to arrive */
};

struct guest {
    struct carrier carrier;
    struct session session;
    struct direct_links direct_links;
    struct messaging *messaging; /* while it is pumped */
    struct deque early;          /* notes whose frames came before there was a post */
    uint64_t room;
    uint64_t life;
    bool convened;
    struct roll_call roll_call; /* of member 0, if not */
    char host[HOST_NAME_MAX + 1];
    Wire__GroupRoll *roll;
    bool roll_is_new;
    bool relay;
    uv_timer_t retry;
    uint32_t refusals;
};

static bool is_loopback(const char *address)
{
    return strncmp(address, "127.", 4) == 0 || strncmp(address, "[::1]", 5) == 0;
}

static void send_frame(void *context, uint32_t to, const void *bytes, size_t size)
{
    struct guest *guest = context;
    Wire__GroupNote note = WIRE__GROUP_NOTE__INIT;
    note.from = guest->carrier.plan.self;
    note.to = to;
    note.frame = (ProtobufCBinaryData){size, proto_borrow(bytes)};
    const Wire__GroupSeat *seat = guest->roll->seats[to];
    const bool near = !is_loopback(seat->address) || strcmp(seat->host, guest->host) == 0;
    if (!direct_links_send(&guest->direct_links, to, near ? seat->address : "", bytes, size) &&
        seat->seat)
        group_room_say(&guest->session, seat->seat, &note);
}

/* The group is over for this process, whatever its program is doing. */
static _Noreturn void quit(const char *why)
{
    fprintf(stderr, "%s: %s\n", program_invocation_short_name, why);
    _exit(EXIT_FAILURE);
}

static void take_roll(struct guest *guest, Wire__GroupRoll **roll)
{
    const struct messaging_plan *plan = &guest->carrier.plan;
    if ((*roll)->n_seats != plan->members ||
        (!guest->roll && !guest->relay && !direct_links_start(&guest->direct_links, *roll)))
        quit("the group's processes are of different versions");
    const Wire__GroupSeat *own = (*roll)->seats[plan->self];
    if (own->life != guest->life || own->dead)
        quit("the group has given this member up");
    proto_free(guest->roll);
    guest->roll = *roll;
    *roll = NULL;
    guest->roll_is_new = true;
}

/* Of whoever calls the roll. */
static uint32_t seat_of_caller(const struct guest *guest)
{
    return guest->convened ? 0 : ROLL_CALL_SEAT;
}

static void hear(struct guest *guest, const void *bytes, size_t size, uint32_t seat)
{
    Wire__GroupNote *note = proto_unpack(&wire__group_note__descriptor, bytes, size);
    if (note && note->roll && seat == seat_of_caller(guest))
        take_roll(guest, &note->roll);
    else if (note && note->hello && note->hello->life && guest->roll_call.roll &&
             note->from < guest->carrier.plan.members)
        roll_call_welcome(&guest->roll_call, &guest->session, note->from, note->hello);
    else if (note && note->frame.len && note->to == guest->carrier.plan.self && guest->messaging)
        messaging_receive(guest->messaging, note->from, note->frame.data, note->frame.len);
    else if (note && note->frame.len && note->to == guest->carrier.plan.self &&
             guest->early.count < MAX_EARLY_FRAMES)
        deque_push_back(&guest->early, proto_copy(note));
    proto_free(note);
}

static void on_frame(void *context, uint32_t member, const void *frame, size_t size)
{
    const struct guest *guest = context;
    if (guest->messaging)
        messaging_receive(guest->messaging, member, frame, size);
}

static void on_route_changed(void *context, uint32_t member)
{
    const struct guest *guest = context;
    if (guest->messaging)
        messaging_reroute(guest->messaging, member);
}

static void link_request(void *context)
{
    struct guest *guest = context;
    Wire__GroupSeat hello = WIRE__GROUP_SEAT__INIT;
    hello.life = guest->life;
    hello.host = guest->host;
    hello.address = guest->direct_links.address;
    Wire__GroupNote note = WIRE__GROUP_NOTE__INIT;
    note.from = guest->carrier.plan.self;
    note.hello = &hello;
    group_room_link_request(&guest->session,
                            guest->convened ? WIRE__ROOM__KIND__ENTER : WIRE__ROOM__KIND__MEET,
                            guest->room, ROLL_CALL_SEAT + note.from);
    group_room_say(&guest->session, seat_of_caller(guest), &note);
}

static void on_retry(uv_timer_t *timer)
{
    link_request(timer->data);
}

static void on_received(void *context, Wire__Message *message)
{
    struct guest *guest = context;
    const Wire__Room *news = group_room_news(message);
    if (news && news->kind == WIRE__ROOM__KIND__SAY) {
        guest->refusals = 0;
        hear(guest, news->data.data, news->data.len, news->member);
    } else if (++guest->refusals > GROUP_ROOM_PATIENCE_TICKS) {
        quit("the process that started the group has gone");
    } else {
        uv_timer_start(&guest->retry, on_retry, GROUP_ROOM_TICK_MS, 0);
    }
    proto_free(message);
}

static void on_warning(void *context, const char *text)
{
    (void)context, (void)text;
}

static uint64_t pump(struct carrier *carrier, struct messaging *messaging)
{
    struct guest *guest = (struct guest *)carrier;
    uv_loop_t *loop = &guest->session.loop;
    guest->messaging = messaging;
    for (Wire__GroupNote *note; (note = deque_pop_front(&guest->early)); proto_free(note))
        messaging_receive(messaging, note->from, note->frame.data, note->frame.len);
    int timeout_ms = 0;
    for (int turn = 0; turn < MAX_TURNS && !timeout_ms; turn++) {
        uv_run(loop, UV_RUN_NOWAIT);
        for (uint32_t member = 0; guest->roll_is_new && member < carrier->plan.members; member++) {
            if (guest->roll->seats[member]->dead)
                messaging_lose(messaging, member);
            else if (!direct_links_has_link(&guest->direct_links, member))
                messaging_reroute(messaging, member);
        }
        guest->roll_is_new = false;
        timeout_ms = uv_backend_timeout(loop);
    }
    guest->messaging = NULL;
    if (guest->session.failed)
        quit(guest->session.error.text);
    return timeout_ms < 0 ? MESSAGING_NEVER : (uint64_t)timeout_ms * 1000;
}

static void leave(struct carrier *carrier)
{
    struct guest *guest = (struct guest *)carrier;
    struct session *session = &guest->session;
    session->hooks = (struct session_hooks){.warn = on_warning};
    if (guest->retry.data)
        uv_timer_stop(&guest->retry);
    direct_links_close(&guest->direct_links);
    session_close(session);
    direct_links_free(&guest->direct_links);
    proto_free(guest->roll);
    proto_free(guest->roll_call.roll);
    deque_free(&guest->early, proto_free);
    free(guest);
}

static bool read_variable(struct guest *guest, const char *text, struct error *error)
{
    char *rest;
    struct messaging_plan *plan = &guest->carrier.plan;
    guest->room = strtoull(text, &rest, 10);
    plan->members = *rest == ',' ? (uint32_t)strtoul(rest + 1, &rest, 10) : 0;
    guest->carrier.attempt = *rest == ',' ? (uint32_t)strtoul(rest + 1, &rest, 10) : 0;
    guest->convened = *rest == ',' && strtoul(rest + 1, &rest, 10);
    plan->self = launcher_number("MUSTER_SEQ") - 1;
    if (plan->members > CARRIER_MAX_MEMBERS)
        return fail(error, "a group has at most %d members", CARRIER_MAX_MEMBERS);
    return (!*rest && plan->self < plan->members) ||
           fail(error, CARRIER_VARIABLE " is set, but this process is no task of a group");
}

static bool await_roll(struct guest *guest, struct error *error)
{
    struct session *session = &guest->session;
    uv_timer_init(&session->loop, &guest->retry);
    guest->retry.data = guest;
    if (!guest->convened && guest->carrier.plan.self == 0)
        guest->roll_call.roll = group_room_new_roll(guest->carrier.plan.members);
    /* Nobody hears a hello that comes before the roll call. */
    if (!guest->convened)
        uv_timer_start(&guest->retry, on_retry, GROUP_ROOM_TICK_MS, GROUP_ROOM_TICK_MS);
    link_request(guest);
    const uint64_t deadline_ms = uv_now(&session->loop) + ROLL_CALL_MS;
    while (!guest->roll && !session->failed && uv_now(&session->loop) < deadline_ms)
        uv_run(&session->loop, UV_RUN_ONCE);
    if (!guest->convened)
        uv_timer_stop(&guest->retry);
    if (session->failed)
        return fail(error, "%s", session->error.text);
    return guest->roll || fail(error, "after %d minutes, some task has not opened the group",
                               ROLL_CALL_MS / 60000);
}

static bool enter(struct guest *guest, struct error *error)
{
    struct session *session = &guest->session;
    signal(SIGPIPE, SIG_IGN);
    if (!session_open_deaf(session, error))
        return false;
    session->patient = true;
    session->hooks = (struct session_hooks){guest, link_request, on_received, on_warning, NULL};
    guest->carrier.fd = uv_backend_fd(&session->loop);
    guest->direct_links = (struct direct_links){&session->loop,
                                                {guest, on_frame, on_route_changed},
                                                guest->carrier.plan.self,
                                                .members = guest->carrier.plan.members};
    if (!guest->relay)
        direct_links_listen(&guest->direct_links,
                            session->local ? "127.0.0.1" : link_local_address(session->link).host);
    return await_roll(guest, error);
}

struct carrier *carrier_enter(const struct group_options *options, const char *variable,
                              struct error *error)
{
    struct guest *guest = alloc_zeroed(1, sizeof *guest);
    guest->carrier = (struct carrier){
        .plan = {{guest, send_frame, NULL}, .chunk_bytes = CHUNK_BYTES, .lossy = true},
        .pump = pump,
        .close = leave};
    guest->life = certificate_random_id();
    guest->relay = options->relay;
    gethostname(guest->host, sizeof guest->host - 1);
    if (!read_variable(guest, variable, error)) {
        free(guest);
        return NULL;
    }
    guest->carrier.unsupervised = !guest->convened;
    unsetenv(CARRIER_VARIABLE);
    if (enter(guest, error))
        return &guest->carrier;
    leave(&guest->carrier);
    return NULL;
}
