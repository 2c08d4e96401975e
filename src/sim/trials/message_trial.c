#include "sim/trials/message_trial.h"

#include "protocol/message/service.h"
#include "sim/rng.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAX_MEMBERS = 5,
    MAX_ORDERS = 150,
    MAX_BYTES = 3 * POST_INLINE_BYTES,
    REPLICAS = 3,
    STORM_MS = 3000,
    LONG_MS = 600000, /* no call between living members takes this long */
    UNTOUCHED = 0xee,
};

struct flight {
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
    struct post_region regions[3]; /* a request has the third, which is empty */
    struct call call;
    struct service *service;
    uint32_t served;
};

struct member {
    struct trial *trial;
    struct post post;
    struct port *port;
    bool dead;
    uint64_t frozen_until_ms;
    enum { IDLE, RECEIVING, PULLING, PUSHING } doing;
    struct wish wish;
    struct move move;
    uint8_t bytes[MAX_BYTES];
    uint32_t next_from[MAX_MEMBERS]; /* no order below this may come */
};

struct trial {
    struct dice dice;
    uint64_t now_ms;
    uint32_t count;
    struct member members[MAX_MEMBERS];
    uint32_t liar; /* gives wrong answers to requests */
    bool one_died;
    struct deque flights;
    struct order *orders[MAX_ORDERS];
    uint32_t ordered, open;
    struct postal_report *report;
    struct error *error;
    bool broken;
};

static void insist(struct trial *trial, bool holds, uint32_t order, const char *what)
{
    if (!holds && !trial->broken)
        error_format(trial->error, "message %" PRIu32 " %s", order, what);
    trial->broken |= !holds;
}

static bool is_all(const uint8_t *bytes, size_t size, uint32_t value)
{
    return bytes[0] == value && memcmp(bytes, bytes + 1, size - 1) == 0;
}

static uint32_t draw_member(struct trial *trial)
{
    return (uint32_t)dice_between(&trial->dice, 0, trial->count - 1);
}

static void send_frame(void *context, uint32_t to, const void *bytes, size_t size)
{
    const struct member *member = context;
    struct flight *flight = alloc_zeroed(1, sizeof *flight);
    *flight = (struct flight){.from = member->post.plan.self, .to = to};
    buffer_add(&flight->frame, bytes, size);
    deque_push_back(&member->trial->flights, flight);
}

static void free_flight(void *flight)
{
    buffer_free(&((struct flight *)flight)->frame);
    free(flight);
}

/* NULL unless it runs now. */
static struct member *wake(struct trial *trial, uint32_t index)
{
    struct member *member = &trial->members[index];
    member->post.now_ms = trial->now_ms;
    return member->dead || trial->now_ms < member->frozen_until_ms ? NULL : member;
}

static void place_order(struct trial *trial, struct member *member, uint32_t to)
{
    struct order *order = trial->orders[trial->ordered] = alloc_zeroed(1, sizeof *order);
    const size_t size = 1 + dice_scale(&trial->dice, MAX_BYTES - 1);
    memset(order->question, (int)trial->ordered++, size);
    memset(order->answer, UNTOUCHED, size);
    order->from = member->post.plan.self;
    order->patient = !dice_one_in(&trial->dice, 4);
    order->deadline_ms =
        trial->now_ms + (order->patient ? LONG_MS : dice_scale(&trial->dice, 2000));
    order->regions[0] = (struct post_region){order->question, size, POST_READ, 0};
    order->regions[1] = (struct post_region){order->answer, size, POST_WRITE, 0};
    trial->open++;
    if (trial->count >= REPLICAS && dice_one_in(&trial->dice, 5)) {
        static const struct post_address replicas[] = {{0, 1}, {1, 1}, {2, 1}};
        order->service =
            service_start(&member->post, replicas, REPLICAS, order->regions, 3, order->deadline_ms);
        return;
    }
    order->call = (struct call){.to = {to, 1}, .regions = order->regions, .count = 2};
    call_begin(&member->post, &order->call, order->deadline_ms);
}

static void judge(struct trial *trial, uint32_t number)
{
    struct order *order = trial->orders[number];
    const enum post_status status =
        order->service ? service_status(order->service) : order->call.errand.status;
    if (status == POST_PENDING) {
        insist(trial, trial->now_ms < order->deadline_ms || !wake(trial, order->from), number,
               "has outlived its deadline");
        return;
    }
    const size_t size = order->regions[1].size;
    if (order->service && status == POST_OK)
        service_commit(order->service, order->regions);
    if (status == POST_OK)
        insist(trial,
               order->served && order->regions[1].moved == size &&
                   is_all(order->answer, size, number),
               number, "has a wrong answer");
    const bool doomed = order->service ? trial->one_died && trial->liar < REPLICAS
                                       : trial->members[order->call.to.member].dead;
    insist(trial,
           status == POST_OK || !order->patient || doomed || trial->members[order->from].dead,
           number, "has failed, though its members live");
    /* From now on the regions are the sender's again. */
    if (!order->service || status == POST_OK)
        memset(order->answer, UNTOUCHED, size);
    memset(order->question, UNTOUCHED, size);
    if (order->service)
        service_release(order->service);
    order->over = true;
    trial->open--;
    *(status == POST_OK ? &trial->report->answered : &trial->report->failed) += 1;
}

