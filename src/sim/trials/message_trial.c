#include "sim/trials/message_trial.h"

#include "protocol/message/service.h"
#include "sim/rng.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAX_MEMBERS = 5,
    MAX_ORDERS = 150,
    MAX_BYTES = 3 * MESSAGING_INLINE_BYTES,
    REPLICAS = 3,
    FAULTY_MS = 3000,
    LONG_MS = 600000, /* no call between living members takes this long */
    UNTOUCHED = 0xee,
};

struct frame_in_flight {
    uint32_t from, to;
    struct buffer frame;
};

/* A call or a request. Its question is its number, over and over, and the right answer the same. */
struct order {
    uint32_t from;
    uint64_t deadline_ms;
    bool patient;
    bool over;
    uint8_t question[MAX_BYTES], answer[MAX_BYTES];
    struct messaging_region regions[3]; /* a request has the third, which is empty */
    struct call call;
    struct service *service;
    uint32_t served;
};

struct trial_member {
    struct message_trial_state *trial;
    struct messaging messaging;
    struct port *port;
    bool dead;
    uint64_t frozen_until_ms;
    enum { IDLE, RECEIVING, PULLING, PUSHING } doing;
    struct receive_op receive_op;
    struct move move;
    uint8_t bytes[MAX_BYTES];
    uint32_t next_from[MAX_MEMBERS]; /* no order below this may come */
};

struct message_trial_state {
    struct rng rng;
    uint64_t now_ms;
    uint32_t count;
    struct trial_member members[MAX_MEMBERS];
    uint32_t liar; /* gives wrong answers to requests */
    bool one_died;
    struct deque flights;
    struct order *orders[MAX_ORDERS];
    uint32_t ordered, open;
    struct message_trial_report *report;
    struct error *error;
    bool broken;
};

static void demand(struct message_trial_state *trial, bool holds, uint32_t order, const char *what)
{
    if (!holds && !trial->broken)
        error_format(trial->error, "message %" PRIu32 " %s", order, what);
    trial->broken |= !holds;
}

static bool is_all(const uint8_t *bytes, size_t size, uint32_t value)
{
    return bytes[0] == value && memcmp(bytes, bytes + 1, size - 1) == 0;
}

static uint32_t draw_member(struct message_trial_state *trial)
{
    return (uint32_t)rng_between(&trial->rng, 0, trial->count - 1);
}

static void send_frame(void *context, uint32_t to, const void *bytes, size_t size)
{
    const struct trial_member *member = context;
    struct frame_in_flight *flight = alloc_zeroed(1, sizeof *flight);
    *flight = (struct frame_in_flight){.from = member->messaging.plan.self, .to = to};
    buffer_add(&flight->frame, bytes, size);
    deque_push_back(&member->trial->flights, flight);
}

static void free_flight(void *flight)
{
    buffer_free(&((struct frame_in_flight *)flight)->frame);
    free(flight);
}

/* NULL unless it runs now. */
static struct trial_member *wake(struct message_trial_state *trial, uint32_t index)
{
    struct trial_member *member = &trial->members[index];
    member->messaging.now_ms = trial->now_ms;
    return member->dead || trial->now_ms < member->frozen_until_ms ? NULL : member;
}

static void place_order(struct message_trial_state *trial, struct trial_member *member, uint32_t to)
{
    struct order *order = trial->orders[trial->ordered] = alloc_zeroed(1, sizeof *order);
    const size_t size = 1 + rng_scale(&trial->rng, MAX_BYTES - 1);
    memset(order->question, (int)trial->ordered++, size);
    memset(order->answer, UNTOUCHED, size);
    order->from = member->messaging.plan.self;
    order->patient = !rng_one_in(&trial->rng, 4);
    order->deadline_ms = trial->now_ms + (order->patient ? LONG_MS : rng_scale(&trial->rng, 2000));
    order->regions[0] = (struct messaging_region){order->question, size, MESSAGING_READ, 0};
    order->regions[1] = (struct messaging_region){order->answer, size, MESSAGING_WRITE, 0};
    trial->open++;
    if (trial->count >= REPLICAS && rng_one_in(&trial->rng, 5)) {
        static const struct messaging_address replicas[] = {{0, 1}, {1, 1}, {2, 1}};
        order->service = service_start(&member->messaging, replicas, REPLICAS, order->regions, 3,
                                       order->deadline_ms);
        return;
    }
    order->call = (struct call){.to = {to, 1}, .regions = order->regions, .count = 2};
    call_begin(&member->messaging, &order->call, order->deadline_ms);
}

