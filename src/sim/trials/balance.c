#include "sim/trials/balance.h"

#include "base/deque.h"
#include "protocol/search/stealer.h"
#include "sim/event_queue.h"

#include <assert.h>
#include <stdlib.h>
#include <sys/param.h>

struct balance_world {
    const struct balance_trial *trial;
    struct stealer_terms terms;
    struct event_queue event_queue; /* in nanoseconds */
    struct rng rng;

    struct balance_worker *workers;
    uint32_t fed;
    uint64_t ran;
    bool over;
    struct balance_result result;
};

struct balance_worker {
    struct balance_world *world;
    struct stealer *stealer;
    struct deque inbox;
    size_t readable;  /* of the inbox, by a busy node that reads only between tasks */
    bool reading;     /* a turn at the inbox is on the event queue */
    uint64_t free_ns; /* when it has dealt with its messages so far */
    bool fed;
    bool busy;
    struct work_set rest;
    uint64_t ran;
    uint64_t slice_ns;
    uint64_t delay_ns; /* what messages have taken from the slice */
};

struct packet {
    struct balance_worker *to;
    struct steal_msg steal_msg;
};

static void schedule(struct balance_world *world, uint64_t at_ns, action *act, void *subject)
{
    event_queue_add(&world->event_queue,
                    (struct scheduled_call){.at_tick = at_ns, .act = act, .subject = subject});
}

static uint64_t own_time_ns(const struct balance_worker *worker)
{
    return MAX(worker->free_ns, worker->world->event_queue.now_tick);
}

static void spend_on_message(struct balance_worker *worker)
{
    const uint64_t cost_ns = worker->world->trial->model.message_ns;
    worker->free_ns = own_time_ns(worker) + cost_ns;
    worker->delay_ns += cost_ns;
}

static void packet_free(void *pointer)
{
    struct packet *packet = pointer;
    work_set_clear(&packet->steal_msg.work_set);
    free(packet);
}

static bool can_read(const struct balance_worker *worker)
{
    return worker->inbox.count &&
           (!worker->busy || worker->readable || !worker->world->trial->model.between_tasks);
}

static void read_inbox(void *subject)
{
    struct balance_worker *worker = subject;
    if (can_read(worker) && worker->free_ns <= worker->world->event_queue.now_tick) {
        struct packet *packet = deque_pop_front(&worker->inbox);
        worker->readable -= worker->readable > 0;
        spend_on_message(worker);
        stealer_receive(worker->stealer, &packet->steal_msg);
        packet_free(packet);
    }
    worker->reading = can_read(worker);
    if (worker->reading)
        schedule(worker->world, own_time_ns(worker), read_inbox, worker);
}

static void arrive(void *subject)
{
    struct balance_worker *worker = ((struct packet *)subject)->to;
    deque_push_back(&worker->inbox, subject);
    if (!worker->reading)
        read_inbox(worker);
}

static void on_send(void *context, uint32_t to, const struct steal_msg *steal_msg)
{
    struct balance_worker *worker = context;
    struct balance_world *world = worker->world;
    if (to == STEALER_ROOT_LENDER) {
        world->over = true;
        world->result.time_ns = own_time_ns(worker);
        world->result.tasks = *(const uint64_t *)steal_msg->work_set.total;
        return;
    }
    world->result.messages++;
    world->result.requests += steal_msg->kind == STEAL_MSG_ASK;
    spend_on_message(worker);
    struct packet *packet = alloc_resize(NULL, 1, sizeof *packet);
    *packet = (struct packet){&world->workers[to], *steal_msg};
    packet->steal_msg.work_set = (struct work_set){0};
    work_set_add(&world->terms.kind, &packet->steal_msg.work_set, &steal_msg->work_set);
    const uint64_t at_ns =
        worker->free_ns + (to == steal_msg->from ? 0 : world->trial->model.link_ns);
    event_queue_add(
        &world->event_queue,
        (struct scheduled_call){at_ns, .act = arrive, .subject = packet, .discard = packet_free});
}

