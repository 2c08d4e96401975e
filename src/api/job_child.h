/* A `muster` that a program has started, and the bytes on their way to and from it. */
#pragma once

#include "base/buffer.h"
#include "base/words.h"

#include <stdio.h>
#include <sys/types.h>

struct job_child {
    pid_t pid;
    int fds[3]; /* our ends of its standard streams; -1 once closed */
    FILE *messages;
    struct buffer input;
    size_t sent_bytes;
    size_t width; /* NUL-ended values that are sent together */
    bool sealed;  /* its input closes once all is sent */
    struct buffer output;
    size_t read_bytes;     /* of the output, in lines that were taken */
    struct buffer remarks; /* the end of its standard error */
};

/* Takes argv. input is a file for it to read, or -1. Failures are left in api_error(). */
bool job_child_start(struct job_child *child, struct words *argv, int input, FILE *messages);
/* Waits for a line of output, which lasts until the next call. NULL at the end. */
char *job_child_line(struct job_child *child);
/* Waits for its end, drops its output, and frees all. Returns its exit status, or -1. */
int job_child_finish(struct job_child *child);
