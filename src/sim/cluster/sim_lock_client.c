#include "sim/cluster/sim_lock_client.h"

#include "sim/cluster/computer.h"
#include "wire/proto.h"
#include "wire/validate.h"

#include <inttypes.h>

enum {
    MAX_AT_ONCE = 6,
    MAX_HOLD_MS = 30000,
    MAX_OFFER = 1000,
    /* For all that may be waiting to hold the lock in turn. */
    MAX_CALM_WAIT_MS = 30 * 60 * 1000,
};

#define FIRST_CLIENT_ID (UINT64_C(3) << 61)

static char *const subjects[] = {"plain", "falling", "sole", "shared"};

static uint64_t clock_of(const struct suitor *suitor)
{
    return suitor->computer->sim->now_ms + suitor->clock_offset_ms;
}

static bool is_linked(const struct suitor *suitor)
{
    return suitor->client && suitor->link_life == suitor->computer->life;
}

/* A program is frozen with its machine. */
static bool is_put_off(struct suitor *suitor, action *act)
{
    struct computer *computer = suitor->computer;
    const bool frozen = computer->thaw_ms > computer->sim->now_ms;
    if (frozen)
        sim_after(computer->sim, computer->thaw_ms - computer->sim->now_ms, act, suitor);
    return frozen;
}

static void leave(void *subject)
{
    struct suitor *suitor = subject;
    if (!suitor->pleader.plea || is_put_off(suitor, leave))
        return;
    if (suitor->lease_end_ms)
        story_tell(suitor->computer->sim, suitor->computer->name, "program %" PRIu32 " lets go",
                   suitor->number);
    suitor->lease_end_ms = 0;
    pleader_end(&suitor->pleader);
    if (is_linked(suitor))
        computer_step(suitor->computer, &(struct event){EVENT_CLIENT_GONE, .peer = suitor->client});
}

static void speak(struct suitor *suitor)
{
    struct computer *computer = suitor->computer;
    struct sim *sim = computer->sim;
    if (!is_linked(suitor) && pleader_forgotten(&suitor->pleader) == PLEADER_LOST) {
        leave(suitor);
        return;
    }
    if (!computer->core)
        return;
    if (!is_linked(suitor))
        suitor->client = FIRST_CLIENT_ID + sim->suitors.links++;
    suitor->link_life = computer->life;
    Wire__Plea plea = pleader_speak(&suitor->pleader, clock_of(suitor));
    Wire__Message *message = MESSAGE(PLEA, plea, &plea);
    message->from = suitor->client;
    struct error error;
    audit_demand(sim, vet_message(message, VET_LOCAL, &error), "promise 7: a plea is refused: %s",
                 error.text);
    computer_step(computer, &(struct event){EVENT_MESSAGE, .message = message});
}

/* One that is late to see its deadline stands for a holder that is slow to stop. */
static void repeat(void *subject)
{
    struct suitor *suitor = subject;
    struct sim *sim = suitor->computer->sim;
    if (!suitor->pleader.plea || is_put_off(suitor, repeat))
        return;
    const uint64_t deadline_ms = sim->suitors.deadline_ms;
    audit_demand(sim, !deadline_ms || sim->now_ms < deadline_ms,
                 "waiters: program %" PRIu32 " still waits for %s, long after the last fault",
                 suitor->number, subjects[suitor->subject]);
    if (clock_of(suitor) < pleader_deadline_ms(&suitor->pleader)) {
        speak(suitor);
        sim_after(sim, PLEA_REPEAT_MS, repeat, suitor);
        return;
    }
    audit_demand(sim, sim->audit.faults || sim->audit.steered,
                 "leases: program %" PRIu32 " loses its lease with no fault", suitor->number);
    leave(suitor);
}

static void hold(struct suitor *suitor, const Wire__Reply *lease)
{
    struct sim *sim = suitor->computer->sim;
    suitor->lease_end_ms = lease->asked_ms - suitor->clock_offset_ms + PLEA_LEASE_MS;
    if (suitor->answered)
        return;
    suitor->answered = ++sim->suitors.moment;
    suitor->fence = lease->fence;
    suitor->seat = lease->seat;
    story_tell(sim, suitor->computer->name,
               "program %" PRIu32 " holds %s, with seat %" PRIu32 " and fence %" PRIu64,
               suitor->number, subjects[suitor->subject], suitor->seat, suitor->fence);
    audit_entry(suitor);
    sim_after(sim, dice_scale(&sim->dice, MAX_HOLD_MS), leave, suitor);
}

