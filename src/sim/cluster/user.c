#include "sim/cluster/user.h"

#include "base/hash.h"
#include "sim/cluster/offer.h"
#include "sim/cluster/sim_link.h"
#include "wire/amount.h"
#include "wire/proto.h"
#include "wire/validate.h"

#include <sys/param.h>

enum { REFUSED_PAUSE_MS = 5000 };

struct user *user_add(struct sim *sim, uint64_t sim_task_count, uint64_t runtime_ms)
{
    struct user *user = sim_alloc(sim, 1, sizeof *user);
    deque_push_back(&sim->users, user);
    *user = (struct user){.computer = {.sim = sim, .user = user},
                          .spec = WIRE__JOB__INIT,
                          .syntax = WIRE__SYNTAX__INIT,
                          .halt = WIRE__HALT__INIT,
                          .gpus = WIRE__AMOUNT__INIT,
                          .needs = {&user->gpus},
                          .stage = WIRE__STAGE__INIT,
                          .head = user,
                          .sim_tasks = sim_alloc(sim, sim_task_count, sizeof(struct sim_task)),
                          .sim_task_count = sim_task_count,
                          .offer_size = sim_task_count};
    snprintf(user->computer.name, sizeof user->computer.name, "u%zu", sim->users.count);
    user->gpus.name = AMOUNT_GPUS;
    user->spec.token = sim->users.count;
    user->spec.syntax = &user->syntax;
    user->spec.halt = &user->halt;
    user->spec.needs = user->needs;
    user->spec.tries = 1;
    for (uint64_t i = 0; i < sim_task_count; i++)
        user->sim_tasks[i] = (struct sim_task){.id = i + 1, .runtime_ms = runtime_ms};
    return user;
}

void user_chain(struct user *earlier, struct user *later, Wire__Stage__Feed feed)
{
    earlier->next = later;
    later->previous = earlier;
    later->head = earlier->head;
    later->stage.index = earlier->stage.index + 1;
    later->stage.feed = feed;
    if (feed == WIRE__STAGE__FEED__EACH) {
        later->stage.parent = earlier->stage.index;
        later->done_offering = true;
        earlier->neighbours[0] = later->stage.index;
        earlier->stage.child_stages = &earlier->neighbours[0];
        earlier->stage.n_child_stages = 1;
    } else {
        later->neighbours[1] = earlier->stage.index;
        later->stage.after = &later->neighbours[1];
        later->stage.n_after = 1;
    }
    for (struct user *stage = later->head; stage; stage = stage->next) {
        stage->spec.stage = &stage->stage;
        stage->stage.name = stage->computer.name;
        stage->stage.count = later->stage.index + 1;
        stage->stage.path = stage->stage.count - stage->stage.index;
    }
}

uint64_t user_input_of(const Wire__Task *task)
{
    const ProtobufCBinaryData input = task->input_blob ? task->input_blob->hash : task->input_data;
    return hash_add(hash_add(HASH_START, task->args.data, task->args.len), input.data, input.len);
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
        message->start = user->seen_start;
        message->writes = user->seen_writes;
        sim_link_send(&user->computer, COORDINATOR_NODE, message);
        return;
    }
    message->from = message->to = COORDINATOR_NODE;
    computer_step(user->computer.sim->hub, &(struct event){EVENT_MESSAGE, .message = message});
}

void user_submit(void *subject)
{
    struct user *user = subject;
    for (struct user *stage = user; stage; stage = stage->next)
        stage->spec.n_needs = stage->gpus.amount > 0;
    if (user->computer.sim->one_run)
        user_linked(user);
    else
        sim_link_dial(&user->computer);
}

static struct user *find_unoffered(struct user *head)
{
    struct user *stage = head;
    while (stage && stage->done_offering)
        stage = stage->next;
    return stage;
}

