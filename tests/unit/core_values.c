/* Reads of a value whose writer died halfway. Random faults seldom leave one like that. */
#include "unit.h"

#include "core/core.h"
#include "core/locks/locks.h"
#include "core/overlay/parts.h"
#include "protocol/lease_client.h"
#include "wire/proto.h"

enum { FIRST_VOTER = 2, VOTERS = 3, READER = FIRST_VOTER + VOTERS, WRITER, CLIENT = 1 << 30 };

/* The nodes hang from a coordinator that only relays. */
struct pool {
    struct node {
        struct pool *pool;
        struct core *core;
        uint64_t voter_records;
        bool dead;
    } nodes[WRITER]; /* by id */
    struct deque underway;
    struct lease_client lease_client;
    uint64_t now_ms;
};

static void on_effect(void *context, const struct effect *effect)
{
    struct node *node = context;
    node->voter_records += effect->kind == EFFECT_VOTER_RECORD;
    if (effect->kind == EFFECT_SEND)
        deque_push_back(&node->pool->underway, proto_copy(effect->send.message));
}

static void tell(struct node *node, uint64_t from, Wire__Message *message)
{
    const uint64_t now_ms = node->pool->now_ms;
    message->from = from;
    core_drive(node->core, &(struct event){EVENT_MESSAGE, .now_ms = now_ms, .message = message},
               on_effect, node);
    core_drive(node->core,
               &(struct event){EVENT_RECORDED, .now_ms = now_ms, .writes = node->voter_records},
               on_effect, node);
}

static void pool_init(struct pool *pool)
{
    Wire__Roster roster = WIRE__ROSTER__INIT;
    roster.epoch = 1;
    roster.voters = (uint64_t[]){FIRST_VOTER, FIRST_VOTER + 1, FIRST_VOTER + 2};
    roster.names = (char *[]){"a", "b", "c"};
    roster.n_voters = roster.n_names = VOTERS;
    *pool = (struct pool){0};
    for (uint64_t id = FIRST_VOTER; id <= READER; id++) {
        struct node *node = &pool->nodes[id];
        *node = (struct node){pool, .core = core_new(id)};
        core_drive(node->core, &(struct event){EVENT_LINK_UP, .link.peer = COORDINATOR_NODE},
                   on_effect, node);
        Wire__Beacon beacon = WIRE__BEACON__INIT;
        beacon.root = COORDINATOR_NODE;
        Wire__Message *greeting = OVERLAY_MESSAGE(BEACON, beacon, &beacon);
        greeting->way = WIRE__MESSAGE__WAY__LINK;
        tell(node, COORDINATOR_NODE, greeting);
        Wire__Poll *news = POLL(INSTALL, .epoch = roster.epoch, .roster = &roster);
        if (id == READER)
            news->kind = WIRE__POLL__KIND__ROSTER;
        tell(node, COORDINATOR_NODE, MESSAGE(POLL, poll, news));
    }
}

static void pool_free(struct pool *pool)
{
    for (uint64_t id = FIRST_VOTER; id <= READER; id++)
        core_free(pool->nodes[id].core);
    deque_free(&pool->underway, proto_free);
    lease_client_end(&pool->lease_client);
}

static void store_at(struct node *voter, uint64_t version)
{
    Wire__Value value = WIRE__VALUE__INIT;
    value.name = "model";
    value.version = version;
    Wire__Poll *poll = POLL(STORE, .epoch = 1, .values = (Wire__Value *[]){&value}, .n_values = 1);
    tell(voter, WRITER, MESSAGE(POLL, poll, poll));
}

/* Returns the version that the reader was given, or 0. */
static uint64_t deliver_all(struct pool *pool)
{
    uint64_t version = 0;
    for (Wire__Message *message; (message = deque_pop_front(&pool->underway));
         proto_free(message)) {
        const uint64_t to = message->to;
        if (to == CLIENT && message->reply->value)
            version = message->reply->value->version;
        else if (to >= FIRST_VOTER && to <= READER && !pool->nodes[to].dead)
            tell(&pool->nodes[to], message->from, message);
    }
    return version;
}

static uint64_t read_version(struct pool *pool)
{
    Wire__LockRequest lock_request = WIRE__LOCK_REQUEST__INIT;
    lock_request.kind = WIRE__LOCK_REQUEST__KIND__GET;
    lock_request.name = "model";
    lease_client_start(&pool->lease_client, &lock_request);
    uint64_t version = 0;
    for (int tries = 0; !version; tries++, pool->now_ms += LOCK_REQUEST_REPEAT_MS) {
        assert_true(tries < 5);
        lock_request = lease_client_speak(&pool->lease_client, pool->now_ms);
        tell(&pool->nodes[READER], CLIENT, MESSAGE(LOCK_REQUEST, lock_request, &lock_request));
        version = deliver_all(pool);
    }
    return version;
}

static void what_one_read_has_seen_outlives_the_only_voter_that_had_it(void **state)
{
    (void)state;
    unsigned sightings = 0;
    for (uint64_t reached = FIRST_VOTER; reached < READER; reached++) {
        struct pool pool;
        pool_init(&pool);
        for (uint64_t id = FIRST_VOTER; id < READER; id++)
            store_at(&pool.nodes[id], 1);
        assert_int_equal(read_version(&pool), 1); /* the old copies are now settled */
        store_at(&pool.nodes[reached], 2);
        const uint64_t seen = read_version(&pool);
        sightings += seen == 2;
        pool.nodes[reached].dead = true;
        assert_int_equal(read_version(&pool), seen);
        pool_free(&pool);
    }
    assert_int_equal(sightings, VOTERS / 2 + 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(what_one_read_has_seen_outlives_the_only_voter_that_had_it)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
