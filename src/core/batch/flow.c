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

void flow_record(struct batch *batch, struct job *job, const Wire__Task *task,
                 const Wire__Piece *piece)
{
    (void)task;
    Wire__Piece whole = *piece;
    outbox_write(batch->outbox, LEDGER_WRITE(RESULT, result, &whole), flow_is_awaited(job));
}

bool flow_go_home(struct batch *batch, bool on)
{
    (void)batch, (void)on;
    return false;
}

bool flow_suits(const struct job *job, const struct member *member)
{
    (void)job, (void)member;
    return true;
}

uint64_t flow_job_id(const struct job *job)
{
    return job->id - (job->spec->stage ? job->spec->stage->index : 0);
}

bool flow_is_derived(const struct job *job)
{
    return job->spec->stage && job->spec->stage->feed != WIRE__STAGE__FEED__ITEMS;
}