static void check_question(struct trial *trial, struct member *member, const struct letter *letter)
{
    const uint32_t number = member->bytes[0];
    insist(trial, number < trial->ordered && is_all(member->bytes, member->move.size, number),
           number, "was read wrongly, or after it was revoked");
    insist(trial, number >= member->next_from[letter->from], number, "came twice, or out of order");
    if (trial->broken)
        return;
    member->next_from[letter->from] = number + 1;
    trial->orders[number]->served++;
    if (letter->count == 3 && member->post.plan.self == trial->liar)
        member->bytes[member->move.size - 1] ^= 1;
}

/* False if it has to wait. */
static bool serve(struct trial *trial, struct member *member)
{
    struct post *post = &member->post;
    struct letter *letter = member->wish.letter;
    if (member->wish.errand.status == POST_PENDING || member->move.errand.status == POST_PENDING)
        return false;
    if (member->doing == IDLE) {
        member->wish = (struct wish){.port = member->port, .from = POST_ANYONE};
        member->move.errand.status = POST_OK;
        wish_start(post, &member->wish, POST_NEVER);
        member->doing = RECEIVING;
    } else if (member->doing == PUSHING || member->move.errand.status != POST_OK) {
        letter_reply(post, letter, member->move.errand.status ? POST_REFUSED : POST_OK, NULL);
        member->doing = IDLE;
    } else {
        const bool writes = member->doing == PULLING;
        if (writes)
            check_question(trial, member, letter);
        member->move = (struct move){.writes = writes,
                                     .region = writes,
                                     .bytes = (char *)member->bytes,
                                     .size = letter->regions[0].size};
        move_start(post, &member->move, letter, POST_NEVER);
        member->doing = writes ? PUSHING : PULLING;
    }
    return true;
}

static void deliver(struct trial *trial, bool stormy)
{
    for (size_t left = trial->flights.count; left > 0; left--) {
        struct flight *flight = deque_pop_front(&trial->flights);
        struct member *member = wake(trial, flight->to);
        const bool fault = stormy && dice_one_in(&trial->dice, 60);
        const bool stays = fault && dice_one_in(&trial->dice, 2);
        trial->report->faults += fault;
        if (member && (!fault || dice_one_in(&trial->dice, 2)))
            post_receive(&member->post, flight->from, flight->frame.data, flight->frame.size);
        if (stays || (!member && !trial->members[flight->to].dead))
            deque_push_back(&trial->flights, flight);
        else
            free_flight(flight);
    }
}

static void disturb(struct trial *trial)
{
    struct member *member = wake(trial, draw_member(trial));
    const uint32_t other = draw_member(trial);
    if (!member)
        return;
    /* Now and then enough at once to fill the window. */
    for (int burst = dice_one_in(&trial->dice, 300) ? POST_WINDOW + 9
                                                    : dice_one_in(&trial->dice, 3);
         burst > 0 && trial->ordered < MAX_ORDERS; burst--)
        place_order(trial, member, other);
    if (dice_one_in(&trial->dice, 4))
        post_reroute(&member->post, other);
    if (dice_one_in(&trial->dice, 60))
        member->frozen_until_ms = trial->now_ms + dice_scale(&trial->dice, STORM_MS);
    if (!trial->one_died && dice_one_in(&trial->dice, 200))
        trial->one_died = member->dead = true;
}

static void step(struct trial *trial)
{
    const bool stormy = trial->now_ms < STORM_MS;
    trial->now_ms += dice_between(&trial->dice, 1, stormy || trial->flights.count ? 50 : 500);
    if (stormy)
        disturb(trial);
    deliver(trial, stormy);
    for (uint32_t i = 0; i < trial->count; i++) {
        struct member *member = wake(trial, i);
        while (member && !trial->broken && serve(trial, member)) {
        }
        if (member)
            post_advance(&member->post);
    }
    for (uint32_t i = 0; i < trial->ordered; i++)
        if (!trial->orders[i]->over)
            judge(trial, i);
}

static bool is_waiting(const struct trial *trial)
{
    for (uint32_t i = 0; trial->open && i < trial->ordered; i++)
        if (!trial->orders[i]->over && !trial->members[trial->orders[i]->from].dead)
            return true;
    return false;
}

bool postal_play(uint64_t seed, struct postal_report *report, struct error *error)
{
    struct trial *trial = alloc_zeroed(1, sizeof *trial);
    trial->dice.state = seed;
    trial->report = report;
    trial->error = error;
    trial->count = (uint32_t)dice_between(&trial->dice, 2, MAX_MEMBERS);
    trial->liar = (uint32_t)dice_between(&trial->dice, 0, MAX_MEMBERS);
    const uint32_t chunk_bytes = (uint32_t)dice_between(&trial->dice, 200, 3000);
    for (uint32_t i = 0; i < trial->count; i++) {
        struct member *member = &trial->members[i];
        member->trial = trial;
        post_init(&member->post,
                  &(struct post_plan){
                      {member, send_frame, NULL}, i, trial->count, chunk_bytes, true, seed});
        member->port = port_open(&member->post, "echo");
    }
    while (!trial->broken && (trial->now_ms < STORM_MS || is_waiting(trial)))
        step(trial);
    for (uint32_t i = 0; i < trial->count; i++)
        post_leave(&trial->members[i].post);
    for (uint32_t i = 0; i < trial->ordered; i++) {
        struct order *order = trial->orders[i];
        if (order->over)
            insist(trial, is_all(order->answer, order->regions[1].size, UNTOUCHED), i,
                   "had its region written after it had ended");
        else if (order->service)
            service_release(order->service);
        free(order);
    }
    for (uint32_t i = 0; i < trial->count; i++)
        post_free(&trial->members[i].post);
    deque_free(&trial->flights, free_flight);
    report->ended_ms = trial->now_ms;
    const bool kept = !trial->broken;
    free(trial);
    return kept;
}
