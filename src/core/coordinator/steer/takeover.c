#include "core/coordinator/steer/takeover.h"

#include "core/coordinator/coordinator.h"
#include "core/coordinator/job.h"
#include "wire/flow.h"

#include <string.h>
#include <sys/param.h>

enum { LOOK_MS = 50 };

/* Two that are alike by chance only make a task wait. */
static uint64_t key_of(const Wire__Task *task)
{
    const Wire__Flow *flow = flow_of(task);
    uint64_t key = 0;
    if (flow && flow->fingerprint.len)
        memcpy(&key, flow->fingerprint.data, MIN(flow->fingerprint.len, sizeof key));
    return key;
}

static bool is_earlier_run(const struct job *other, const struct job *job)
{
    return other->id < job->id && other->spec->executor &&
           strcmp(other->spec->name, job->spec->name) == 0 &&
           strcmp(other->spec->owner, job->spec->owner) == 0;
}

static void find_earlier_runs(struct job *job)
{
    size_t cursor = 0;
    for (struct job *other; (other = map_next(&job->coordinator->jobs, &cursor));) {
        if (!is_earlier_run(other, job))
            continue;
        buffer_add(&job->takeover.earlier, &other->id, sizeof other->id);
        /* Just after a restart, no submitter is linked. */
        if (!job->recovered && !other->submitter.client &&
            other->cause == WIRE__ENDED__CAUSE__COMPLETE) {
            job_stop(job->coordinator, other, WIRE__ENDED__CAUSE__STOPPED);
            job_touch(other);
        }
    }
}

static void look_at_loans(struct takeover *takeover, const struct coordinator *coordinator)
{
    struct buffer ids = takeover->earlier;
    takeover->earlier = (struct buffer){0};
    takeover->is_unsure = false;
    map_free(&takeover->running, NULL);
    for (size_t at = 0; at < ids.size; at += sizeof(uint64_t)) {
        uint64_t id;
        memcpy(&id, ids.data + at, sizeof id);
        const struct job *other = coordinator_job(coordinator, id);
        if (!other)
            continue;
        buffer_add(&takeover->earlier, &id, sizeof id);
        takeover->is_unsure = takeover->is_unsure || coordinator_awaits_reports(coordinator, other);
        size_t cursor = 0;
        for (const struct loan *loan; (loan = map_next(&other->loans.by_lease, &cursor));)
            map_put(&takeover->running, key_of(loan->task), takeover);
    }
    buffer_free(&ids);
}

void takeover_advance(struct job *job)
{
    struct takeover *takeover = &job->takeover;
    struct outbox *outbox = job->coordinator->outbox;
    if (!takeover->has_looked && job->spec->executor && job->spec->name[0] && !job->attached)
        find_earlier_runs(job);
    takeover->has_looked = true;
    while (takeover->earlier.size && outbox_is_due(outbox, takeover->next_look_ms)) {
        look_at_loans(takeover, job->coordinator);
        takeover->next_look_ms = outbox->now_ms + LOOK_MS;
    }
}

bool takeover_has_twin(const struct takeover *takeover, const Wire__Task *task)
{
    return takeover->is_unsure || map_get(&takeover->running, key_of(task));
}

void takeover_free(struct takeover *takeover)
{
    buffer_free(&takeover->earlier);
    map_free(&takeover->running, NULL);
}
