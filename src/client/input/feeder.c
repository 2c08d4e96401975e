#include "client/input/feeder.h"

#include "base/deque.h"
#include "client/input/block_buffer.h"
#include "client/input/flow_packer.h"
#include "client/input/packer.h"
#include "store/pins.h"
#include "wire/flow.h"
#include "wire/proto.h"
#include "wire/range.h"
#include "wire/result.h"

#include <stdlib.h>

/* Read-ahead is counted in weight: so much for each task and each file, and more for their sizes.
 * A task that may go in a range weighs far less. */
enum {
    TASK_WEIGHT = 256,
    FILE_BYTES_PER_WEIGHT = 256,
    RANGED_BYTES_PER_WEIGHT = 8,
    NEAR_WEIGHT = 1024 * TASK_WEIGHT,
    GRAPH_WEIGHT = 16384 * TASK_WEIGHT,   /* since most of those tasks may be blocked */
    FAR_WEIGHT = (1 << 20) * TASK_WEIGHT, /* for an estimate; it waits in the ledger */
    UNSTORED_WEIGHT = 4096 * TASK_WEIGHT,
    FEW_TASKS = RANGE_MAX_TASKS, /* while more than this are out, a range waits a moment to fill */
    FILL_MS = 2,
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
    bool makes_ranges;
    bool is_bare;         /* no task needs the packer, for the job's files or for a block */
    struct arena offered; /* the loop's own: it trades places with the other arena */
    uv_timer_t fill_timer;
    /* Under the lock. */
    struct block_buffer block_buffer;
    struct deque tasks;
    struct arena arena; /* has those, if they are bare */
    Wire__Task range;   /* that follows those; its arguments are in range_args */
    uint32_t range_count;
    struct buffer range_args;
    struct words warnings;
    uint64_t read_weight, stored_weight, ended_weight;
    uint64_t unended_tasks;
    uint64_t skipped, skipped_failures, seq;
    enum feed_status status;
    struct error error;
    bool held;
    bool stopping;
    bool reported_end;
};

/* A task weighs the same alone and in a range, since it may end either way. */
static uint64_t weight_of(const struct feeder *feeder, const Wire__Task *task)
{
    if (feeder->makes_ranges && !task->spec) {
        uint64_t weight = 0;
        struct range_reader range;
        for (range_open(&range, task, NULL); range_next(&range);)
            weight += 1 + range.task.args.len / RANGED_BYTES_PER_WEIGHT;
        return weight;
    }
    uint64_t file_bytes = task->input_blob ? task->input_blob->size : 0;
    for (size_t i = 0; i < task->n_files; i++)
        file_bytes += task->files[i]->blob ? task->files[i]->blob->size : 0;
    uint64_t edge_bytes = task->spec ? task->spec->n_after * sizeof(uint64_t) : 0;
    for (size_t i = 0; i < flow_count_inputs(task); i++) {
        const Wire__Input *input = task->spec->flow->inputs[i];
        const Wire__Output *own = input->task ? NULL : input->value;
        edge_bytes += sizeof(uint64_t) + (own ? own->data.len : 0);
        file_bytes += own && own->blob ? own->size : 0;
    }
    return TASK_WEIGHT * (1 + task->n_files) + task->args.len + edge_bytes +
           file_bytes / FILE_BYTES_PER_WEIGHT;
}

/* share is 1 to go on, and 2 to begin again, so that reading comes in bursts. */
static bool may_read(const struct feeder *feeder, uint64_t share)
{
    if (feeder->held || feeder->read_weight - feeder->stored_weight >= UNSTORED_WEIGHT)
        return false;
    if (feeder->options.source->brake)
        return feeder->unended_tasks < feeder->options.slots;
    if (feeder->unended_tasks <= feeder->options.slots)
        return true;
    /* A stream's blocks wait in memory. */
    if (feeder->block_buffer.holds_bodies)
        return false;
    const uint64_t near =
        feeder->options.source->job_templates->spec->graph ? GRAPH_WEIGHT : NEAR_WEIGHT;
    const uint64_t limit = feeder->options.reach == FEEDER_NEAR ? near : FAR_WEIGHT;
    return feeder->options.reach == FEEDER_TO_THE_END ||
           feeder->read_weight - feeder->ended_weight < limit / share;
}

static Wire__Task task_of(struct feeder *feeder, const struct source_task *item)
{
    Wire__Task task = WIRE__TASK__INIT;
    task.id = ++feeder->options.last_task;
    task.seq = item->seq;
    task.attempt = 1;
    task.replaces = item->replaces;
    task.spec = item->spec;
    task.files = item->files;
    task.n_files = item->file_count;
    if (item->trouble)
        task.trouble = proto_borrow(item->trouble);
    if (item->is_left_out) {
        task.trouble = "it is left out";
        task.trouble_code = RESULT_LEFT_OUT;
    }
    task.args = (ProtobufCBinaryData){item->args.size, (uint8_t *)item->args.data};
    return task;
}

