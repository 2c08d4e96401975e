#include "sim/cluster/user.h"

#include "base/hash.h"
#include "sim/cluster/offer.h"
#include "sim/cluster/sim_link.h"
#include "sim/cluster/user_tasks.h"
#include "wire/amount.h"
#include "wire/proto.h"
#include "wire/range.h"
#include "wire/stage_id.h"
#include "wire/validate.h"

#include <assert.h>
#include <inttypes.h>
#include <string.h>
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
                          .cpus = WIRE__AMOUNT__INIT,
                          .memory = WIRE__AMOUNT__INIT,
                          .stage = WIRE__STAGE__INIT,
                          .head = user,
                          .sim_tasks = sim_alloc(sim, sim_task_count, sizeof(struct sim_task)),
                          .sim_task_count = sim_task_count,
                          .offer_size = sim_task_count,
                          .offers_ahead = 1};
    snprintf(user->computer.name, sizeof user->computer.name, "u%zu", sim->users.count);
    user->gpus.name = AMOUNT_GPUS;
    user->cpus.name = AMOUNT_CPUS;
    user->memory.name = AMOUNT_MEMORY;
    user->spec.token = sim->users.count;
    user->spec.syntax = &user->syntax;
    user->spec.halt = &user->halt;
    user->spec.needs = user->needs;
    user->spec.tries = 1;
    for (uint64_t i = 0; i < sim_task_count; i++)
        user->sim_tasks[i] = (struct sim_task){.id = i + 1, .runtime_ms = runtime_ms};
    return user;
}

void user_set_owner(struct user *user, uint32_t owner, bool is_admin)
{
    static char *const names[AUDIT_OWNERS] = {"ann", "bob", "cy"};
    user->owner = owner;
    user->spec.owner = names[owner];
    user->spec.confined = !is_admin;
}

