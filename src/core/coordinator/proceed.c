#include "core/coordinator/proceed.h"

#include "base/alloc.h"
#include "core/coordinator/coordinator.h"
#include "core/coordinator/job.h"
#include "core/coordinator/member.h"
#include "core/coordinator/schedule/lend_ahead.h"
#include "wire/message.h"

#include <stdlib.h>

struct hold {
    uint64_t node;
    uint64_t job;
};

void proceed_note(struct coordinator *coordinator, uint64_t from, const Wire__Result *result)
{
    if (result->holds_job)
        deque_push_back(&coordinator->holds,
                        alloc_bytes(&(struct hold){from, result->job}, sizeof(struct hold)));
}

static bool awaits_commit(const struct coordinator *coordinator, const struct hold *hold)
{
    const struct job *job = coordinator_job(coordinator, hold->job);
    return job && retry_awaits_commit(coordinator, job);
}

void proceed_lend_retries(struct coordinator *coordinator)
{
    for (size_t i = 0; !coordinator->disk_trouble && i < coordinator->holds.count; i++) {
        const struct hold *hold = deque_at(&coordinator->holds, i);
        struct job *job = coordinator_job(coordinator, hold->job);
        struct member *member = member_find_ready(coordinator, hold->node);
        if (job && member && !awaits_commit(coordinator, hold))
            lend_ahead_retry(job, member);
    }
}

void proceed_send(struct coordinator *coordinator)
{
    for (size_t left = coordinator->holds.count; left > 0; left--) {
        struct hold *hold = deque_pop_front(&coordinator->holds);
        if (awaits_commit(coordinator, hold)) {
            deque_push_back(&coordinator->holds, hold);
            continue;
        }
        Wire__Proceed proceed = WIRE__PROCEED__INIT;
        proceed.job = hold->job;
        outbox_send(coordinator->outbox, hold->node, MESSAGE(PROCEED, proceed, &proceed));
        free(hold);
    }
}
