#include "client/input/feeder.h"

#include "base/deque.h"
#include "client/input/block_buffer.h"
#include "client/input/packer.h"
#include "store/pins.h"
#include "wire/proto.h"

#include <stdlib.h>

/* Read-ahead is counted in weight: one for each task and each file, and more for their sizes. */
enum {
    FILE_WEIGHT_BYTES = 65536,
    WEIGHT_BYTES = 256,
    NEAR_WEIGHT = 1024,
    FAR_WEIGHT = 1 << 20, /* for an estimate; it waits in the ledger */
    UNSTORED_WEIGHT = 4096,
    STOP_WAIT_MS = 5,
};

struct milestone {
    uint64_t last_task;
    uint64_t weight;
};

struct feeder {
    struct thread thread;
    struct feeder_options options;
    struct deque milestones; /* the loop's own */
    struct deque laden;      /* the loop's own: tasks whose files the coordinator may yet ask for */
    struct packer packer;    /* the thread's own */
    /* Under the lock. */
    struct block_buffer block_buffer;
    struct deque tasks;
    struct words warnings;
    uint64_t read_weight, stored_weight, ended_weight;
    uint64_t unended_tasks;
    uint64_t skipped, skipped_failures, seq;
    enum feed_status status;
    struct error error;
    bool stopping;
    bool reported_end;
};

static uint64_t weight_of(const Wire__Task *task)
{
    uint64_t file_bytes = task->input_blob ? task->input_blob->size : 0;
    for (size_t i = 0; i < task->n_files; i++)
        file_bytes += task->files[i]->blob ? task->files[i]->blob->size : 0;
    return 1 + task->args.len / WEIGHT_BYTES + task->n_files + file_bytes / FILE_WEIGHT_BYTES;
}

/* share is 1 to go on, and 2 to begin again, so that reading comes in bursts. */
static bool may_read(const struct feeder *feeder, uint64_t share)
{
    if (feeder->read_weight - feeder->stored_weight >= UNSTORED_WEIGHT)
        return false;
    if (feeder->unended_tasks <= feeder->options.slots)
        return true;
    /* A stream's blocks wait in memory. */
    if (feeder->block_buffer.holds_bodies)
        return false;
    const uint64_t limit = feeder->options.reach == FEEDER_NEAR ? NEAR_WEIGHT : FAR_WEIGHT;
    return feeder->options.reach == FEEDER_TO_THE_END ||
           feeder->read_weight - feeder->ended_weight < limit / share;
}

static Wire__Task *read_task(struct feeder *feeder, struct source_task *item,
                             enum feed_status *status)
{
    struct source *source = feeder->options.source;
    *status = source_next(source, item, &feeder->error);
    if (*status != FEED_MORE)
        return NULL;
    Wire__Task task = WIRE__TASK__INIT;
    task.id = ++feeder->options.last_task;
    task.seq = item->seq;
    task.attempt = 1;
    task.replaces = item->replaces;
    task.args = (ProtobufCBinaryData){item->args.size, (uint8_t *)item->args.data};
    const struct block *block = source->blocks ? &item->block : NULL;
    Wire__Task *whole =
        block && feeder->options.beside_coordinator
            ? block_buffer_block(&feeder->block_buffer, &task, block, &feeder->error)
            : proto_copy(&task);
    if (whole && packer_pack(&feeder->packer, whole, block, &feeder->error))
        return whole;
    proto_free(whole);
    *status = FEED_FAILED;
    return NULL;
}

static void hand_over(struct feeder *feeder, Wire__Task *task, enum feed_status status)
{
    struct source *source = feeder->options.source;
    if (task) {
        deque_push_back(&feeder->tasks, task);
        feeder->read_weight += weight_of(task);
        feeder->unended_tasks++;
    }
    for (size_t i = 0; i < source->warnings.count; i++)
        words_add(&feeder->warnings, source->warnings.items[i]);
    words_free(&source->warnings);
    feeder->skipped = source->skipped;
    feeder->skipped_failures = source->skipped_failures;
    feeder->seq = source->seq;
    feeder->status = status;
    thread_tell_loop(&feeder->thread);
}

static void *work(void *context)
{
    struct feeder *feeder = context;
    struct source_task item = {0};
    pthread_mutex_lock(&feeder->thread.lock);
    while (feeder->status == FEED_MORE && !feeder->stopping) {
        if (!may_read(feeder, 1)) {
            pthread_cond_wait(&feeder->thread.wake, &feeder->thread.lock);
            continue;
        }
        pthread_mutex_unlock(&feeder->thread.lock);
        enum feed_status status;
        Wire__Task *task = read_task(feeder, &item, &status);
        pthread_mutex_lock(&feeder->thread.lock);
        hand_over(feeder, task, status);
    }
    pthread_mutex_unlock(&feeder->thread.lock);
    buffer_free(&item.args);
    return NULL;
}

