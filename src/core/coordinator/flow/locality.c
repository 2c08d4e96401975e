#include "core/coordinator/flow/locality.h"

#include "core/coordinator/job.h"
#include "core/coordinator/member.h"
#include "core/coordinator/stage/staged_job.h"
#include "wire/blobs.h"

#include <stdlib.h>
#include <sys/param.h>

/* A graph puts a task that has an origin at the front. */
enum { GRAPH_CANDIDATES = 64 };

uint64_t locality_choose_origin(const Wire__Task *task)
{
    struct deque blobs = {0};
    struct map sums = {0};
    uint64_t best = 0, most_bytes = 0;
    blobs_of_inputs(task, &blobs);
    for (const Wire__Blob *blob; (blob = deque_pop_front(&blobs));) {
        if (!blob->origin)
            continue;
        uint64_t *bytes = map_get(&sums, blob->origin);
        if (!bytes)
            map_put(&sums, blob->origin, bytes = alloc_zeroed(1, sizeof *bytes));
        *bytes += blob->size;
        best = *bytes > most_bytes ? blob->origin : best;
        most_bytes = MAX(most_bytes, *bytes);
    }
    map_free(&sums, free);
    deque_free(&blobs, NULL);
    return best;
}

size_t locality_count_candidates(const struct ready_queue *queue)
{
    if (queue->job->flow_queue.has_readers)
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
