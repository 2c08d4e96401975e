#include "core/coordinator/flow/locality.h"

#include "base/hash.h"
#include "core/coordinator/job.h"
#include "core/coordinator/member.h"
#include "core/coordinator/stage/staged_job.h"
#include "wire/blobs.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum {
    GRAPH_CANDIDATES = 64, /* a graph puts a task at the front when its inputs have been made */
    MAX_HOLDERS = 8,       /* of one blob: the latest */
    MAX_BLOBS = 1 << 16,   /* past this, all are forgotten */
};

struct holders {
    uint64_t nodes[MAX_HOLDERS];
};

/* The caller frees the list. */
static struct deque list_large_inputs(const Wire__Task *task)
{
    struct deque blobs = {0};
    blobs_of_inputs(task, &blobs);
    for (size_t left = blobs.count; left > 0; left--) {
        Wire__Blob *blob = deque_pop_front(&blobs);
        if (blob->size >= LOCALITY_LEAST_BYTES)
            deque_push_back(&blobs, blob);
    }
    return blobs;
}

static uint64_t key_of(const Wire__Blob *blob)
{
    return hash_add(HASH_START, blob->hash.data, blob->hash.len);
}

static void add_holder(struct holders *holders, uint64_t node)
{
    size_t place = 0;
    while (place < MAX_HOLDERS - 1 && holders->nodes[place] != node)
        place++;
    memmove(holders->nodes + 1, holders->nodes, place * sizeof node);
    holders->nodes[0] = node;
}

void locality_note_run(struct locality *locality, const Wire__Task *task, uint64_t node)
{
    if (locality->holders.count >= MAX_BLOBS)
        map_free(&locality->holders, free);
    struct deque blobs = list_large_inputs(task);
    for (const Wire__Blob *blob; (blob = deque_pop_front(&blobs));) {
        struct holders *holders = map_get(&locality->holders, key_of(blob));
        if (!holders)
            map_put(&locality->holders, key_of(blob), holders = alloc_zeroed(1, sizeof *holders));
        add_holder(holders, node);
    }
    deque_free(&blobs, NULL);
}

/* The bytes that each worker has of one task's inputs. */
struct tally {
    struct map bytes;
    uint64_t best;
    uint64_t most_bytes;
};

static void count_bytes(struct tally *tally, uint64_t node, uint64_t size)
{
    uint64_t *bytes = map_get(&tally->bytes, node);
    if (!bytes)
        map_put(&tally->bytes, node, bytes = alloc_zeroed(1, sizeof *bytes));
    *bytes += size;
    tally->best = *bytes > tally->most_bytes ? node : tally->best;
    tally->most_bytes = MAX(tally->most_bytes, *bytes);
}

bool locality_set_origin(struct locality *locality, Wire__Task *task)
{
    struct deque blobs = list_large_inputs(task);
    struct tally tally = {0};
    bool is_made = false;
    for (const Wire__Blob *blob; (blob = deque_pop_front(&blobs));) {
        const struct holders *known = map_get(&locality->holders, key_of(blob));
        struct holders holders = known ? *known : (struct holders){0};
        if (blob->origin)
            add_holder(&holders, blob->origin);
        for (size_t i = 0; i < MAX_HOLDERS && holders.nodes[i]; i++)
            count_bytes(&tally, holders.nodes[i], blob->size);
        is_made = is_made || blob->origin;
    }
    task->origin = tally.best;
    locality->has_origins = locality->has_origins || tally.best;
    map_free(&tally.bytes, free);
    deque_free(&blobs, NULL);
    return is_made;
}

size_t locality_count_candidates(const struct ready_queue *queue)
{
    if (queue->job->flow_queue.locality.has_origins)
        return MIN(queue->tasks.count, GRAPH_CANDIDATES);
    return staged_job_is_child(queue->job) ? queue->tasks.count : 0;
}

Wire__Task *locality_take(struct ready_queue *queue, const struct member *member)
{
    for (size_t i = 0, count = locality_count_candidates(queue); i < count; i++)
        if (((const Wire__Task *)deque_at(&queue->tasks, i))->origin == member->node)
            return task_queue_take_at(queue, i);
    return NULL;
}

void locality_free(struct locality *locality)
{
    map_free(&locality->holders, free);
}
