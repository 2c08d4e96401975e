#include "node/coordinator/query_server_state.h"

#include "ledger/browse.h"
#include "node/net/peers.h"
#include "wire/proto.h"

#include <stdlib.h>

enum {
    /* A job can stall or become hopeless with no commit, so a timer looks for that. */
    TICK_MS = 500,
    MAX_RESPONSE_BYTES = LINK_MAX_FRAME_BYTES - 1024,
};

void desk_warn(const struct desk *desk, char *text)
{
    const struct node_hooks *hooks = &node_parts(desk->node)->hooks;
    hooks->warn(hooks->context, text);
    free(text);
}

static void send_refusal(const struct desk *desk, uint64_t peer, const char *why)
{
    Wire__Response response = WIRE__RESPONSE__INIT;
    response.refusal = proto_borrow(why);
    peers_send(node_peers(desk->node), peer, MESSAGE(RESPONSE, response, &response), false);
}

/* A page of outcomes ends once it is full, so only its last can be to blame. */
static bool is_too_large(const Wire__Response *response)
{
    const size_t count = response->n_outcomes;
    if (count && wire__outcome__get_packed_size(response->outcomes[count - 1]) < BROWSE_PAGE_BYTES)
        return false;
    return wire__response__get_packed_size(response) > MAX_RESPONSE_BYTES;
}

static bool answer(struct desk *desk, struct parked *parked, bool tick)
{
    struct sql *sql = &desk->sql;
    Wire__Response *response = proto_new(&wire__response__descriptor);
    /* One snapshot, so that a job's end is never seen before its last outcome. */
    sql_run(sql, "BEGIN", NULL);
    const bool ready = desk_fill(desk, parked, tick, response) || sql->failed;
    struct error error;
    const bool readable = sql_check(sql, &error);
    sql->failed = false; /* one damaged row spoils only the answers that need it */
    sql_run(sql, "ROLLBACK", NULL);
    sql->failed = false;
    if (!readable)
        send_refusal(desk, parked->peer, error.text);
    else if (ready && is_too_large(response))
        send_refusal(desk, parked->peer, "a task's arguments and lists of files are too long");
    else if (ready)
        peers_send(node_peers(desk->node), parked->peer, MESSAGE(RESPONSE, response, response),
                   false);
    proto_free(response);
    return ready;
}

static void parked_free(void *pointer)
{
    struct parked *parked = pointer;
    proto_free(parked->request);
    free(parked);
}

static void answer_or_park(struct desk *desk, struct parked *parked, bool tick)
{
    if (answer(desk, parked, tick))
        parked_free(parked);
    else
        deque_push_back(&desk->parked, parked);
}

static void review(struct desk *desk, bool tick)
{
    for (size_t left = desk->parked.count; left; left--)
        answer_or_park(desk, deque_pop_front(&desk->parked), tick);
    if (!desk->parked.count)
        uv_timer_stop(&desk->timer);
}

static void on_tick(uv_timer_t *timer)
{
    review(timer->data, true);
}

static void on_swept(void *context, const char *trouble)
{
    if (trouble)
        desk_warn(context, alloc_format("cannot sweep the store: %s", trouble));
    review(context, false);
}

void desk_committed(struct desk *desk)
{
    pulse_committed(&desk->pulse);
    review(desk, false);
}

static void unpark(struct desk *desk, uint64_t peer)
{
    for (size_t i = 0; i < desk->parked.count; i++) {
        struct parked *parked = deque_at(&desk->parked, i);
        if (parked->peer == peer) {
            deque_remove(&desk->parked, parked);
            parked_free(parked);
            return;
        }
    }
}

static void post_as(struct desk *desk, uint64_t peer, Wire__Message *message)
{
    message->from = peer;
    node_step(desk->node, &(struct event){EVENT_MESSAGE, .message = message});
}

void desk_peer_gone(struct desk *desk, uint64_t peer)
{
    unpark(desk, peer);
    /* The core may be in the middle of a step, when it takes only messages. */
    Wire__Steer gone = WIRE__STEER__INIT;
    gone.action = WIRE__STEER__ACTION__CLIENT_GONE;
    post_as(desk, peer, MESSAGE(STEER, steer, &gone));
    Wire__Canvass withdrawal = WIRE__CANVASS__INIT;
    post_as(desk, peer, MESSAGE(CANVASS, canvass, &withdrawal));
}

void desk_request(struct desk *desk, uint64_t peer, enum vet_sender role,
                  const Wire__Request *request)
{
    if (role != VET_USER && request->kind != WIRE__REQUEST__KIND__NODES) {
        const char *why = "a worker may only list the nodes; the rest takes `muster login` with a "
                          "token from `muster invite --role user`";
        const struct link *link = peers_link(node_peers(desk->node), peer);
        if (link)
            desk_warn(desk, alloc_format("refused %s (%s): %s", link_peer(link)->name,
                                         link_peer(link)->address, why));
        send_refusal(desk, peer, why);
        return;
    }
    unpark(desk, peer); /* so that no peer has two requests parked */
    struct parked *parked = alloc_zeroed(1, sizeof *parked);
    *parked = (struct parked){.peer = peer, .request = proto_copy(request)};
    answer_or_park(desk, parked, false);
    if (desk->parked.count && !uv_is_active((uv_handle_t *)&desk->timer))
        uv_timer_start(&desk->timer, on_tick, TICK_MS, TICK_MS);
}

struct desk *desk_open(struct node *node, struct gateway *gateway, const char *ledger_path,
                       struct error *error)
{
    const struct node_parts *parts = node_parts(node);
    struct desk *desk = alloc_zeroed(1, sizeof *desk);
    desk->node = node;
    desk->gateway = gateway;
    sql_open(&desk->sql, ledger_path, SQLITE_OPEN_READONLY);
    if (!sql_check(&desk->sql, error)) {
        desk_free(desk);
        return NULL;
    }
    uv_timer_init(parts->loop, &desk->timer);
    desk->timer.data = desk;
    pulse_start(&desk->pulse, parts->loop, &desk->sql);
    desk->sweeper = (struct sweeper){.loop = parts->loop,
                                     .store = parts->store,
                                     .ledger_path = desk->sql.name,
                                     .context = desk,
                                     .swept = on_swept};
    sweeper_start(&desk->sweeper);
    return desk;
}

void desk_stop(struct desk *desk)
{
    if (!desk)
        return;
    sweeper_stop(&desk->sweeper);
    pulse_stop(&desk->pulse);
    uv_timer_stop(&desk->timer);
    deque_free(&desk->parked, parked_free);
}

void desk_free(struct desk *desk)
{
    if (!desk)
        return;
    sql_close(&desk->sql);
    free(desk);
}
