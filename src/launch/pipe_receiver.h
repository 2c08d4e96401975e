/* An agent's half of a pipe from the run (pipe_sender.h). It gives each attempt a pipe on this
 * machine, and asks the run for more as the task reads. It holds at most a megabyte for each. */
#pragma once

#include "base/map.h"
#include "node/node.h"

/* It starts zeroed. */
struct pipe_receiver {
    struct node *node;
    struct map pipes; /* by attempt */
    uint64_t attempts;
};

/* From now on the node's runner gets such pipes here. */
void pipe_receiver_start(struct pipe_receiver *receiver, struct node *node);
void pipe_receiver_receive(struct pipe_receiver *receiver, const Wire__Piped *piped);
/* Before loop_close(). */
void pipe_receiver_stop(struct pipe_receiver *receiver);
/* Once the tasks are dead, or one would take a stream that was cut off for a whole one. */
void pipe_receiver_free(struct pipe_receiver *receiver);
