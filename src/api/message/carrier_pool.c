/* Carries the frames of a member that is a pool's task. They go through the room at the
 * coordinator, by whatever relays lead there, until the member has a direct link. Either way may
 * fail and come back. */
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

struct pool_carrier {
    struct carrier carrier;
    struct session session;
    struct direct_links direct_links;
    struct messaging *messaging; /* while it is pumped */
    struct deque early;          /* notes whose frames came before the first pump */
    uint64_t room;
    uint64_t life;
    bool has_launcher;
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
    struct pool_carrier *pool = context;
    Wire__GroupNote note = WIRE__GROUP_NOTE__INIT;
    note.from = pool->carrier.plan.self;
    note.to = to;
    note.frame = (ProtobufCBinaryData){size, proto_borrow(bytes)};
    const Wire__GroupSeat *seat = pool->roll->seats[to];
    const bool near = !is_loopback(seat->address) || strcmp(seat->host, pool->host) == 0;
    if (!direct_links_send(&pool->direct_links, to, near ? seat->address : "", bytes, size) &&
        seat->seat)
        group_room_say(&pool->session, seat->seat, &note);
}

/* The group is over for this process, whatever its program is doing. */
static _Noreturn void quit(const char *why)
{
    fprintf(stderr, "%s: %s\n", program_invocation_short_name, why);
    _exit(EXIT_FAILURE);
}

static void take_roll(struct pool_carrier *pool, Wire__GroupRoll **roll)
{
    const struct messaging_plan *plan = &pool->carrier.plan;
    if ((*roll)->n_seats != plan->members ||
        (!pool->roll && !pool->relay && !direct_links_start(&pool->direct_links, *roll)))
        quit("the group's processes are of different versions");
    const Wire__GroupSeat *own = (*roll)->seats[plan->self];
    if (own->life != pool->life || own->dead)
        quit("the group has given this member up");
    proto_free(pool->roll);
    pool->roll = *roll;
    *roll = NULL;
    pool->roll_is_new = true;
}

/* Of whoever calls the roll. */
static uint32_t seat_of_caller(const struct pool_carrier *pool)
{
    return pool->has_launcher ? 0 : ROLL_CALL_SEAT;
}

static void hear(struct pool_carrier *pool, const void *bytes, size_t size, uint32_t seat)
{
    Wire__GroupNote *note = proto_unpack(&wire__group_note__descriptor, bytes, size);
    if (note && note->roll && seat == seat_of_caller(pool))
        take_roll(pool, &note->roll);
    else if (note && note->hello && note->hello->life && pool->roll_call.roll &&
             note->from < pool->carrier.plan.members)
        roll_call_welcome(&pool->roll_call, &pool->session, note->from, note->hello);
    else if (note && note->frame.len && note->to == pool->carrier.plan.self && pool->messaging)
        messaging_receive(pool->messaging, note->from, note->frame.data, note->frame.len);
    else if (note && note->frame.len && note->to == pool->carrier.plan.self &&
             pool->early.count < MAX_EARLY_FRAMES)
        deque_push_back(&pool->early, proto_copy(note));
    proto_free(note);
}

static void on_frame(void *context, uint32_t member, const void *frame, size_t size)
{
    const struct pool_carrier *pool = context;
    if (pool->messaging)
        messaging_receive(pool->messaging, member, frame, size);
}

static void on_route_changed(void *context, uint32_t member)
{
    const struct pool_carrier *pool = context;
    if (pool->messaging)
        messaging_reroute(pool->messaging, member);
}

static void link_request(void *context)
{
    struct pool_carrier *pool = context;
    Wire__GroupSeat hello = WIRE__GROUP_SEAT__INIT;
    hello.life = pool->life;
    hello.host = pool->host;
    hello.address = pool->direct_links.address;
    Wire__GroupNote note = WIRE__GROUP_NOTE__INIT;
    note.from = pool->carrier.plan.self;
    note.hello = &hello;
    group_room_link_request(&pool->session,
                            pool->has_launcher ? WIRE__ROOM__KIND__ENTER : WIRE__ROOM__KIND__MEET,
                            pool->room, ROLL_CALL_SEAT + note.from);
    group_room_say(&pool->session, seat_of_caller(pool), &note);
}

static void on_retry(uv_timer_t *timer)
{
    link_request(timer->data);
}

static void on_received(void *context, Wire__Message *message)
{
    struct pool_carrier *pool = context;
    const Wire__Room *news = group_room_news(message);
    if (news && news->kind == WIRE__ROOM__KIND__SAY) {
        pool->refusals = 0;
        hear(pool, news->data.data, news->data.len, news->member);
    } else if (++pool->refusals > GROUP_ROOM_PATIENCE_TICKS) {
        quit("the process that started the group has gone");
    } else {
        uv_timer_start(&pool->retry, on_retry, GROUP_ROOM_TICK_MS, 0);
    }
    proto_free(message);
}

static void on_warning(void *context, const char *text)
{
    (void)context, (void)text;
}