/* A task whose Flow the coordinator would refuse fails alone. */
static Wire__Task *pack_flow(struct feeder *feeder, const struct source_task *item)
{
    const struct feeder_options *options = &feeder->options;
    const Wire__Job *spec = options->source->job_templates->spec;
    Wire__Task given = task_of(feeder, item);
    Wire__Task *task = proto_copy(&given);
    struct error error;
    const bool is_packed = options->store && !item->trouble;
    const char *fault = item->trouble;
    if (is_packed && !flow_packer_pack(options->store, spec->directory, task, &error))
        fault = error.text;
    fault = fault ? fault : flow_find_fault(spec, task, !options->beside_coordinator);
    if (!fault)
        return task;
    if (is_packed)
        pins_release_task(options->store, task);
    proto_free(task);
    Wire__TaskSpec plain = *given.spec;
    plain.flow = NULL;
    given.spec = &plain;
    given.n_files = 0;
    given.trouble = proto_borrow(fault);
    return proto_copy(&given);
}

/* NULL after a failure. */
static Wire__Task *pack_task(struct feeder *feeder, const struct source_task *item)
{
    const Wire__Task task = task_of(feeder, item);
    if (item->is_left_out)
        return proto_copy(&task);
    const struct block *block = source_has_blocks(feeder->options.source) ? &item->block : NULL;
    Wire__Task *whole =
        block && feeder->options.beside_coordinator
            ? block_buffer_block(&feeder->block_buffer, &task, block, &feeder->error)
            : proto_copy(&task);
    if (whole && (item->trouble || packer_pack(&feeder->packer, whole, block, &feeder->error)))
        return whole;
    proto_free(whole);
    return NULL;
}

static void finish_range(struct feeder *feeder)
{
    if (!feeder->range_count)
        return;
    range_set_args(
        &feeder->range,
        (ProtobufCBinaryData){feeder->range_args.size, (uint8_t *)feeder->range_args.data},
        feeder->range_count);
    deque_push_back(&feeder->tasks, proto_copy_into(&feeder->arena, &feeder->range));
    feeder->range_count = 0;
    buffer_clear(&feeder->range_args);
}

/* Returns whether the loop must hear of it, which is so for the first task of a range and the last.
 */
static bool add_to_range(struct feeder *feeder, const struct source_task *item)
{
    if (item->seq != feeder->range.seq + feeder->range_count)
        finish_range(feeder);
    if (feeder->range_count++)
        feeder->options.last_task++;
    else
        feeder->range = task_of(feeder, item);
    range_add_args(&feeder->range_args, item->args.data, item->args.size);
    feeder->read_weight += 1 + item->args.size / RANGED_BYTES_PER_WEIGHT;
    feeder->unended_tasks++;
    if (feeder->range_count == RANGE_MAX_TASKS || feeder->range_args.size >= RANGE_FULL_BYTES)
        finish_range(feeder);
    return feeder->range_count <= 1;
}

static bool goes_in_range(const struct feeder *feeder, const struct source_task *item)
{
    return feeder->makes_ranges && !item->replaces && !item->spec && !item->is_left_out &&
           item->args.size < RANGE_FULL_BYTES;
}

/* task is NULL unless the packer has made it. */
static void hand_over(struct feeder *feeder, const struct source_task *item, Wire__Task *task,
                      enum feed_status status)
{
    struct source *source = feeder->options.source;
    bool is_news = true;
    if (status == FEED_MORE && goes_in_range(feeder, item)) {
        is_news = add_to_range(feeder, item) || source->warnings.count;
    } else {
        finish_range(feeder);
        if (status == FEED_MORE && feeder->is_bare) {
            Wire__Task *packed = task;
            const Wire__Task bare = packed ? *packed : task_of(feeder, item);
            task = proto_copy_into(&feeder->arena, &bare);
            proto_free(packed);
        }
    }
    if (task) {
        deque_push_back(&feeder->tasks, task);
        feeder->read_weight += weight_of(feeder, task);
        feeder->unended_tasks++;
    }
    for (size_t i = 0; i < source->warnings.count; i++)
        words_add(&feeder->warnings, source->warnings.items[i]);
    words_free(&source->warnings);
    feeder->skipped = source->skipped;
    feeder->skipped_failures = source->skipped_failures;
    feeder->seq = source->seq;
    feeder->status = status;
    if (is_news)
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
        enum feed_status status = source_next(feeder->options.source, &item, &feeder->error);
        Wire__Task *task = NULL;
        if (status == FEED_MORE && item.spec && item.spec->flow)
            task = pack_flow(feeder, &item);
        else if (status == FEED_MORE && !feeder->is_bare && !(task = pack_task(feeder, &item)))
            status = FEED_FAILED;
        pthread_mutex_lock(&feeder->thread.lock);
        hand_over(feeder, &item, task, status);
    }
    pthread_mutex_unlock(&feeder->thread.lock);
    buffer_free(&item.args);
    return NULL;
}