static void end_slice(void *subject)
{
    struct balance_worker *worker = subject;
    struct work_set rest = worker->rest;
    rest.total = &(uint64_t){worker->ran};
    worker->busy = false;
    worker->readable = worker->inbox.count;
    stealer_ran(worker->stealer, &rest, worker->ran, worker->slice_ns / 1000);
    if (!worker->reading)
        read_inbox(worker);
}

/* Messages share the core with the tasks, as two threads do, so they take at most half of it. */
static void delay_slice(void *subject)
{
    struct balance_worker *worker = subject;
    const uint64_t delay_ns = MIN(worker->delay_ns, worker->slice_ns);
    if (delay_ns)
        schedule(worker->world, worker->world->event_queue.now_tick + delay_ns, end_slice, worker);
    else
        end_slice(worker);
}

static void on_run(void *context, const struct work_set *work_set, uint64_t budget)
{
    struct balance_worker *worker = context;
    struct balance_world *world = worker->world;
    if (!worker->fed && ++world->fed == world->trial->nodes) {
        world->result.spread = true;
        world->result.spread_ns = own_time_ns(worker);
    }
    worker->fed = worker->busy = true;
    worker->rest.count = worker->slice_ns = worker->delay_ns = 0;
    work_set_add(&world->terms.kind, &worker->rest, work_set);
    for (worker->ran = 0; worker->ran < budget && worker->rest.count; worker->ran++)
        worker->slice_ns +=
            balance_load_run(world->trial->load, &world->terms.kind, &worker->rest, &world->rng);
    world->ran += worker->ran;
    world->result.work_ns += worker->slice_ns;
    schedule(world, world->event_queue.now_tick + worker->slice_ns, delay_slice, worker);
}

static void wake(void *worker)
{
    stealer_wake(((struct balance_worker *)worker)->stealer);
}

static void on_rest(void *context, uint32_t duration_us)
{
    struct balance_worker *worker = context;
    schedule(worker->world, own_time_ns(worker) + duration_us * UINT64_C(1000), wake, worker);
}

static void start(void *worker)
{
    stealer_start(((struct balance_worker *)worker)->stealer);
}

static void add_count(void *total, const void *part)
{
    *(uint64_t *)total += *(const uint64_t *)part;
}

/* Nodes start within a round trip of each other, so that runs of a policy without chance differ. */
static void populate(struct balance_world *world)
{
    const struct balance_trial *trial = world->trial;
    world->workers = alloc_zeroed(trial->nodes, sizeof *world->workers);
    for (uint32_t id = 0; id < trial->nodes; id++) {
        struct balance_worker *worker = &world->workers[id];
        worker->world = world;
        worker->stealer =
            stealer_new(&world->terms, (struct stealer_roster){NULL, trial->nodes}, id, worker);
        schedule(world, rng_between(&world->rng, 0, 2 * trial->model.link_ns), start, worker);
    }
    struct steal_msg gift = {STEAL_MSG_GIFT, STEALER_ROOT_LENDER, .loan = UINT64_MAX};
    balance_load_begin(trial->load, &world->terms.kind, trial->nodes, &gift.work_set);
    stealer_receive(world->workers[0].stealer, &gift);
    work_set_clear(&gift.work_set);
}

static void clear(struct balance_world *world)
{

    event_queue_free(&world->event_queue);
    for (uint32_t id = 0; id < world->trial->nodes; id++) {
        stealer_free(world->workers[id].stealer);
        deque_free(&world->workers[id].inbox, packet_free);
        work_set_clear(&world->workers[id].rest);
    }
    free(world->workers);
}

struct balance_result balance_play(const struct balance_trial *trial, uint64_t seed)
{
    const struct work_set_kind kind = {balance_load_bytes(trial->load), sizeof(uint64_t),
                                       add_count};
    struct balance_world world = {.trial = trial,
                                  .terms = {kind, trial->policy, seed, on_send, on_run, on_rest},
                                  .rng = {seed}};
    populate(&world);
    event_queue_run(&world.event_queue, UINT64_MAX, &world.over);
    assert(world.over && world.result.tasks == world.ran);
    clear(&world);
    return world.result;
}
