/* The child process that carries out a job of <muster/job.h>: `muster embedded`. Planning and
 * running a job changes the environment, takes signals and starts children, so it is kept out of
 * the program's own process. The two exchange the client protocol's messages in frames: offers of
 * tasks go to the child's standard input, and results come from its standard output. Its standard
 * error carries messages for people. Failures are left in api_error(). */
#pragma once

#include "base/arena.h"
#include "base/buffer.h"
#include "base/words.h"
#include "wire/message.h"

#include <stdio.h>
#include <sys/types.h>

struct job_child {
    pid_t pid;
    int fds[3]; /* our ends of its standard streams; -1 once closed */
    FILE *messages;
    struct buffer input; /* frames for it; the caller appends them */
    size_t sent_bytes;
    struct buffer output;
    size_t read_bytes;         /* of the output, in frames that were taken */
    struct arena arena;        /* holds the last message */
    struct buffer stderr_tail; /* the end of its standard error */
    bool garbled;              /* it has sent something that is no message */
};

/* Takes argv. input is a file for it to read, or -1. */
bool job_child_start(struct job_child *child, struct words *argv, int input, FILE *messages);
/* Sends the input while it waits for a message, which lasts until the next call. NULL at the end.
 */
const Wire__Message *job_child_receive(struct job_child *child);
/* Waits for its end, drops its output, and frees all. Returns its exit status, or -1. */
int job_child_finish(struct job_child *child);