void user_chain(struct user *earlier, struct user *later, Wire__Stage__Feed feed)
{
    earlier->next = later;
    later->previous = earlier;
    later->head = earlier->head;
    later->stage.index = earlier->stage.index + 1;
    later->stage.feed = feed;
    later->done_offering = feed != WIRE__STAGE__FEED__ITEMS;
    if (feed == WIRE__STAGE__FEED__EACH) {
        later->stage.parent = earlier->stage.index;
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

static void answer_cut(void *subject)
{
    const struct user *stage = subject;
    Wire__Offer *offer =
        offer_new(stage->cut_job, stage->cut_after, stage->offer_size, stage->sim_task_count);
    computer_step(stage->computer.sim->hub, &(struct event){EVENT_CUT, .offer = offer});
    proto_free(offer);
}

void user_cut_tasks(struct sim *sim, const struct cut_request *request)
{
    struct user *stage = user_of_spec(sim, request->spec);
    audit_demand(
        sim, stage->previous->record.ever_complete && request->after_task == stage->record.tasks,
        "stages: job %" PRIu64 " is cut too soon, or from the wrong place", request->job);
    stage->cut_job = request->job;
    stage->cut_after = request->after_task;
    computer_after(sim->hub, sim_latency_ms(sim), answer_cut, stage);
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

/* A job in stages is steered by the number of its first. A run has no link, and job number 1. */
static void send(void *context, const Wire__Message *original)
{
    struct user *user = context;
    struct sim *sim = user->computer.sim;
    Wire__Message *message = proto_copy(original);
    if (message->body_case == WIRE__MESSAGE__BODY_STEER)
        message->steer->job = user->job;
    if (message->body_case == WIRE__MESSAGE__BODY_SUBMIT)
        message->submit->job = sim->one_run;
    if (sim->one_run) {
        message->from = message->to = COORDINATOR_NODE;
        computer_step(sim->hub, &(struct event){EVENT_MESSAGE, .message = message});
    } else {
        message->start = user->seen_start;
        message->writes = user->seen_writes;
        sim_link_send(&user->computer, COORDINATOR_NODE, message);
    }
    proto_free(message);
}

static struct user *find_unoffered(struct user *head)
{
    struct user *stage = head;
    while (stage && stage->done_offering)
        stage = stage->next;
    return stage;
}

/* Starts a sender for the first list that the hub lacks, from what the hub has acknowledged. */
static void start_sender(struct user *head)
{
    struct user *stage = head->offered_stage = find_unoffered(head);
    job_sender_free(&head->job_sender);
    head->job_sender =
        (struct job_sender){head, send, .job = (stage ? stage : head)->job, .sealed = !stage};
    head->last_offered = stage ? stage->last_stored : 0;
    head->offered_seal = !stage && !head->spec.open;
    head->job_sender.sealed |= head->spec.open; /* so that it has no list to rejoin */
}

static void add_by_key(struct user *user, uint64_t id)
{
    Wire__Offer *offer = user_tasks_offer(user, id - 1, 1);
    offer->job = user->job;
    offer->seal = false;
    offer->total = 0;
    offer->tasks[0]->id = offer->tasks[0]->seq = 1; /* the hub gives the true ones */
    user->unanswered[user->unanswered_count++] = id;
    send(user, MESSAGE(OFFER, offer, offer));
    proto_free(offer);
}

/* An open job gets one task at a time, and now and then one that has been sent before. */
static void add_more(struct user *user)
{
    struct rng *rng = &user->computer.sim->rng;
    if (!user->job || user->unanswered_count || user->offered_seal || user->orphaned)
        return;
    if (user->last_stored == user->sim_task_count || user->done_offering) {
        Wire__Steer steer = WIRE__STEER__INIT;
        steer.action = WIRE__STEER__ACTION__CLOSE;
        user->offered_seal = user->done_offering = true;
        send(user, MESSAGE(STEER, steer, &steer));
        return;
    }
    add_by_key(user, user->last_stored + 1);
    if (rng_one_in(rng, 4))
        add_by_key(user, user->last_stored + 1 - rng_scale(rng, user->last_stored));
}

static void drop_unanswered(struct user *user)
{
    user->unanswered[0] = user->unanswered[1];
    user->unanswered_count--;
}

static void take_id(struct user *user, const Wire__Stored *stored)
{
    audit_demand(user->computer.sim, stored->ended || stored->last_task == user->unanswered[0],
                 "identity: the key of task %" PRIu64 ".%" PRIu64 " gets the id %" PRIu64,
                 user->job, user->unanswered[0], stored->last_task);
    drop_unanswered(user);
}

static void offer_more(struct user *head)
{
    if (head->spec.open) {
        add_more(head);
        return;
    }
    while (!head->offered_seal && !head->job_sender.ended &&
           head->job_sender.offers.count < head->offers_ahead) {
        const struct user *stage = head->offered_stage;
        assert(stage);
        /* So that a list that is sent again may have a range of which the hub has a part. */
        const uint64_t size = stage->range_size
                                  ? rng_between(&head->computer.sim->rng, 1, 2 * stage->offer_size)
                                  : stage->offer_size;
        Wire__Offer *offer = user_tasks_offer(stage, head->last_offered, size);
        offer->seal = offer->seal && !(head->seals_apart && offer->n_tasks);
        if (offer->n_tasks)
            head->last_offered = range_last_id(offer->tasks[offer->n_tasks - 1]);
        head->offered_seal = offer->seal;
        job_sender_post(&head->job_sender, MESSAGE(OFFER, offer, offer));
        proto_free(offer);
    }
}

static void submit(struct user *head)
{
    Wire__Job *later[VALIDATE_MAX_STAGES];
    Wire__Submit submit = WIRE__SUBMIT__INIT;
    submit.spec = &head->spec;
    submit.later_stages = later;
    for (struct user *stage = head->next; stage; stage = stage->next)
        later[submit.n_later_stages++] = &stage->spec;
    job_sender_post(&head->job_sender, MESSAGE(SUBMIT, submit, &submit));
}

/* What the hub lost in a crash comes with other arguments, as after --resume with a new list. */
static void run_command(struct user *user)
{
    user->failed = false;
    user->edition = (uint8_t)user->computer.sim->hub->life;
    start_sender(user);
    if (user->job)
        job_sender_relink(&user->job_sender);
    else
        submit(user);
    offer_more(user);
}

void user_submit(void *subject)
{
    struct user *user = subject;
    assert(user);
    for (struct user *stage = user; stage; stage = stage->next) {
        Wire__Amount *const amounts[] = {&stage->gpus, &stage->cpus, &stage->memory};
        stage->spec.n_needs = 0;
        for (size_t i = 0; i < COUNT_OF(amounts); i++)
            if (amounts[i]->amount)
                stage->needs[stage->spec.n_needs++] = amounts[i];
    }
    if (user->computer.sim->one_run)
        run_command(user);
    else
        sim_link_dial(&user->computer);
}

void user_linked(struct user *user)
{
    struct sim *sim = user->computer.sim;
    const bool hub_restarted = user->edition != (uint8_t)sim->hub->life;
    user->unanswered_count = 0;
    if (!user->job_sender.send || user->failed || (hub_restarted && rng_one_in(&sim->rng, 2))) {
        run_command(user);
        return;
    }
    job_sender_relink(&user->job_sender);
    if (user->spec.open) {
        user->offered_seal = false;
        add_more(user);
    }
}

void user_release(struct user *user)
{
    job_sender_free(&user->job_sender);
    proto_free(user->basefile);
    computer_release(&user->computer);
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
    user->failed = true;
    if (!user->orphaned) {
        user->seen_start = user->seen_writes = 0;
        hang_up(&user->computer);
    }
}

/* Notes what the hub has promised, for the audit and for the next command. */
static void note_stored(struct user *user, const Wire__Stored *stored)
{
    const uint64_t first = user->job ? user->job : stored->job;
    /* A stage whose list is sent again after a restore may simply be complete. */
    const struct user *answered = map_get(&user->computer.sim->audit.users, stored->job);
    const bool gives_up = stored->ended && !(answered && answered->record.exhausted);
    for (struct user *stage = user; stage; stage = stage->next) {
        stage->job = stage_id_of(first, stage->stage.index);
        stage->done_offering |= gives_up; /* on its other lists too */
        if (stage->job != stored->job)
            continue;
        stage->last_stored = MAX(stage->last_stored, stored->last_task);
        stage->sealed = stored->sealed;
        stage->done_offering =
            stored->sealed || stored->ended || (stage->spec.open && stage->done_offering);
    }
}

static bool is_for_sender(const struct job_sender *job_sender, const Wire__Message *message)
{
    return message->body_case != WIRE__MESSAGE__BODY_STORED || message->stored->refusal[0] ||
           !job_sender->job || message->stored->job == job_sender->job;
}

void user_receive(struct user *user, const Wire__Message *message)
{
    struct sim *sim = user->computer.sim;
    if (message->body_case == WIRE__MESSAGE__BODY_GOODBYE) {
        take_goodbye(user);
        return;
    }
    user->seen_start = message->start;
    user->seen_writes = message->writes;
    if (message->body_case == WIRE__MESSAGE__BODY_PIECE && !message->piece->stored)
        send(user, MESSAGE(DELIVERED, delivered, message->piece));
    if (user->failed || !is_for_sender(&user->job_sender, message))
        return;
    if (message->body_case == WIRE__MESSAGE__BODY_STORED && !message->stored->refusal[0]) {
        if (user->unanswered_count)
            take_id(user, message->stored);
        note_stored(user, message->stored);
    }
    /* An open job that is stopping takes no more, and its user gives up and closes it. */
    if (message->body_case == WIRE__MESSAGE__BODY_STORED && user->unanswered_count &&
        (strcmp(message->stored->refusal, "the job is stopping") == 0 ||
         strcmp(message->stored->refusal, "the job has been closed") == 0)) {
        audit_demand(sim, user->record.ever_stopped, "promise 1: job %" PRIu64 " refuses a task",
                     user->job);
        user->done_offering = true;
        drop_unanswered(user);
        add_more(user);
        return;
    }
    struct error error;
    if (!job_sender_receive(&user->job_sender, message, &error)) {
        audit_demand(sim, sim->sim_ledger_writer.was_ever_full, "promise 1: %s hears that %s",
                     user->computer.name, error.text);
        user->failed = true;
        sim_after(sim, REFUSED_PAUSE_MS, hang_up, &user->computer);
        return;
    }
    if (user->offered_stage && user->offered_stage->done_offering && find_unoffered(user))
        start_sender(user);
    offer_more(user);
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
    sim->audit.steers++;
    if (node && verb == WIRE__STEER__ACTION__DISMISS_NODE)
        sim->audit.faults++;
    Wire__Steer steer = WIRE__STEER__INIT;
    steer.job = user->job;
    steer.action = verb;
    if (node)
        steer.node = proto_borrow(node->name);
    /* The submitting command stops its own job, and repeats that until it is answered. */
    if (!user->failed &&
        (verb == WIRE__STEER__ACTION__CANCEL || verb == WIRE__STEER__ACTION__STOP_SOON))
        job_sender_post(&user->job_sender, MESSAGE(STEER, steer, &steer));
    else
        send(user, MESSAGE(STEER, steer, &steer));
}

void user_order(struct user *head, Wire__Steer *steer)
{
    head->computer.sim->audit.steers++;
    send(head, MESSAGE(STEER, steer, steer));
}
