#include "core/coordinator/held_result.h"

#include "core/coordinator/coordinator.h"
#include "core/coordinator/result_commit.h"
#include "core/coordinator/retention.h"
#include "wire/proto.h"

#include <stdlib.h>

void held_result_add(struct coordinator *coordinator, struct deque *list, Wire__Task *task,
                     const Wire__Result *result)
{
    struct held_result *held = alloc_zeroed(1, sizeof *held);
    *held = (struct held_result){task, proto_copy(result)};
    deque_push_back(list, held);
    retention_pin(coordinator->outbox, result);
}

bool held_result_is_listed(const struct deque *list, uint64_t lease)
{
    for (size_t i = 0; i < list->count; i++)
        if (((const struct held_result *)deque_at(list, i))->result->lease == lease)
            return true;
    return false;
}

Wire__Task *held_result_take_task(struct held_result *held)
{
    Wire__Task *task = held->task;
    held->task = NULL;
    return task;
}

void held_result_release_all(struct coordinator *coordinator, struct deque *list)
{
    for (struct held_result *held; (held = deque_pop_front(list)); held_result_free(held)) {
        retention_unpin(&coordinator->retention, coordinator->outbox, held->result);
        result_commit_settle(coordinator, held->result->node, held->result);
    }
}

void held_result_free(void *pointer)
{
    struct held_result *held = pointer;
    proto_free(held->task);
    proto_free(held->result);
    free(held);
}
