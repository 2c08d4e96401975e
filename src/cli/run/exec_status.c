#include "cli/run/exec_status.h"

#include "base/console.h"
#include "client/pool/pool_job.h"
#include "wire/memory.h"
#include "wire/result.h"

enum { TIMED_OUT = 124 }; /* as from timeout(1) */

struct exec_status exec_status_of(const Wire__JobView *job, const Wire__Result *result,
                                  int interruption)
{
    /* A task that has caught the signal chooses its status, but interrupted work is no success. */
    if (interruption)
        return result && result->exit_code > 0 ? (struct exec_status){.status = result->exit_code}
                                               : (struct exec_status){.signal = interruption};
    struct error error;
    if (pool_job_waiter_status(job, &error) < 0)
        return (struct exec_status){.status = console_fail(&error)};
    /* The task's trouble has been printed with its output. */
    if (!result || (result->cause != WIRE__RESULT__CAUSE__OTHER && !memory_has_stopped(result)))
        return (struct exec_status){.status = CONSOLE_FAILED};
    if (result->exit_code == RESULT_TIMED_OUT)
        return (struct exec_status){.status = TIMED_OUT};
    return (struct exec_status){result->exit_code, result->exit_code ? 0 : result->signal};
}
