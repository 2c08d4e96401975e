#include "node/coordinator/query_server_state.h"

#include "ledger/browse/browse.h"
#include "node/net/peers.h"
#include "wire/proto.h"

#include <stdlib.h>

enum {
    /* A job can stall or become hopeless with no commit, so a timer looks for that. */
    TICK_MS = 500,
    MAX_RESPONSE_BYTES = LINK_MAX_FRAME_BYTES - 1024,
    /* Each is looked at after every commit, so one peer may not have any number. */
    MAX_PARKED_PER_PEER = 256,
};

void query_server_warn(const struct query_server *query_server, char *text)
{
    const struct node_hooks *hooks = &node_parts(query_server->node)->hooks;
    hooks->warn(hooks->context, text);
    free(text);
}

static void send_refusal(const struct query_server *query_server, uint64_t peer,
                         const Wire__Request *request, const char *why)
{
    Wire__Response response = WIRE__RESPONSE__INIT;
    response.id = request->id;
    response.refusal = proto_borrow(why);
    peers_send(node_peers(query_server->node), peer, MESSAGE(RESPONSE, response, &response), false);
}

/* A page of outcomes ends once it is full, so only its last can be to blame. */
static bool is_too_large(const Wire__Response *response)
{
    const size_t count = response->n_outcomes;
    if (count && wire__outcome__get_packed_size(response->outcomes[count - 1]) < BROWSE_PAGE_BYTES)
        return false;
    return wire__response__get_packed_size(response) > MAX_RESPONSE_BYTES;
}

static bool answer(struct query_server *query_server, struct parked *parked, bool tick)
{
    struct sql *sql = &query_server->sql;
    Wire__Response *response = proto_new(&wire__response__descriptor);
    response->id = parked->request->id;
    /* One snapshot, so that a job's end is never seen before its last outcome. */
    sql_run(sql, "BEGIN", NULL);
    const bool ready = query_server_fill(query_server, parked, tick, response) || sql->failed;
    struct error error;
    sql_run(sql, "ROLLBACK", NULL);
    const bool readable = sql_conclude(sql, &error);
    if (!readable)
        send_refusal(query_server, parked->peer, parked->request, error.text);
    else if (ready && is_too_large(response))
        send_refusal(query_server, parked->peer, parked->request,
                     "a task's arguments and lists of files are too long");
    else if (ready)
        peers_send(node_peers(query_server->node), parked->peer,
                   MESSAGE(RESPONSE, response, response), false);
    proto_free(response);
    return ready;
}

static void parked_free(void *pointer)
{
    struct parked *parked = pointer;
    proto_free(parked->request);
    free(parked->token);
    deque_free(&parked->excerpts, proto_free);
    free(parked);
}

static void answer_or_park(struct query_server *query_server, struct parked *parked, bool tick)
{
    if (answer(query_server, parked, tick))
        parked_free(parked);
    else
        deque_push_back(&query_server->parked, parked);
}

static void review(struct query_server *query_server, bool tick)
{
    for (size_t left = query_server->parked.count; left; left--)
        answer_or_park(query_server, deque_pop_front(&query_server->parked), tick);
    if (!query_server->parked.count)
        uv_timer_stop(&query_server->timer);
}

static void on_tick(uv_timer_t *timer)
{
    review(timer->data, true);
}

static void on_swept(void *context, const char *trouble)
{
    if (trouble)
        query_server_warn(context, alloc_format("cannot sweep the store: %s", trouble));
    review(context, false);
}

static void on_backup_ready(void *query_server)
{
    review(query_server, false);
}

/* For the jobs that were removed meanwhile. */
static void on_backup_ended(void *query_server)
{
    sweeper_start(&((struct query_server *)query_server)->sweeper);
}

void query_server_committed(struct query_server *query_server)
{
    rate_sampler_committed(&query_server->rate_sampler);
    review(query_server, false);
}

void query_server_peeked(struct query_server *query_server, const Wire__Peek *answer)
{
    for (size_t i = 0; i < query_server->parked.count; i++) {
        struct parked *parked = deque_at(&query_server->parked, i);
        if (!parked->peek || parked->peek != answer->id)
            continue;
        live_output_take(parked, answer);
        if (parked->answered >= parked->asked) {
            deque_remove(&query_server->parked, parked);
            answer_or_park(query_server, parked, false);
        }
        return;
    }
}

