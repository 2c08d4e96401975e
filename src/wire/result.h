/* Says what a task's result means: whether it failed, and with what status. The core, the ledger
 * and the clients all ask here, so that they never disagree. */
#pragma once

#include "wire/task.pb-c.h"

#include <stdbool.h>

enum {
    RESULT_TIMED_OUT = -1, /* as exit_code */
    RESULT_LEFT_OUT = -2,  /* as exit_code: it was listed, but was never meant to run */
    RESULT_NOT_RUN = 126,  /* as exit_code, like a shell that cannot execute */
    RESULT_NOT_FOUND = 127,
    RESULT_END_BYTES = 2000, /* of each output of a failed attempt, that any ledger keeps */
};

static inline bool result_failed(const Wire__Result *result)
{
    return result->exit_code != 0 || result->signal != 0;
}

static inline bool result_lacks_program(const Wire__Result *result)
{
    return result->exit_code == RESULT_NOT_RUN || result->exit_code == RESULT_NOT_FOUND;
}

/* A result and its copies, from 0 to n_copies. The result itself is the last. */
static inline const Wire__Result *result_copy(const Wire__Result *result, size_t index)
{
    return index < result->n_copies ? result->copies[index] : result;
}

/* It names no blob, so it can be taken without fetching any. */
static inline bool result_is_inline(const Wire__Result *result)
{
    return !result->n_files && !result->n_left_files && !(result->out && result->out->blob) &&
           !(result->err && result->err->blob);
}

/* As a shell would report it. */
static inline uint32_t result_status(const Wire__Result *result)
{
    if (result->exit_code != 0)
        return (uint32_t)result->exit_code & 255;
    return result->signal ? (128 + (uint32_t)result->signal) & 255 : 0;
}
