/* Reads the whole tasks of a graph from a program, which sends them as offers in frames: see
 * api/job_child.h. It blocks, and holds no more than one read and one offer in memory. */
#pragma once

#include "base/arena.h"
#include "input/sources/feed.h"
#include "wire/message.h"

/* Zeroed but for fd, it is ready. */
struct task_frames {
    int fd;
    struct kept_results *kept; /* or NULL; it is applied to each task */
    uint64_t count;
    struct buffer bytes;
    size_t taken_bytes;
    struct arena arena;
    const Wire__Offer *offer; /* in the arena, or NULL */
    size_t next_task;
};

/* The task lasts until the next call. The list ends with a seal; without one it has failed. */
enum feed_status task_frames_next(struct task_frames *frames, const Wire__Task **task,
                                  struct error *error);
void task_frames_free(struct task_frames *frames);