/* Drops the peer's request with that id, or all its requests if id is NULL. Returns how many it
 * still has. */
static size_t unpark(struct query_server *query_server, uint64_t peer, const uint64_t *id)
{
    size_t kept = 0;
    for (size_t left = query_server->parked.count; left; left--) {
        struct parked *parked = deque_pop_front(&query_server->parked);
        if (parked->peer == peer && (!id || parked->request->id == *id)) {
            parked_free(parked);
        } else {
            kept += parked->peer == peer;
            deque_push_back(&query_server->parked, parked);
        }
    }
    return kept;
}

static void post_as(struct query_server *query_server, uint64_t peer, Wire__Message *message)
{
    message->from = peer;
    node_step(query_server->node, &(struct event){EVENT_MESSAGE, .message = message});
}

void query_server_peer_gone(struct query_server *query_server, uint64_t peer)
{
    unpark(query_server, peer, NULL);
    backup_server_peer_gone(&query_server->backup_server, peer);
    /* The core may be in the middle of a step, when it takes only messages. */
    Wire__Steer gone = WIRE__STEER__INIT;
    gone.action = WIRE__STEER__ACTION__CLIENT_GONE;
    post_as(query_server, peer, MESSAGE(STEER, steer, &gone));
    Wire__Broadcast withdrawal = WIRE__BROADCAST__INIT;
    post_as(query_server, peer, MESSAGE(BROADCAST, broadcast, &withdrawal));
}

void query_server_request(struct query_server *query_server, uint64_t peer,
                          const Wire__Request *request)
{
    const size_t outstanding = unpark(query_server, peer, &request->id);
    if (request->withdraw)
        return;
    if (outstanding >= MAX_PARKED_PER_PEER) {
        send_refusal(query_server, peer, request, "too many requests are waiting on one link");
        return;
    }
    struct parked *parked = alloc_zeroed(1, sizeof *parked);
    *parked = (struct parked){.peer = peer, .request = proto_copy(request)};
    answer_or_park(query_server, parked, false);
    if (query_server->parked.count && !uv_is_active((uv_handle_t *)&query_server->timer))
        uv_timer_start(&query_server->timer, on_tick, TICK_MS, TICK_MS);
}

struct query_server *query_server_open(struct node *node, struct gateway *gateway,
                                       const char *ledger_path, struct error *error)
{
    const struct node_parts *parts = node_parts(node);
    struct query_server *query_server = alloc_zeroed(1, sizeof *query_server);
    query_server->node = node;
    query_server->gateway = gateway;
    sql_open(&query_server->sql, ledger_path, SQLITE_OPEN_READONLY);
    if (!sql_check(&query_server->sql, error)) {
        query_server_free(query_server);
        return NULL;
    }
    uv_timer_init(parts->loop, &query_server->timer);
    query_server->timer.data = query_server;
    rate_sampler_start(&query_server->rate_sampler, parts->loop, &query_server->sql);
    query_server->sweeper = (struct sweeper){.node = node,
                                             .ledger_path = query_server->sql.name,
                                             .context = query_server,
                                             .swept = on_swept};
    sweeper_start(&query_server->sweeper);
    query_server->backup_server = (struct backup_server){.loop = parts->loop,
                                                         .store = parts->store,
                                                         .ledger_path = query_server->sql.name,
                                                         .context = query_server,
                                                         .ready = on_backup_ready,
                                                         .ended = on_backup_ended};
    return query_server;
}

struct sql *query_server_ledger(struct query_server *query_server)
{
    return &query_server->sql;
}

void query_server_stop(struct query_server *query_server)
{
    if (!query_server)
        return;
    sweeper_stop(&query_server->sweeper);
    backup_server_stop(&query_server->backup_server);
    rate_sampler_stop(&query_server->rate_sampler);
    uv_timer_stop(&query_server->timer);
    deque_free(&query_server->parked, parked_free);
}

void query_server_free(struct query_server *query_server)
{
    if (!query_server)
        return;
    sql_close(&query_server->sql);
    free(query_server);
}