static void on_fill_timer(uv_timer_t *timer);

static void offer_tasks(struct feeder *feeder, bool finishes_range)
{
    const struct feeder_options *options = &feeder->options;
    Wire__Offer offer = WIRE__OFFER__INIT;
    pthread_mutex_lock(&feeder->thread.lock);
    if (finishes_range || feeder->unended_tasks <= FEW_TASKS)
        finish_range(feeder);
    if (feeder->range_count && !uv_is_active((uv_handle_t *)&feeder->fill_timer))
        uv_timer_start(&feeder->fill_timer, on_fill_timer, FILL_MS, 0);
    offer.tasks = alloc_zeroed(feeder->tasks.count, sizeof(Wire__Task *));
    while (feeder->tasks.count)
        offer.tasks[offer.n_tasks++] = deque_pop_front(&feeder->tasks);
    const struct arena filled = feeder->arena;
    feeder->arena = feeder->offered;
    feeder->offered = filled;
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
        *milestone = (struct milestone){range_last_id(offer.tasks[offer.n_tasks - 1]), weight};
        deque_push_back(&feeder->milestones, milestone);
    }
    for (size_t i = 0; i < offer.n_tasks && !options->beside_coordinator; i++)
        if (offer.tasks[i]->n_files || offer.tasks[i]->input_blob || flow_of(offer.tasks[i]))
            deque_push_back(&feeder->laden, proto_copy(offer.tasks[i]));
    if (offer.n_tasks || offer.seal)
        options->offer(options->context, &offer, skipped);
    if (status == FEED_FAILED)
        options->failed(options->context, feeder->error.text);
    for (size_t i = 0; i < offer.n_tasks && !feeder->is_bare; i++)
        proto_free(offer.tasks[i]);
    arena_clear(&feeder->offered);
    free(offer.tasks);
}

static void on_news(uv_async_t *news)
{
    offer_tasks(news->data, false);
}

static void on_fill_timer(uv_timer_t *timer)
{
    offer_tasks(timer->data, true);
}

struct feeder *feeder_new(const struct feeder_options *options)
{
    struct feeder *feeder = alloc_zeroed(1, sizeof *feeder);
    feeder->options = *options;
    feeder->packer = (struct packer){.job_templates = options->source->job_templates,
                                     .store = options->store,
                                     .unpacks = options->unpacks};
    const Wire__Job *spec = options->source->job_templates->spec;
    feeder->is_bare = !source_has_blocks(options->source) && !spec->output[0] &&
                      !spec->n_transfers && !spec->n_returns;
    feeder->makes_ranges = feeder->is_bare && range_applies(spec);
    return feeder;
}

bool feeder_start(struct feeder *feeder, uv_loop_t *loop, struct error *error)
{
    feeder->block_buffer.lock = &feeder->thread.lock;
    uv_timer_init(loop, &feeder->fill_timer);
    feeder->fill_timer.data = feeder;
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

void feeder_ended(struct feeder *feeder, const Wire__Task *task, bool failed)
{
    source_note_end(feeder->options.source, task, failed);
    if (feeder->options.beside_coordinator)
        pins_release_task(feeder->options.store, task);
    const uint64_t weight = weight_of(feeder, task);
    pthread_mutex_lock(&feeder->thread.lock);
    feeder->ended_weight += weight;
    feeder->unended_tasks -= range_count(task);
    block_buffer_release(&feeder->block_buffer, task->id);
    unlock_and_wake(feeder);
}

void feeder_hold(struct feeder *feeder)
{
    feeder->held = true;
}

void feeder_set_slots(struct feeder *feeder, uint32_t slots)
{
    pthread_mutex_lock(&feeder->thread.lock);
    feeder->options.slots = slots;
    feeder->held = false;
    unlock_and_wake(feeder);
}

bool feeder_stop(struct feeder *feeder)
{
    if (!feeder->thread.started)
        return true;
    uv_timer_stop(&feeder->fill_timer);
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
    deque_free(&feeder->tasks, feeder->is_bare ? NULL : proto_free);
    arena_free(&feeder->arena);
    arena_free(&feeder->offered);
    deque_free(&feeder->milestones, free);
    words_free(&feeder->warnings);
    buffer_free(&feeder->range_args);
    free(feeder);
}
