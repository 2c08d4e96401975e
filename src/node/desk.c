#include "node/desk.h"

#include "base/deque.h"
#include "core/inspect.h"
#include "ledger/browse.h"
#include "ledger/mishap.h"
#include "node/census.h"
#include "node/peers.h"
#include "node/pulse.h"
#include "node/sweeper.h"
#include "wire/proto.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>

enum {
    /* A job can stall or become hopeless with no commit, so a timer looks for that. */
    TICK_MS = 500,
    STALL_TICKS = 2,
    MAX_REASONS = 20,
    MAX_OVERVIEW_REASONS = 5,
    MAX_RESPONSE_BYTES = LINK_MAX_FRAME_BYTES - 1024,
};

/* A request that has no answer yet. */
struct parked {
    uint64_t peer;
    Wire__Request *request;
    uint64_t sweep;
    uint32_t idle_ticks;
};

struct desk {
    struct node *node;
    struct gateway *gateway;
    struct sql sql;
    struct sweeper sweeper;
    struct pulse pulse;
    struct deque parked;
    uv_timer_t timer;
};

static void warn(const struct desk *desk, char *text)
{
    const struct node_hooks *hooks = &node_parts(desk->node)->hooks;
    hooks->warn(hooks->context, text);
    free(text);
}

static bool refuse(Wire__Response *response, const char *why)
{
    response->refusal = alloc_string(why);
    return true;
}

static Wire__JobView *find_job(struct desk *desk, uint64_t job, Wire__Response *response)
{
    Wire__JobView *view = browse_job(&desk->sql, job, response);
    if (!view)
        response->refusal =
            alloc_format("there is no job %" PRIu64 "; `muster status` lists them", job);
    return view;
}

/* Returns whether the job is hopeless. */
static bool explain(const struct desk *desk, uint64_t job, size_t limit, char ***list,
                    size_t *count)
{
    struct words reasons = {0};
    const bool hopeless = inspect_why(node_core(desk->node), job, &reasons);
    *list = alloc_zeroed(limit + 1, sizeof(char *));
    for (*count = 0; *count < MIN(reasons.count, limit); ++*count)
        (*list)[*count] = alloc_string(reasons.items[*count]);
    if (reasons.count > limit)
        (*list)[(*count)++] = alloc_format("and %zu more reasons", reasons.count - limit);
    words_free(&reasons);
    return hopeless;
}

static void add_reasons(const struct desk *desk, uint64_t job, Wire__Response *response)
{
    response->hopeless = explain(desk, job, MAX_REASONS, &response->reasons, &response->n_reasons);
}

static bool watch(struct desk *desk, struct parked *parked, bool tick, Wire__Response *response)
{
    const Wire__Request *request = parked->request;
    const Wire__JobView *view = find_job(desk, request->job, response);
    if (!view)
        return true;
    if (request->wants_outcomes)
        browse_accepted(&desk->sql, request->job, request->cursor, response);
    const bool idle = !view->running && view->done + view->failed < view->total;
    parked->idle_ticks = idle ? parked->idle_ticks + tick : 0;
    bool news = view->ended || response->n_outcomes;
    if (!news && tick && idle) {
        add_reasons(desk, request->job, response);
        news = (request->wants_hopeless && response->hopeless) ||
               (request->wants_stall && parked->idle_ticks >= STALL_TICKS);
    }
    if (news)
        response->slots = census_slots(desk->node);
    return news;
}

static void describe_job(struct desk *desk, uint64_t job, Wire__Response *response)
{
    Wire__JobView *view = find_job(desk, job, response);
    if (!view)
        return;
    browse_command(&desk->sql, view);
    add_reasons(desk, job, response);
}

static void overview(struct desk *desk, Wire__Response *response)
{
    browse_overview(&desk->sql, response);
    pulse_add_throughput(&desk->pulse, response);
    for (size_t i = 0; i < response->n_jobs; i++) {
        Wire__JobView *view = response->jobs[i];
        pulse_estimate(&desk->pulse, view);
        view->hopeless =
            explain(desk, view->id, MAX_OVERVIEW_REASONS, &view->reasons, &view->n_reasons);
    }
}

