/* Lets another part of this process make a graph's tasks and take their results, as a workflow
 * does. The run is an ordinary one otherwise, on this machine, on other hosts or in a pool. */
#pragma once

#include "input/sources/feed.h"
#include "wire/message.h"

struct presenter;
struct source_task;

struct graph_hooks {
    void *context;
    /* On the feeder's thread, where it may wait for results. Tasks are numbered from 1 as they
     * come. What the task points to lasts until the next call. */
    enum feed_status (*next)(void *context, struct source_task *task, struct error *error);
    /* On the printer's thread, in place of presenter_write(), and for silent pieces too. */
    bool (*take)(void *context, struct presenter *presenter, const Wire__Piece *piece,
                 struct error *error);
};
