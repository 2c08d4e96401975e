#include "core/coordinator/steer/halt.h"

#include "wire/ending.h"
#include "wire/range.h"
#include "wire/result.h"

#include <sys/param.h>

void halt_recover(struct halt *halt, const Wire__Unfinished *state)
{
    *halt = (struct halt){.tasks = state->tasks,
                          .succeeded = state->done,
                          .failed = state->failed,
                          .reached = state->spec->halt && ending_is_halt(state->mark->cause),
                          .deciding_status = state->mark->exit_status};
}

void halt_restart(struct halt *halt)
{
    *halt = (struct halt){.tasks = halt->tasks - halt->succeeded - halt->failed,
                          .earlier_failures = halt->failed};
}

void halt_add_tasks(struct halt *halt, uint32_t count)
{
    halt->tasks += count;
}

void halt_forget_failures(struct halt *halt, uint64_t count)
{
    const uint64_t recent = MIN(count, halt->failed);
    halt->failed -= recent;
    halt->earlier_failures -= MIN(count - recent, halt->earlier_failures);
}

void halt_note_earlier_failures(struct halt *halt, uint64_t count)
{
    halt->earlier_failures = MAX(halt->earlier_failures, count);
}

void halt_force(struct halt *halt)
{
    halt->reached = true;
}

static uint64_t counted(const struct halt *halt, Wire__Halt__Why why)
{
    if (why == WIRE__HALT__WHY__DONE)
        return halt->succeeded + halt->failed;
    return why == WIRE__HALT__WHY__SUCCESS ? halt->succeeded : halt->failed;
}

static uint32_t status_from_failures(const struct halt *halt, const Wire__Halt *policy)
{
    const uint64_t failed = halt->failed + halt->earlier_failures;
    const uint64_t tasks = halt->tasks + halt->earlier_failures;
    if (ending_may_halt(policy) && policy->count == 0 && failed)
        return (uint32_t)((failed * 100 + tasks - 1) / tasks);
    return (uint32_t)MIN(failed, ENDING_MAX_COUNTED_FAILURES);
}

static uint32_t status_on_halting(const struct halt *halt, const Wire__Halt *policy,
                                  const Wire__Result *result)
{
    if (policy->why == WIRE__HALT__WHY__SUCCESS)
        return 0;
    if (policy->count == 1)
        return result_status(result);
    const uint32_t status = status_from_failures(halt, policy);
    /* In GNU parallel, reaching done=2 or more is never a success. */
    return status == 0 && policy->count > 1 ? ENDING_MAX_COUNTED_FAILURES : status;
}

Wire__Ended__Cause halt_count(struct halt *halt, const Wire__Halt *policy,
                              const Wire__Result *result)
{
    *(result_failed(result) ? &halt->failed : &halt->succeeded) += range_result_count(result);
    /* After a restart the count may have been reached by others, in a job that was then cancelled.
     */
    const bool counts = policy && (policy->why == WIRE__HALT__WHY__DONE ||
                                   (policy->why == WIRE__HALT__WHY__FAIL) == result_failed(result));
    if (!ending_may_halt(policy) || halt->reached || !counts)
        return WIRE__ENDED__CAUSE__COMPLETE;
    const uint64_t count = counted(halt, policy->why);
    halt->reached = policy->count
                        ? count >= policy->count
                        : count && (double)count * 100 >= policy->percent * (double)halt->tasks;
    if (!halt->reached)
        return WIRE__ENDED__CAUSE__COMPLETE;
    halt->deciding_status = status_on_halting(halt, policy, result);
    return policy->when == WIRE__HALT__WHEN__NOW ? WIRE__ENDED__CAUSE__HALTED_NOW
                                                 : WIRE__ENDED__CAUSE__HALTED_SOON;
}

uint64_t halt_room(const struct halt *halt, const Wire__Halt *policy)
{
    if (!ending_may_halt(policy) || policy->why == WIRE__HALT__WHY__FAIL)
        return UINT64_MAX;
    const double share = policy->percent > 0 ? MIN(policy->percent, 100) / 100 : 0;
    const uint64_t limit = policy->count ? policy->count : (uint64_t)(share * (double)halt->tasks);
    return limit - MIN(limit, counted(halt, policy->why));
}

uint32_t halt_exit_status(const struct halt *halt, const Wire__Halt *policy)
{
    return halt->reached ? halt->deciding_status : status_from_failures(halt, policy);
}
