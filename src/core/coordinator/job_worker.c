#include "core/coordinator/job_worker.h"

#include "core/coordinator/held_result.h"
#include "core/coordinator/stage/staged_job.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

struct share *share_of(struct job *job, struct member *member)
{
    struct share *share = map_get(&job->shares, member->node);
    if (!share) {
        share = alloc_zeroed(1, sizeof *share);
        share->member = member;
        map_put(&job->shares, member->node, share);
    }
    return share;
}

const struct member *share_first_quarantined(const struct batch *batch, const struct job *job,
                                             const char *why)
{
    for (size_t i = 0; i < batch->members.count; i++) {
        const struct member *member = deque_at(&batch->members, i);
        const struct share *share = map_get(&job->shares, member->node);
        if (share && share->quarantine && member_takes_work(member) &&
            strcmp(share->quarantine, why) == 0)
            return member;
    }
    return NULL;
}

void share_quarantine(struct batch *batch, const struct job *job, struct share *share,
                      const char *why)
{
    struct member *member = share->member;
    const uint64_t now_ms = batch->outbox->now_ms;
    if (share->quarantine && now_ms < share->probe_ms)
        return;
    const struct member *alike = share_first_quarantined(batch, job, why);
    char *title = flow_job_title(job);
    if (!share->quarantine && alike)
        outbox_warn(batch->outbox, "%s is quarantined from %s: the same as %s", member->hello->name,
                    title, alike->hello->name);
    else if (!share->quarantine && batch->members.count > 1)
        outbox_warn(batch->outbox, "%s is quarantined from %s: %s", member->hello->name, title,
                    why);
    share->quarantine_ms = share->quarantine
                               ? MIN(share->quarantine_ms * 2, SHARE_MAX_QUARANTINE_MS)
                               : SHARE_FIRST_QUARANTINE_MS;
    char *reason = alloc_string(why);
    free(share->quarantine);
    free(member->quarantine);
    share->quarantine = reason;
    member->quarantine = alloc_format("%s: %s", title, reason);
    free(title);
    member->quarantine_end_ms = share->probe_ms = now_ms + share->quarantine_ms;
    member->quarantine_end_ms += share->quarantine_ms; /* it shows until after the probe */
    share->has_spec = false;                           /* which makes the worker prepare afresh */
}

void share_release(struct share *share)
{
    free(share->quarantine);
    free(share->member->quarantine);
    share->quarantine = share->member->quarantine = NULL;
    share->broken = false;
    share->strikes = 0;
}

bool share_is_doubted(const struct share *share)
{
    return share->held.count >= SHARE_MAX_HELD ||
           (!share->quarantine &&
            share->doubts >= (share->successes ? SHARE_MAX_PROVEN_DOUBTS : SHARE_MAX_DOUBTS));
}

bool share_has_failed(const Wire__Task *task, const struct member *member)
{
    for (size_t i = 0; i < task->n_failed_on; i++)
        if (task->failed_on[i] == member->node)
            return true;
    return false;
}

bool share_has_alternative(const struct batch *batch, const struct job *job, const Wire__Task *task,
                           const struct member *except)
{
    for (size_t i = 0; i < batch->members.count; i++) {
        const struct member *member = deque_at(&batch->members, i);
        const struct share *share = map_get(&job->shares, member->node);
        if (member != except && member->state != MEMBER_LOST && !member->draining &&
            !(task && member->hello->owner_busy[0]) && !(share && share->quarantine) &&
            !(task && share_has_failed(task, member)) && lend_fit(member, job->spec))
            return true;
    }
    return false;
}

bool share_is_hopeless(const struct batch *batch, const struct job *job)
{
    size_t cursor = 0;
    for (const struct share *share; (share = map_next(&job->shares, &cursor));)
        if (share->broken && share->member->state != MEMBER_LOST)
            return !share_has_alternative(batch, job, NULL, NULL);
    return false;
}

void share_free(void *pointer)
{
    struct share *share = pointer;
    if (!share)
        return;
    deque_free(&share->unsent, NULL);
    deque_free(&share->held, held_result_free);
    free(share->quarantine);
    free(share);
}