static void judge(struct message_trial_state *trial, uint32_t number)
{
    struct order *order = trial->orders[number];
    const enum messaging_status status =
        order->service ? service_status(order->service) : order->call.op.status;
    if (status == MESSAGING_PENDING) {
        demand(trial, trial->now_ms < order->deadline_ms || !wake(trial, order->from), number,
               "has outlived its deadline");
        return;
    }
    const size_t size = order->regions[1].size;
    if (order->service && status == MESSAGING_OK)
        service_commit(order->service, order->regions);
    if (status == MESSAGING_OK)
        demand(trial,
               order->served && order->regions[1].moved == size &&
                   is_all(order->answer, size, number),
               number, "has a wrong answer");
    const bool doomed = order->service ? trial->one_died && trial->liar < REPLICAS
                                       : trial->members[order->call.to.member].dead;
    demand(trial,
           status == MESSAGING_OK || !order->patient || doomed || trial->members[order->from].dead,
           number, "has failed, though its members live");
    /* From now on the regions are the sender's again. */
    if (!order->service || status == MESSAGING_OK)
        memset(order->answer, UNTOUCHED, size);
    memset(order->question, UNTOUCHED, size);
    if (order->service)
        service_release(order->service);
    order->over = true;
    trial->open--;
    *(status == MESSAGING_OK ? &trial->report->answered : &trial->report->failed) += 1;
}

static void check_question(struct message_trial_state *trial, struct trial_member *member,
                           const struct incoming_call *incoming_call)
{
    const uint32_t number = member->bytes[0];
    demand(trial, number < trial->ordered && is_all(member->bytes, member->move.size, number),
           number, "was read wrongly, or after it was revoked");
    demand(trial, number >= member->next_from[incoming_call->from], number,
           "came twice, or out of order");
    if (trial->broken)
        return;
    member->next_from[incoming_call->from] = number + 1;
    trial->orders[number]->served++;
    if (incoming_call->count == 3 && member->messaging.plan.self == trial->liar)
        member->bytes[member->move.size - 1] ^= 1;
}

/* False if it has to wait. */
static bool serve(struct message_trial_state *trial, struct trial_member *member)
{
    struct messaging *messaging = &member->messaging;
    struct incoming_call *incoming_call = member->receive_op.incoming_call;
    if (member->receive_op.op.status == MESSAGING_PENDING ||
        member->move.op.status == MESSAGING_PENDING)
        return false;
    if (member->doing == IDLE) {
        member->receive_op = (struct receive_op){.port = member->port, .from = MESSAGING_ANYONE};
        member->move.op.status = MESSAGING_OK;
        receive_op_start(messaging, &member->receive_op, MESSAGING_NEVER);
        member->doing = RECEIVING;
    } else if (member->doing == PUSHING || member->move.op.status != MESSAGING_OK) {
        incoming_call_reply(messaging, incoming_call,
                            member->move.op.status ? MESSAGING_REFUSED : MESSAGING_OK, NULL);
        member->doing = IDLE;
    } else {
        const bool writes = member->doing == PULLING;
        if (writes)
            check_question(trial, member, incoming_call);
        member->move = (struct move){.writes = writes,
                                     .region = writes,
                                     .bytes = (char *)member->bytes,
                                     .size = incoming_call->regions[0].size};
        move_start(messaging, &member->move, incoming_call, MESSAGING_NEVER);
        member->doing = writes ? PUSHING : PULLING;
    }
    return true;
}

