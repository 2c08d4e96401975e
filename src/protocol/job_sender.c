#include "protocol/job_sender.h"

#include "wire/proto.h"
#include "wire/range.h"
#include "wire/validate.h"

#include <stdlib.h>

enum {
    ARENA_TASKS = 32,        /* fewer would leave most of an arena unused */
    OFFER_BYTES = 1 << 20,   /* an offer ends with the task that passes this */
    WINDOW_BYTES = 16 << 20, /* sent and not yet stored */
};

/* Its size is kept, since measuring an offer takes as long as packing it. */
struct kept_offer {
    Wire__Offer *offer;
    size_t bytes;
    struct arena arena; /* has the tasks, if they are many */
};

static void kept_offer_free(void *pointer)
{
    struct kept_offer *kept = pointer;
    if (kept->arena.bottom)
        kept->offer->n_tasks = 0;
    proto_free(kept->offer);
    arena_free(&kept->arena);
    free(kept);
}

static void send_steer(struct job_sender *job_sender, Wire__Steer__Action action)
{
    Wire__Steer steer = WIRE__STEER__INIT;
    steer.job = job_sender->job;
    steer.action = action;
    steer.cursor = job_sender->printed;
    steer.signal = job_sender->signal;
    job_sender->unanswered_steers++;
    job_sender->send(job_sender->context, MESSAGE(STEER, steer, &steer));
}

static void send_offers(struct job_sender *job_sender)
{
    if (!job_sender->job || job_sender->rejoining)
        return;
    while (job_sender->sent_count < job_sender->offers.count &&
           job_sender->sent_bytes < WINDOW_BYTES) {
        const struct kept_offer *kept = deque_at(&job_sender->offers, job_sender->sent_count++);
        kept->offer->job = job_sender->job;
        job_sender->sent_bytes += kept->bytes;
        job_sender->send(job_sender->context, MESSAGE(OFFER, offer, kept->offer));
    }
    /* It would overtake an offer that waits for its files. */
    if (job_sender->draining && !job_sender->drain_sent && !job_sender->offers.count) {
        job_sender->drain_sent = true;
        send_steer(job_sender, WIRE__STEER__ACTION__DRAIN);
    }
}

static void send_stop(struct job_sender *job_sender)
{
    if (job_sender->job && job_sender->steering)
        send_steer(job_sender, job_sender->action);
}

/* A task that no frame can carry fails alone, and keeps no arguments. */
static Wire__Task *shippable_copy(struct arena *arena, const Wire__Task *task, size_t *bytes)
{
    const size_t size = wire__task__get_packed_size(task);
    if (size <= VALIDATE_MAX_TASK_BYTES) {
        *bytes += size;
        return proto_copy_into(arena, task);
    }
    Wire__Task cut = WIRE__TASK__INIT;
    cut.id = task->id;
    cut.seq = task->seq;
    cut.attempt = task->attempt;
    cut.trouble =
        alloc_format("its arguments and list of files pass %d bytes", VALIDATE_MAX_TASK_BYTES);
    *bytes += wire__task__get_packed_size(&cut);
    Wire__Task *copy = proto_copy_into(arena, &cut);
    free(cut.trouble);
    return copy;
}

static void keep_offer(struct job_sender *job_sender, const Wire__Offer *offer)
{
    size_t next = 0;
    do {
        Wire__Offer *part = proto_new(&wire__offer__descriptor);
        part->tasks = alloc_zeroed(offer->n_tasks - next, sizeof(Wire__Task *));
        struct kept_offer *kept = alloc_zeroed(1, sizeof *kept);
        kept->offer = part;
        struct arena *arena = offer->n_tasks - next >= ARENA_TASKS ? &kept->arena : NULL;
        while (next < offer->n_tasks && kept->bytes < OFFER_BYTES)
            part->tasks[part->n_tasks++] =
                shippable_copy(arena, offer->tasks[next++], &kept->bytes);
        part->seal = offer->seal && next == offer->n_tasks;
        if (part->n_tasks)
            job_sender->last_offered = range_last_id(part->tasks[part->n_tasks - 1]);
        part->last_task = part->seal ? job_sender->last_offered : 0;
        part->total = offer->total;
        part->earlier_failures = offer->earlier_failures;
        deque_push_back(&job_sender->offers, kept);
    } while (next < offer->n_tasks);
    send_offers(job_sender);
}