static uint64_t pump(struct carrier *carrier, struct messaging *messaging)
{
    struct pool_carrier *pool = (struct pool_carrier *)carrier;
    uv_loop_t *loop = &pool->session.loop;
    pool->messaging = messaging;
    for (Wire__GroupNote *note; (note = deque_pop_front(&pool->early)); proto_free(note))
        messaging_receive(messaging, note->from, note->frame.data, note->frame.len);
    int timeout_ms = 0;
    for (int turn = 0; turn < MAX_TURNS && !timeout_ms; turn++) {
        uv_run(loop, UV_RUN_NOWAIT);
        for (uint32_t member = 0; pool->roll_is_new && member < carrier->plan.members; member++) {
            if (pool->roll->seats[member]->dead)
                messaging_lose(messaging, member);
            else if (!direct_links_has_link(&pool->direct_links, member))
                messaging_reroute(messaging, member);
        }
        pool->roll_is_new = false;
        timeout_ms = uv_backend_timeout(loop);
    }
    pool->messaging = NULL;
    if (pool->session.failed)
        quit(pool->session.error.text);
    return timeout_ms < 0 ? MESSAGING_NEVER : (uint64_t)timeout_ms * 1000;
}

static void leave(struct carrier *carrier)
{
    struct pool_carrier *pool = (struct pool_carrier *)carrier;
    struct session *session = &pool->session;
    session->hooks = (struct session_hooks){.warn = on_warning};
    if (pool->retry.data)
        uv_timer_stop(&pool->retry);
    direct_links_close(&pool->direct_links);
    session_close(session);
    direct_links_free(&pool->direct_links);
    proto_free(pool->roll);
    proto_free(pool->roll_call.roll);
    deque_free(&pool->early, proto_free);
    free(pool);
}

static bool read_variable(struct pool_carrier *pool, const char *text, struct error *error)
{
    char *rest;
    struct messaging_plan *plan = &pool->carrier.plan;
    pool->room = strtoull(text, &rest, 10);
    plan->members = *rest == ',' ? (uint32_t)strtoul(rest + 1, &rest, 10) : 0;
    pool->carrier.attempt = *rest == ',' ? (uint32_t)strtoul(rest + 1, &rest, 10) : 0;
    pool->has_launcher = *rest == ',' && strtoul(rest + 1, &rest, 10);
    plan->self = launcher_number("MUSTER_SEQ") - 1;
    if (plan->members > CARRIER_MAX_MEMBERS)
        return fail(error, "a group has at most %d members", CARRIER_MAX_MEMBERS);
    return (!*rest && plan->self < plan->members) ||
           fail(error, CARRIER_VARIABLE " is set, but this process is no task of a group");
}

static bool await_roll(struct pool_carrier *pool, struct error *error)
{
    struct session *session = &pool->session;
    uv_timer_init(&session->loop, &pool->retry);
    pool->retry.data = pool;
    if (!pool->has_launcher && pool->carrier.plan.self == 0)
        pool->roll_call.roll = group_room_new_roll(pool->carrier.plan.members);
    /* Nobody hears a hello that comes before the roll call. */
    if (!pool->has_launcher)
        uv_timer_start(&pool->retry, on_retry, GROUP_ROOM_TICK_MS, GROUP_ROOM_TICK_MS);
    link_request(pool);
    const uint64_t deadline_ms = uv_now(&session->loop) + ROLL_CALL_MS;
    while (!pool->roll && !session->failed && uv_now(&session->loop) < deadline_ms)
        uv_run(&session->loop, UV_RUN_ONCE);
    if (!pool->has_launcher)
        uv_timer_stop(&pool->retry);
    if (session->failed)
        return fail(error, "%s", session->error.text);
    return pool->roll || fail(error, "after %d minutes, some task has not opened the group",
                              ROLL_CALL_MS / 60000);
}

static bool enter(struct pool_carrier *pool, struct error *error)
{
    struct session *session = &pool->session;
    signal(SIGPIPE, SIG_IGN);
    if (!session_open_deaf(session, error))
        return false;
    session->patient = true;
    session->hooks = (struct session_hooks){pool, link_request, on_received, on_warning, NULL};
    pool->carrier.fd = uv_backend_fd(&session->loop);
    pool->direct_links = (struct direct_links){&session->loop,
                                               {pool, on_frame, on_route_changed},
                                               pool->carrier.plan.self,
                                               .members = pool->carrier.plan.members};
    if (!pool->relay)
        direct_links_listen(&pool->direct_links,
                            session->local ? "127.0.0.1" : link_local_address(session->link).host);
    return await_roll(pool, error);
}

struct carrier *carrier_enter(const struct group_options *options, const char *variable,
                              struct error *error)
{
    struct pool_carrier *pool = alloc_zeroed(1, sizeof *pool);
    pool->carrier = (struct carrier){
        .plan = {{pool, send_frame, NULL}, .chunk_bytes = CHUNK_BYTES, .lossy = true},
        .pump = pump,
        .close = leave};
    pool->life = certificate_random_id();
    pool->relay = options->relay;
    gethostname(pool->host, sizeof pool->host - 1);
    if (!read_variable(pool, variable, error)) {
        free(pool);
        return NULL;
    }
    pool->carrier.unsupervised = !pool->has_launcher;
    unsetenv(CARRIER_VARIABLE);
    if (enter(pool, error))
        return &pool->carrier;
    leave(&pool->carrier);
    return NULL;
}