static void hear(void *subject)
{
    struct suitor *suitor = subject;
    if (is_put_off(suitor, hear))
        return;
    Wire__Reply *reply = deque_pop_front(&suitor->replies);
    const enum pleader_news news = pleader_hear(&suitor->pleader, reply, clock_of(suitor));
    audit_demand(suitor->computer->sim, news != PLEADER_REFUSED, "waiters: one is refused: %s",
                 reply->why);
    if (news == PLEADER_ANSWERED)
        audit_answer(suitor, reply->value);
    if (news == PLEADER_HELD)
        hold(suitor, reply);
    else if (news == PLEADER_AGAIN)
        speak(suitor);
    else if (news == PLEADER_ANSWERED || news == PLEADER_LOST)
        leave(suitor);
    proto_free(reply);
}

void suitors_receive(struct sim *sim, uint64_t client, const Wire__Reply *reply)
{
    for (size_t i = 0; i < sim->suitors.all.count; i++) {
        struct suitor *suitor = deque_at(&sim->suitors.all, i);
        if (suitor->client == client) {
            deque_push_back(&suitor->replies, proto_copy(reply));
            sim_after(sim, 1, hear, suitor);
        }
    }
}

static void begin(void *subject)
{
    struct suitor *suitor = subject;
    Wire__Plea plea = WIRE__PLEA__INIT;
    Wire__Value value = WIRE__VALUE__INIT;
    plea.name = value.name = subjects[suitor->subject];
    plea.seats = suitor->seats;
    value.data = (ProtobufCBinaryData){sizeof suitor->number, (uint8_t *)&suitor->number};
    if (suitor->subject == SUITOR_FALLING) {
        value.kind = WIRE__VALUE__KIND__FALLING;
        value.version = plea_version_of(value.kind, suitor->offer);
    }
    if (suitor->subject < SUITOR_SOLE) {
        plea.kind = suitor->writes ? WIRE__PLEA__KIND__PUT : WIRE__PLEA__KIND__GET;
        plea.value = suitor->writes ? &value : NULL;
    }
    suitor->last_began = suitor->began = ++suitor->computer->sim->suitors.moment;
    pleader_start(&suitor->pleader, &plea);
    repeat(suitor);
}

void suitors_draw(struct sim *sim, uint64_t within_ms)
{
    struct dice *dice = &sim->dice;
    struct suitors *suitors = &sim->suitors;
    if (!suitors->shared_seats)
        return;
    const uint32_t subject = (uint32_t)dice_between(dice, 0, SUITOR_SUBJECTS - 1);
    const uint64_t first_ms = dice_between(dice, 0, within_ms);
    for (uint64_t left = dice_between(dice, 1, MAX_AT_ONCE); left > 0; left--) {
        struct suitor *suitor = sim_alloc(sim, 1, sizeof *suitor);
        suitor->computer = deque_at(&sim->nodes, dice_between(dice, 0, sim->nodes.count - 1));
        suitor->number = (uint32_t)suitors->all.count + 1;
        suitor->subject = subject;
        suitor->seats = subject == SUITOR_SHARED ? suitors->shared_seats : 1;
        suitor->writes = dice_one_in(dice, 2);
        suitor->offer = (double)dice_between(dice, 0, MAX_OFFER) - 20.0 * suitor->number;
        suitor->clock_offset_ms = dice_between(dice, 1, UINT32_MAX);
        deque_push_back(&suitors->all, suitor);
        sim_after(sim, first_ms + dice_scale(dice, 8 * sim->jitter_ms), begin, suitor);
    }
}

void suitors_expect_calm(struct sim *sim)
{
    sim->suitors.deadline_ms = sim->now_ms + MAX_CALM_WAIT_MS;
    for (int i = 0; i < SUITOR_SUBJECTS; i++)
        suitors_draw(sim, MAX_HOLD_MS);
}

void suitors_free(struct suitors *suitors)
{
    for (struct suitor *suitor; (suitor = deque_pop_front(&suitors->all));) {
        pleader_end(&suitor->pleader);
        deque_free(&suitor->replies, proto_free);
    }
    deque_free(&suitors->all, NULL);
}
