#include "core/batch/flow.h"

#include "core/batch/batch.h"

bool flow_holds_back(const struct batch *batch, const struct job *job)
{
    (void)batch, (void)job;
    return false;
}

int flow_compare(const struct job *first, const struct job *second, const struct member *member)
{
    (void)member;
    return (first->loans.count < second->loans.count) - (first->loans.count > second->loans.count);
}

Wire__Task *flow_take(struct job *job, const struct member *member)
{
    (void)member;
    return job_take(job);
}

bool flow_is_awaited(const struct job *job)
{
    return job->spec->stage;
}