static void keep_steer(struct job_sender *job_sender, const Wire__Steer *steer)
{
    if (steer->action == WIRE__STEER__ACTION__DRAIN) {
        job_sender->draining = true;
        send_offers(job_sender);
        return;
    }
    if (job_sender->steering && job_sender->action == WIRE__STEER__ACTION__CANCEL)
        return;
    job_sender->signal = steer->signal;
    if (steer->action != WIRE__STEER__ACTION__SIGNAL) {
        job_sender->steering = true;
        job_sender->action = steer->action;
        send_stop(job_sender);
    } else if (job_sender->job) { /* never sent again, since the tasks could get it twice */
        send_steer(job_sender, steer->action);
    }
}

void job_sender_post(struct job_sender *job_sender, const Wire__Message *message)
{
    if (message->body_case == WIRE__MESSAGE__BODY_SUBMIT) {
        job_sender->submit = proto_copy(message->submit);
        job_sender->submit->job = 0;
        if (!job_sender->job)
            job_sender_relink(job_sender);
    } else if (message->body_case == WIRE__MESSAGE__BODY_OFFER && !job_sender->ended) {
        keep_offer(job_sender, message->offer);
    } else if (message->body_case == WIRE__MESSAGE__BODY_STEER) {
        keep_steer(job_sender, message->steer);
    }
}

static bool covers(const Wire__Stored *stored, const struct kept_offer *kept)
{
    const Wire__Offer *offer = kept->offer;
    if (stored->ended || stored->sealed)
        return true;
    return !offer->seal && (!offer->n_tasks ||
                            range_last_id(offer->tasks[offer->n_tasks - 1]) <= stored->last_task);
}

static void take_stored(struct job_sender *job_sender, const Wire__Stored *stored)
{
    if (!job_sender->job) {
        job_sender->job = stored->job;
        send_stop(job_sender);
    }
    job_sender->sealed = job_sender->sealed || stored->sealed;
    job_sender->ended = job_sender->ended || stored->ended;
    while (job_sender->offers.count && covers(stored, deque_at(&job_sender->offers, 0))) {
        struct kept_offer *kept = deque_pop_front(&job_sender->offers);
        if (job_sender->sent_count) {
            job_sender->sent_count--;
            job_sender->sent_bytes -= kept->bytes;
        }
        kept_offer_free(kept);
    }
    send_offers(job_sender);
}

bool job_sender_receive(struct job_sender *job_sender, const Wire__Message *message,
                        struct error *error)
{
    if (message->body_case == WIRE__MESSAGE__BODY_STORED) {
        /* An offer that was under way at the job's end may meet a retry of it, and not fit. */
        if (!message->stored->refusal[0])
            take_stored(job_sender, message->stored);
        else if (!job_sender->ended)
            return fail(error, "the pool has refused the job: %s", message->stored->refusal);
    } else if (message->body_case == WIRE__MESSAGE__BODY_STEERED && job_sender->unanswered_steers) {
        job_sender->steering = --job_sender->unanswered_steers > 0 && job_sender->steering;
        job_sender->rejoining = false;
        send_offers(job_sender);
    }
    return true;
}

void job_sender_report_printed(struct job_sender *job_sender, uint64_t cursor)
{
    if (cursor <= job_sender->printed)
        return;
    job_sender->printed = cursor;
    send_steer(job_sender, WIRE__STEER__ACTION__PRINTED);
}

void job_sender_relink(struct job_sender *job_sender)
{
    job_sender->sent_count = job_sender->sent_bytes = job_sender->unanswered_steers = 0;
    job_sender->drain_sent = false;
    /* Not once it has a number: the token of a job that has ended would make a new one. */
    if (!job_sender->job && job_sender->submit)
        job_sender->send(job_sender->context, MESSAGE(SUBMIT, submit, job_sender->submit));
    job_sender->rejoining = job_sender->job && !job_sender->sealed && !job_sender->ended;
    if (job_sender->rejoining)
        send_steer(job_sender, WIRE__STEER__ACTION__REJOIN);
    if (job_sender->printed)
        send_steer(job_sender, WIRE__STEER__ACTION__PRINTED);
    send_stop(job_sender);
    send_offers(job_sender);
}

void job_sender_free(struct job_sender *job_sender)
{
    proto_free(job_sender->submit);
    deque_free(&job_sender->offers, kept_offer_free);
}
