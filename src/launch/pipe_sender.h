/* The run's half of a pipe to a task on another machine. It reads the pipe or the terminal that the
 * task would have read here, and sends only as much as the agent has room for (pipe_receiver.h).
 * Nothing is kept, so memory stays flat, and a task that does not read holds up its writer. */
#pragma once

#include "base/map.h"
#include "node/node.h"

/* The owner fills in all but pipes. */
struct pipe_sender {
    struct node *node;
    void *context;
    /* Opens a task's standard input, or gives -1 for an empty one. After false the task gets
     * nothing, not even an end. */
    bool (*open)(void *context, uint64_t seq, int *fd);
    struct map pipes; /* by seq */
};

void pipe_sender_receive(struct pipe_sender *sender, uint64_t agent, const Wire__Piped *piped);
/* Closes the pipes to that agent, or with 0 all of them, which must come before loop_close(). */
void pipe_sender_drop(struct pipe_sender *sender, uint64_t agent);
