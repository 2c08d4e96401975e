/* Carries the frames of a member that is a pool's task, through api/team. */
#include "api/message/carrier.h"
#include "api/message/roll_call.h"
#include "api/team/team.h"
#include "base/old_libuv.h"
#include "host/slurm/launcher.h"
#include "link/certificate.h"
#include "wire/proto.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    CHUNK_BYTES = (128 << 10) - 256, /* with its headers, it fills whole TLS records */
    BUSY_FRAMES = 8, /* names and farewells go to everybody, and are worth no link */
    MAX_TURNS = 4,
    MAX_EARLY_FRAMES = 1024, /* the rest are sent again a second later */
    ROLL_CALL_MS = 600000,   /* another member's files may be slow to arrive */
};

struct pool_carrier {
    struct carrier carrier;
    struct session session;
    struct team team;
    struct messaging *messaging; /* while it is pumped */
    struct deque early;          /* notes whose frames came before the first pump */
    uint64_t room;
    bool has_launcher;
    struct roll_call roll_call; /* of member 0, if not */
    Wire__TeamRoll *roll;
    bool roll_is_new;
    bool relay;
    uint32_t refusals;
};

static void send_frame(void *context, uint32_t to, const void *bytes, size_t size)
{
    struct pool_carrier *pool = context;
    team_send(&pool->team, to, pool->roll->seats[to], bytes, size);
}

/* The group is over for this process, whatever its program is doing. */
static _Noreturn void quit(const char *why)
{
    fprintf(stderr, "%s: %s\n", program_invocation_short_name, why);
    _exit(EXIT_FAILURE);
}

static void take_roll(struct pool_carrier *pool, Wire__TeamRoll **roll)
{
    const struct messaging_plan *plan = &pool->carrier.plan;
    if ((*roll)->n_seats != plan->members ||
        (!pool->roll && !pool->relay && !team_start_links(&pool->team, *roll)))
        quit("the group's processes are of different versions");
    const Wire__TeamSeat *own = (*roll)->seats[plan->self];
    if (own->life != pool->team.hello.life || own->dead)
        quit("the group has given this member up");
    proto_free(pool->roll);
    pool->roll = *roll;
    *roll = NULL;
    pool->roll_is_new = true;
}

static void on_noted(void *context, uint32_t seat, Wire__TeamNote *note)
{
    (void)seat;
    struct pool_carrier *pool = context;
    if (!note->hello)
        take_roll(pool, &note->roll);
    else if (note->hello->life && pool->roll_call.roll && note->from < pool->carrier.plan.members)
        roll_call_welcome(&pool->roll_call, &pool->team, note->from, note->hello);
}

static void keep_early(struct pool_carrier *pool, uint32_t member, const void *frame, size_t size)
{
    Wire__TeamNote note = WIRE__TEAM_NOTE__INIT;
    note.from = member;
    note.frame = (ProtobufCBinaryData){size, proto_borrow(frame)};
    if (pool->early.count < MAX_EARLY_FRAMES)
        deque_push_back(&pool->early, proto_copy(&note));
}

static void on_frame(void *context, uint32_t member, const void *frame, size_t size)
{
    struct pool_carrier *pool = context;
    if (pool->messaging)
        messaging_receive(pool->messaging, member, frame, size);
    else
        keep_early(pool, member, frame, size);
}

static void on_route_changed(void *context, uint32_t member)
{
    const struct pool_carrier *pool = context;
    if (pool->messaging)
        messaging_reroute(pool->messaging, member);
}

static void on_seated(void *context, uint32_t seat, bool present)
{
    (void)seat;
    struct pool_carrier *pool = context;
    pool->refusals = present ? 0 : pool->refusals + 1;
    if (pool->refusals > TEAM_PATIENCE_TICKS)
        quit("the process that started the group has gone");
}

static void on_up(void *context)
{
    team_relink(&((struct pool_carrier *)context)->team);
}

static void on_received(void *context, Wire__Message *message)
{
    team_receive(&((struct pool_carrier *)context)->team, message);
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
    for (Wire__TeamNote *note; (note = deque_pop_front(&pool->early)); proto_free(note))
        messaging_receive(messaging, note->from, note->frame.data, note->frame.len);
    int timeout_ms = 0;
    for (int turn = 0; turn < MAX_TURNS && !timeout_ms; turn++) {
        uv_run(loop, UV_RUN_NOWAIT);
        for (uint32_t member = 0; pool->roll_is_new && member < carrier->plan.members; member++) {
            if (pool->roll->seats[member]->dead)
                messaging_lose(messaging, member);
            else if (!team_has_link(&pool->team, member))
                messaging_reroute(messaging, member);
        }
        pool->roll_is_new = false;
        timeout_ms = old_libuv_backend_timeout(loop);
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
    team_close(&pool->team);
    session_close(session);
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
    if (!pool->has_launcher && pool->carrier.plan.self == 0)
        pool->roll_call.roll = team_new_roll(pool->carrier.plan.members);
    const uint64_t deadline_ms = uv_now(&session->loop) + ROLL_CALL_MS;
    while (!pool->roll && !session->failed && uv_now(&session->loop) < deadline_ms)
        uv_run(&session->loop, UV_RUN_ONCE);
    if (session->failed)
        return fail(error, "%s", session->error.text);
    return pool->roll || fail(error, "after %d minutes, some task has not opened the group",
                              ROLL_CALL_MS / 60000);
}

static bool enter(struct pool_carrier *pool, struct error *error)
{
    struct session *session = &pool->session;
    signal(SIGPIPE, SIG_IGN);
    if (!certificate_check_support(error) || !session_open_deaf(session, error))
        return false;
    session->patient = true;
    session->hooks = (struct session_hooks){pool, on_up, on_received, on_warning, NULL};
    pool->carrier.fd = uv_backend_fd(&session->loop);
    team_open(
        &pool->team, session,
        &(struct team_plan){{{pool, on_frame, on_route_changed}, on_noted, on_seated},
                            pool->has_launcher ? WIRE__ROOM__KIND__ENTER : WIRE__ROOM__KIND__MEET,
                            pool->room,
                            pool->carrier.plan.self,
                            pool->carrier.plan.members,
                            pool->relay ? 0 : BUSY_FRAMES});
    return await_roll(pool, error);
}

struct carrier *carrier_enter(const struct group_options *options, const char *variable,
                              struct error *error)
{
    struct pool_carrier *pool = alloc_zeroed(1, sizeof *pool);
    pool->carrier = (struct carrier){
        .plan = {{pool, .send = send_frame}, .chunk_bytes = CHUNK_BYTES, .lossy = true},
        .pump = pump,
        .close = leave};
    pool->relay = options->relay;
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