/* What was lost in a crash comes again with other arguments, as after --resume with a new list. */
static void offer_more(struct user *head)
{
    const struct user *stage = find_unoffered(head);
    if (!stage)
        return;
    Wire__Offer *offer =
        offer_new(stage->job, stage->last_stored, stage->offer_size, stage->sim_task_count);
    const uint8_t edition = (uint8_t)head->computer.sim->hub->life;
    for (size_t i = 0; edition && i < offer->n_tasks; i++)
        offer->tasks[i]->args = (ProtobufCBinaryData){1, (uint8_t *)alloc_bytes(&edition, 1)};
    send(head, MESSAGE(OFFER, offer, offer));
    proto_free(offer);
}

static void submit(struct user *head)
{
    Wire__Job *later[VALIDATE_MAX_STAGES];
    Wire__Submit submit = WIRE__SUBMIT__INIT;
    submit.spec = &head->spec;
    submit.job = head->computer.sim->one_run;
    submit.later_stages = later;
    for (struct user *stage = head->next; stage; stage = stage->next)
        later[submit.n_later_stages++] = &stage->spec;
    send(head, MESSAGE(SUBMIT, submit, &submit));
}

void user_linked(struct user *user)
{
    Wire__Steer rejoin = WIRE__STEER__INIT;
    rejoin.job = user->job;
    rejoin.action = WIRE__STEER__ACTION__REJOIN;
    user->rejoining = user->job && find_unoffered(user);
    if (!user->job)
        submit(user);
    else if (user->rejoining)
        send(user, MESSAGE(STEER, steer, &rejoin));
}

static void hang_up(void *subject)
{
    struct computer *computer = subject;
    if (computer->ends.count)
        sim_link_close(deque_at(&computer->ends, 0));
}

/* Its command has failed. One whose job is gone gives up, and any other runs it again. */
static void take_goodbye(struct user *user)
{
    transcript_tell(user->computer.sim, user->computer.name, "hears that the hub was restored");
    for (struct user *stage = user; stage && user->orphaned; stage = stage->next)
        stage->done_offering = true;
    if (!user->orphaned) {
        user->seen_start = user->seen_writes = 0;
        hang_up(&user->computer);
    }
}

static void take_stored(struct user *user, const Wire__Stored *stored)
{
    struct sim *sim = user->computer.sim;
    if (stored->refusal[0]) {
        audit_demand(sim, sim->sim_ledger_writer.was_ever_full, "promise 1: %s is refused: %s",
                     user->computer.name, stored->refusal);
        sim_after(sim, REFUSED_PAUSE_MS, hang_up, &user->computer);
        return;
    }
    const uint64_t first = user->job ? user->job : stored->job;
    for (struct user *stage = user; stage; stage = stage->next) {
        stage->job = first + stage->stage.index;
        if (stage->job != stored->job)
            continue;
        stage->last_stored = MAX(stage->last_stored, stored->last_task);
        stage->sealed = stored->sealed;
        stage->done_offering = stored->sealed || stored->ended;
    }
    offer_more(user);
}

void user_receive(struct user *user, const Wire__Message *message)
{
    if (message->body_case == WIRE__MESSAGE__BODY_GOODBYE) {
        take_goodbye(user);
        return;
    }
    user->seen_start = message->start;
    user->seen_writes = message->writes;
    if (message->body_case == WIRE__MESSAGE__BODY_PIECE) {
        send(user, MESSAGE(DELIVERED, delivered, message->piece));
    } else if (message->body_case == WIRE__MESSAGE__BODY_STORED) {
        take_stored(user, message->stored);
    } else if (message->body_case == WIRE__MESSAGE__BODY_STEERED && user->rejoining) {
        user->rejoining = false;
        offer_more(user);
    }
}

void user_steer(struct user *user, Wire__Steer__Action verb, const struct computer *node)
{
    struct sim *sim = user->computer.sim;
    user = user->head;
    if (!user->job)
        return;
    transcript_tell(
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