static void deliver(struct message_trial_state *trial, bool faulty)
{
    for (size_t left = trial->flights.count; left > 0; left--) {
        struct frame_in_flight *flight = deque_pop_front(&trial->flights);
        struct trial_member *member = wake(trial, flight->to);
        const bool fault = faulty && rng_one_in(&trial->rng, 60);
        const bool stays = fault && rng_one_in(&trial->rng, 2);
        trial->report->faults += fault;
        if (member && (!fault || rng_one_in(&trial->rng, 2)))
            messaging_receive(&member->messaging, flight->from, flight->frame.data,
                              flight->frame.size);
        if (stays || (!member && !trial->members[flight->to].dead))
            deque_push_back(&trial->flights, flight);
        else
            free_flight(flight);
    }
}

static void disturb(struct message_trial_state *trial)
{
    struct trial_member *member = wake(trial, draw_member(trial));
    const uint32_t other = draw_member(trial);
    if (!member)
        return;
    /* Now and then enough at once to fill the window. */
    for (int burst = rng_one_in(&trial->rng, 300) ? MESSAGING_WINDOW + 9
                                                  : rng_one_in(&trial->rng, 3);
         burst > 0 && trial->ordered < MAX_ORDERS; burst--)
        place_order(trial, member, other);
    if (rng_one_in(&trial->rng, 4))
        messaging_reroute(&member->messaging, other);
    if (rng_one_in(&trial->rng, 60))
        member->frozen_until_ms = trial->now_ms + rng_scale(&trial->rng, FAULTY_MS);
    if (!trial->one_died && rng_one_in(&trial->rng, 200))
        trial->one_died = member->dead = true;
}

static void step(struct message_trial_state *trial)
{
    const bool faulty = trial->now_ms < FAULTY_MS;
    trial->now_ms += rng_between(&trial->rng, 1, faulty || trial->flights.count ? 50 : 500);
    if (faulty)
        disturb(trial);
    deliver(trial, faulty);
    for (uint32_t i = 0; i < trial->count; i++) {
        struct trial_member *member = wake(trial, i);
        while (member && !trial->broken && serve(trial, member)) {
        }
        if (member)
            messaging_advance(&member->messaging);
    }
    for (uint32_t i = 0; i < trial->ordered; i++)
        if (!trial->orders[i]->over)
            judge(trial, i);
}

static bool is_waiting(const struct message_trial_state *trial)
{
    for (uint32_t i = 0; trial->open && i < trial->ordered; i++)
        if (!trial->orders[i]->over && !trial->members[trial->orders[i]->from].dead)
            return true;
    return false;
}

bool message_trial_play(uint64_t seed, struct message_trial_report *report, struct error *error)
{
    struct message_trial_state *trial = alloc_zeroed(1, sizeof *trial);
    trial->rng.state = seed;
    trial->report = report;
    trial->error = error;
    trial->count = (uint32_t)rng_between(&trial->rng, 2, MAX_MEMBERS);
    trial->liar = (uint32_t)rng_between(&trial->rng, 0, MAX_MEMBERS);
    const uint32_t chunk_bytes = (uint32_t)rng_between(&trial->rng, 200, 3000);
    for (uint32_t i = 0; i < trial->count; i++) {
        struct trial_member *member = &trial->members[i];
        member->trial = trial;
        messaging_init(&member->messaging,
                       &(struct messaging_plan){
                           {member, .send = send_frame}, i, trial->count, chunk_bytes, true, seed});
        member->port = port_open(&member->messaging, "echo");
    }
    while (!trial->broken && (trial->now_ms < FAULTY_MS || is_waiting(trial)))
        step(trial);
    for (uint32_t i = 0; i < trial->count; i++)
        messaging_leave(&trial->members[i].messaging);
    for (uint32_t i = 0; i < trial->ordered; i++) {
        struct order *order = trial->orders[i];
        if (order->over)
            demand(trial, is_all(order->answer, order->regions[1].size, UNTOUCHED), i,
                   "had its region written after it had ended");
        else if (order->service)
            service_release(order->service);
        free(order);
    }
    for (uint32_t i = 0; i < trial->count; i++)
        messaging_free(&trial->members[i].messaging);
    deque_free(&trial->flights, free_flight);
    report->ended_ms = trial->now_ms;
    const bool kept = !trial->broken;
    free(trial);
    return kept;
}
