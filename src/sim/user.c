#include "sim/user.h"

#include "sim/cable.h"
#include "sim/offer.h"
#include "wire/amount.h"
#include "wire/proto.h"

#include <sys/param.h>

struct user *user_add(struct sim *sim, uint64_t chore_count, uint64_t runtime_ms)
{
    struct user *user = sim_alloc(sim, 1, sizeof *user);
    deque_push_back(&sim->users, user);
    *user = (struct user){.computer = {.sim = sim, .user = user},
                          .spec = WIRE__JOB__INIT,
                          .syntax = WIRE__SYNTAX__INIT,
                          .halt = WIRE__HALT__INIT,
                          .gpus = WIRE__AMOUNT__INIT,
                          .needs = {&user->gpus},
                          .chores = sim_alloc(sim, chore_count, sizeof(struct chore)),
                          .chore_count = chore_count,
                          .offer_size = chore_count};
    snprintf(user->computer.name, sizeof user->computer.name, "u%zu", sim->users.count);
    user->gpus.name = AMOUNT_GPUS;
    user->spec.token = sim->users.count;
    user->spec.syntax = &user->syntax;
    user->spec.halt = &user->halt;
    user->spec.needs = user->needs;
    user->spec.tries = 1;
    for (uint64_t i = 0; i < chore_count; i++)
        user->chores[i] = (struct chore){.id = i + 1, .runtime_ms = runtime_ms};
    return user;
}

struct user *user_of_spec(const struct sim *sim, const Wire__Job *spec)
{
    return deque_at(&sim->users, spec->token - 1);
}

uint64_t user_fit(const struct user *user, const struct computer *computer)
{
    const uint64_t slots =
        MIN(computer->slots, user->spec.max_slots ? user->spec.max_slots : NEVER);
    return user->gpus.amount ? MIN(slots, computer->gpus / user->gpus.amount) : slots;
}

static void send(struct user *user, Wire__Message *message)
{
    if (!user->computer.sim->one_run) {
        cable_send(&user->computer, COORDINATOR_NODE, message);
        return;
    }
    message->from = message->to = COORDINATOR_NODE;
    computer_step(user->computer.sim->hub, &(struct event){EVENT_MESSAGE, .message = message});
}

void user_submit(void *subject)
{
    struct user *user = subject;
    user->spec.n_needs = user->gpus.amount > 0;
    if (user->computer.sim->one_run)
        user_linked(user);
    else
        cable_dial(&user->computer);
}

static void offer_more(struct user *user)
{
    Wire__Offer *offer =
        offer_new(user->job, user->last_stored, user->offer_size, user->chore_count);
    send(user, MESSAGE(OFFER, offer, offer));
    proto_free(offer);
}

void user_linked(struct user *user)
{
    Wire__Submit submit = WIRE__SUBMIT__INIT;
    submit.spec = &user->spec;
    submit.job = user->computer.sim->one_run;
    if (!user->job)
        send(user, MESSAGE(SUBMIT, submit, &submit));
    else if (!user->done_offering)
        offer_more(user);
}

void user_receive(struct user *user, const Wire__Message *message)
{
    if (message->body_case == WIRE__MESSAGE__BODY_PIECE)
        send(user, MESSAGE(DELIVERED, delivered, message->piece));
    if (message->body_case != WIRE__MESSAGE__BODY_STORED)
        return;
    const Wire__Stored *stored = message->stored;
    audit_demand(user->computer.sim, !stored->refusal[0], "promise 1: %s is refused: %s",
                 user->computer.name, stored->refusal);
    user->job = stored->job;
    user->last_stored = MAX(user->last_stored, stored->last_task);
    user->sealed = stored->sealed;
    user->done_offering = stored->sealed || stored->ended;
    if (!user->done_offering)
        offer_more(user);
}

void user_steer(struct user *user, Wire__Steer__Action verb, const struct computer *node)
{
    struct sim *sim = user->computer.sim;
    if (!user->job)
        return;
    story_tell(
        sim, user->computer.name, "asks for %s%s%s",
        protobuf_c_enum_descriptor_get_value(&wire__steer__action__descriptor, (int)verb)->name,
        node ? " " : "", node ? node->name : "");
    sim->audit.steered = true;
    if (node && verb == WIRE__STEER__ACTION__DISMISS_NODE)
        sim->audit.faults++;
    Wire__Steer steer = WIRE__STEER__INIT;
    steer.job = user->job;
    steer.action = verb;
    if (node)
        steer.node = proto_borrow(node->name);
    send(user, MESSAGE(STEER, steer, &steer));
}
