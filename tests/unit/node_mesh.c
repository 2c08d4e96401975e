/* Workers' links on loopback. The hub is a bare gateway, which enrols them and says nothing. */
#include "gated.h"

#include "core/overlay/overlay.h"
#include "loop/loop.h"
#include "node/net/mesh.h"
#include "node/net/peers.h"

enum { WORKERS = 3 };

struct worker {
    char name[2];
    struct node_parts parts;
    struct words gpus;
    struct node *node;
    struct mesh *mesh;
    char *address;
    struct error warning;
};

struct pool {
    struct hub hub;
    struct worker workers[WORKERS];
};

static void ignore_text(void *context, const char *text)
{
    (void)context, (void)text;
}

static void on_failed(void *context, const char *why)
{
    (void)context;
    assert_string_equal(why, "");
}

static void on_warning(void *context, const char *text)
{
    error_format(&((struct worker *)context)->warning, "%s", text);
}

static void on_listening(void *context, const char *address)
{
    ((struct worker *)context)->address = alloc_string(address);
}

static void on_dialled(void *context, const struct link *link)
{
    (void)context, (void)link;
}

static void start(struct worker *worker)
{
    struct error error;
    struct node_parts *parts = &worker->parts;
    char *cache = alloc_format("%s/cache", worker->name);
    parts->store = store_open(cache, STORE_CACHE, UINT32_MAX, &error);
    free(cache);
    parts->loop = uv_default_loop();
    parts->id = identity_of(worker->name).self.id;
    parts->name = worker->name;
    parts->gpus = &worker->gpus;
    parts->hooks = (struct node_hooks){
        .context = worker, .warn = on_warning, .failed = on_failed, .note = ignore_text};
    worker->node = node_new(parts);
    assert_true(node_start(worker->node, &error));
    worker->mesh = mesh_new(worker->node, &(struct mesh_options){.directory = worker->name,
                                                                 .context = worker,
                                                                 .listening = on_listening,
                                                                 .dialled = on_dialled});
    assert_true(mesh_start(worker->mesh, &error));
    RUN_UNTIL(worker->address);
}

static const struct overlay *overlay_of(const struct worker *worker)
{
    return core_overlay(node_core(worker->node));
}

static void wish(const struct worker *worker, const struct worker *other)
{
    peers_act(node_peers(worker->node),
              &(struct effect){EFFECT_DIAL,
                               .dial = {.peer = other->parts.id, .address = other->address}});
}

static bool are_linked(const struct worker *worker, const struct worker *other)
{
    return map_get(&overlay_of(worker)->neighbours, other->parts.id) &&
           map_get(&overlay_of(other)->neighbours, worker->parts.id);
}

static void on_hub_received(struct link *link, const void *bytes, size_t size)
{
    (void)link, (void)bytes, (void)size;
}

/* a and b dial the hub, and c has a as its via. */
static void open_pool(struct pool *pool)
{
    struct error error;
    *pool = (struct pool){.workers = {{.name = "a"}, {.name = "b"}, {.name = "c"}}};
    struct worker *workers = pool->workers, *a = &workers[0], *b = &workers[1], *c = &workers[2];
    for (size_t i = 0; i < WORKERS; i++)
        assert_non_null(workers[i].parts.guardian =
                            guardian_start("/tmp", GUARDIAN_SHARES_NOTHING, &error));
    struct hub *hub = &pool->hub;
    hub->gateway =
        gateway_open(uv_default_loop(),
                     &(struct gateway_options){.directory = "hub",
                                               .hooks = {end_opened, on_hub_received, end_closed},
                                               .notice = hub_notice,
                                               .user = hub},
                     &error);
    assert_true(gateway_listen(hub->gateway, "127.0.0.1:0", NULL, &error));
    for (size_t i = 0; i < WORKERS; i++)
        hub_enrol(hub, workers[i].name);
    start(a);
    start(b);
    assert_true(uplink_rejoin("c", NULL, NULL, &(struct words){&a->address, .count = 1}, &error));
    start(c);
}