static void on_news(uv_async_t *news)
{
    struct feeder *feeder = news->data;
    const struct feeder_options *options = &feeder->options;
    Wire__Offer offer = WIRE__OFFER__INIT;
    pthread_mutex_lock(&feeder->thread.lock);
    offer.tasks = alloc_zeroed(feeder->tasks.count, sizeof(Wire__Task *));
    while (feeder->tasks.count)
        offer.tasks[offer.n_tasks++] = deque_pop_front(&feeder->tasks);
    struct words warnings = feeder->warnings;
    feeder->warnings = (struct words){0};
    const enum feed_status status = feeder->reported_end ? FEED_MORE : feeder->status;
    feeder->reported_end = feeder->status != FEED_MORE;
    const uint64_t weight = feeder->read_weight, skipped = feeder->skipped;
    offer.seal = status == FEED_END;
    offer.total = feeder->seq;
    offer.earlier_failures = feeder->skipped_failures;
    pthread_mutex_unlock(&feeder->thread.lock);

    for (size_t i = 0; i < warnings.count; i++)
        options->warn(options->context, warnings.items[i]);
    words_free(&warnings);
    if (offer.n_tasks) {
        struct milestone *milestone = alloc_zeroed(1, sizeof *milestone);
        *milestone = (struct milestone){offer.tasks[offer.n_tasks - 1]->id, weight};
        deque_push_back(&feeder->milestones, milestone);
    }
    for (size_t i = 0; i < offer.n_tasks && !options->beside_coordinator; i++)
        if (offer.tasks[i]->n_files || offer.tasks[i]->input_blob)
            deque_push_back(&feeder->laden, proto_copy(offer.tasks[i]));
    if (offer.n_tasks || offer.seal)
        options->offer(options->context, &offer, skipped);
    if (status == FEED_FAILED)
        options->failed(options->context, feeder->error.text);
    for (size_t i = 0; i < offer.n_tasks; i++)
        proto_free(offer.tasks[i]);
    free(offer.tasks);
}

struct feeder *feeder_new(const struct feeder_options *options)
{
    struct feeder *feeder = alloc_zeroed(1, sizeof *feeder);
    feeder->options = *options;
    feeder->packer = (struct packer){.job_templates = options->source->job_templates,
                                     .store = options->store,
                                     .unpacks = options->unpacks};
    return feeder;
}

bool feeder_start(struct feeder *feeder, uv_loop_t *loop, struct error *error)
{
    feeder->block_buffer.lock = &feeder->thread.lock;
    return thread_start(&feeder->thread, loop, work, on_news, feeder, error);
}

static void unlock_and_wake(struct feeder *feeder)
{
    const bool wake = feeder->stopping || may_read(feeder, 2);
    pthread_mutex_unlock(&feeder->thread.lock);
    if (wake)
        pthread_cond_signal(&feeder->thread.wake);
}

void feeder_stored(struct feeder *feeder, uint64_t last_task)
{
    while (feeder->laden.count && ((Wire__Task *)deque_at(&feeder->laden, 0))->id <= last_task) {
        Wire__Task *task = deque_pop_front(&feeder->laden);
        pins_release_task(feeder->options.store, task);
        proto_free(task);
    }
    pthread_mutex_lock(&feeder->thread.lock);
    while (feeder->milestones.count) {
        const struct milestone *oldest = deque_at(&feeder->milestones, 0);
        if (oldest->last_task > last_task)
            break;
        feeder->stored_weight = oldest->weight;
        free(deque_pop_front(&feeder->milestones));
    }
    unlock_and_wake(feeder);
}

void feeder_ended(struct feeder *feeder, const Wire__Task *task)
{
    if (feeder->options.beside_coordinator)
        pins_release_task(feeder->options.store, task);
    pthread_mutex_lock(&feeder->thread.lock);
    feeder->ended_weight += weight_of(task);
    feeder->unended_tasks--;
    block_buffer_release(&feeder->block_buffer, task->id);
    unlock_and_wake(feeder);
}

void feeder_set_slots(struct feeder *feeder, uint32_t slots)
{
    pthread_mutex_lock(&feeder->thread.lock);
    feeder->options.slots = slots;
    unlock_and_wake(feeder);
}

bool feeder_stop(struct feeder *feeder)
{
    if (!feeder->thread.started)
        return true;
    pthread_mutex_lock(&feeder->thread.lock);
    feeder->stopping = true;
    const bool ended = feeder->status != FEED_MORE;
    unlock_and_wake(feeder);
    return thread_join(&feeder->thread, ended ? THREAD_WAIT_FOR_EVER : STOP_WAIT_MS);
}

void feeder_free(struct feeder *feeder)
{
    if (!feeder)
        return;
    block_buffer_free(&feeder->block_buffer);
    packer_free(&feeder->packer);
    deque_free(&feeder->laden, proto_free);
    deque_free(&feeder->tasks, proto_free);
    deque_free(&feeder->milestones, free);
    words_free(&feeder->warnings);
    free(feeder);
}
