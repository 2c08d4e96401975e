#include "input/template/handover.h"

#include <inttypes.h>
#include <stdlib.h>

/* The highest that every shell can redirect. */
#define PIPE_FD "9"
#define QUOTED_PATH "\"$" HANDOVER_VARIABLE "\""

char *handover_path(const Wire__Job *spec, const char *spool, uint64_t task_id)
{
    /* Unlike a real FIFO, this does not block a task that never opens it. */
    if (spec->syntax->handover == WIRE__SYNTAX__HANDOVER__FIFO)
        return alloc_string("/dev/fd/" PIPE_FD);
    return alloc_format("%s/block-%" PRIx64 "-%" PRIu64, spool, spec->token, task_id);
}

void handover_wrap(Wire__Syntax__Handover handover, struct buffer *command)
{
    char *inner = buffer_take(command);
    if (handover == WIRE__SYNTAX__HANDOVER__FIFO)
        buffer_format(command, "exec " PIPE_FD "<&0 </dev/null; %s", inner);
    else
        buffer_format(
            command,
            "trap 'rm -f " QUOTED_PATH "' EXIT; cat >" QUOTED_PATH " && ( %s\n) </dev/null", inner);
    free(inner);
}