static void stop_workers(struct worker *workers)
{
    struct error error;
    for (size_t i = 0; i < WORKERS; i++) {
        assert_string_equal(workers[i].warning.text, "");
        assert_true(node_finish(workers[i].node, &error));
        mesh_close(workers[i].mesh);
    }
    loop_close(uv_default_loop());
    for (size_t i = WORKERS; i-- > 0;) {
        mesh_free(workers[i].mesh);
        node_free(workers[i].node);
        store_close(workers[i].parts.store);
        guardian_end(workers[i].parts.guardian, false);
        free(workers[i].address);
    }
}

static void workers_link_on_demand_and_then_share_a_root_without_the_hub(void **state)
{
    (void)state;
    struct pool pool;
    open_pool(&pool);
    struct worker *a = &pool.workers[0], *b = &pool.workers[1], *c = &pool.workers[2];
    wish(c, b); /* which it may not, having a via */
    wish(a, b);
    wish(b, a);
    RUN_UNTIL(are_linked(a, b));
    hub_close(&pool.hub);
    RUN_UNTIL(overlay_of(a)->root != COORDINATOR_NODE &&
              overlay_of(a)->root == overlay_of(b)->root &&
              overlay_of(a)->root == overlay_of(c)->root);
    assert_false(are_linked(b, c));
    stop_workers(pool.workers);
}

static void any_number_of_failed_dials_leaves_room_for_the_next(void **state)
{
    (void)state;
    struct pool pool;
    open_pool(&pool);
    struct worker *a = &pool.workers[0], *b = &pool.workers[1];
    for (uint64_t gone = 100; gone < 1200; gone++) {
        peers_act(node_peers(a->node),
                  &(struct effect){EFFECT_DIAL, .dial = {.peer = gone, .address = "no address"}});
        run_turns(2);
    }
    wish(a, b);
    RUN_UNTIL(are_linked(a, b));
    hub_close(&pool.hub);
    stop_workers(pool.workers);
}

static void a_message_off_its_circuit_is_refused(void **state)
{
    (void)state;
    struct pool pool;
    open_pool(&pool);
    struct worker *a = &pool.workers[0], *b = &pool.workers[1];
    Wire__Request request = WIRE__REQUEST__INIT;
    Wire__Tunnel tunnel = WIRE__TUNNEL__INIT;
    tunnel.address = proto_borrow("a client");
    Wire__Message strays[] = {*MESSAGE(REQUEST, request, &request),
                              *MESSAGE(TUNNEL, tunnel, &tunnel)};
    strays[0].way = WIRE__MESSAGE__WAY__CHANNEL;
    strays[0].from = 77; /* which no route leads back to */
    strays[0].to = b->parts.id;
    strays[1].way = WIRE__MESSAGE__WAY__LINK;
    strays[1].from = a->parts.id;
    strays[1].to = COORDINATOR_NODE;
    for (size_t i = 0; i < COUNT_OF(strays); i++) {
        wish(a, b);
        RUN_UNTIL(are_linked(a, b));
        link_send(peers_link(node_peers(a->node), b->parts.id), &strays[i], false);
        RUN_UNTIL(!map_get(&overlay_of(a)->neighbours, b->parts.id));
        assert_contains(b->warning.text, "has left its circuit");
        b->warning.text[0] = '\0';
    }
    hub_close(&pool.hub);
    stop_workers(pool.workers);
}

int main(void)
{
    signal(SIGPIPE, SIG_IGN);
    const struct CMUnitTest tests[] = {
        WORKSPACE_TEST(workers_link_on_demand_and_then_share_a_root_without_the_hub),
        WORKSPACE_TEST(any_number_of_failed_dials_leaves_room_for_the_next),
        WORKSPACE_TEST(a_message_off_its_circuit_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