static char *locate_blob(void *context, const Wire__Blob *wire)
{
    struct blob blob;
    return blob_from_wire(&blob, wire) ? store_path(context, &blob) : NULL;
}

static bool invite(struct desk *desk, const Wire__Request *request, Wire__Response *response)
{
    struct error error;
    char *token = gateway_invite(desk->gateway, request->for_user ? LINK_USER : LINK_WORKER,
                                 request->uses, request->lifetime_s, &error);
    if (!token)
        return refuse(response, error.text);
    response->token = token;
    return true;
}

static bool revoke_node(struct desk *desk, char *name, Wire__Response *response)
{
    struct error error;
    if (!gateway_revoke(desk->gateway, name, &error))
        return refuse(response, error.text);
    warn(desk, alloc_format("revoked %s", name));
    Wire__Steer steer = WIRE__STEER__INIT;
    steer.action = WIRE__STEER__ACTION__DISMISS_NODE;
    steer.node = name;
    node_post(desk->node, MESSAGE(STEER, steer, &steer));
    return true;
}

/* False if the request must wait. */
static bool fill(struct desk *desk, struct parked *parked, bool tick, Wire__Response *response)
{
    const Wire__Request *request = parked->request;
    if (request->kind == WIRE__REQUEST__KIND__JOBS || request->kind == WIRE__REQUEST__KIND__JOB)
        response->ledger = alloc_string(desk->sql.name);
    switch (request->kind) {
    case WIRE__REQUEST__KIND__NODES:
        census_list(desk->node, request->cursor, response);
        return true;
    case WIRE__REQUEST__KIND__JOBS:
        browse_jobs(&desk->sql, request->cursor, response);
        return true;
    case WIRE__REQUEST__KIND__JOB:
        describe_job(desk, request->job, response);
        return true;
    case WIRE__REQUEST__KIND__WATCH:
        return watch(desk, parked, tick, response);
    case WIRE__REQUEST__KIND__OUTPUT:
        if (find_job(desk, request->job, response))
            browse_output(&desk->sql, request, response);
        return true;
    case WIRE__REQUEST__KIND__OVERVIEW:
        overview(desk, response);
        return true;
    case WIRE__REQUEST__KIND__MISHAPS:
        if (find_job(desk, request->job, response))
            mishap_list(&desk->sql, response, locate_blob, node_parts(desk->node)->store);
        return true;
    case WIRE__REQUEST__KIND__ATTEMPTS:
        if (find_job(desk, request->job, response))
            browse_attempts(&desk->sql, request, response);
        return true;
    case WIRE__REQUEST__KIND__INVITE:
        return invite(desk, request, response);
    case WIRE__REQUEST__KIND__REVOKE:
        return revoke_node(desk, request->node, response);
    case WIRE__REQUEST__KIND__SWEEP:
        if (!parked->sweep)
            parked->sweep = sweeper_start(&desk->sweeper);
        return desk->sweeper.finished >= parked->sweep;
    default:
        return refuse(response, "the coordinator is too old for this request");
    }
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
    const bool ready = fill(desk, parked, tick, response) || sql->failed;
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
        warn(context, alloc_format("cannot sweep the store: %s", trouble));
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

void desk_peer_gone(struct desk *desk, uint64_t peer)
{
    unpark(desk, peer);
    Wire__Canvass withdrawal = WIRE__CANVASS__INIT;
    Wire__Message *message = MESSAGE(CANVASS, canvass, &withdrawal);
    message->from = peer;
    node_step(desk->node, &(struct event){EVENT_MESSAGE, .message = message});
}

void desk_request(struct desk *desk, uint64_t peer, enum vet_sender role,
                  const Wire__Request *request)
{
    if (role != VET_USER && request->kind != WIRE__REQUEST__KIND__NODES) {
        const char *why = "a worker may only list the nodes; the rest takes `muster login` with a "
                          "token from `muster invite --role user`";
        const struct link_peer *who = link_peer(peers_link(node_peers(desk->node), peer));
        warn(desk, alloc_format("refused %s (%s): %s", who->name, who->address, why));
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
