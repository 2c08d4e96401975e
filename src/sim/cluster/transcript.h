/* Records what happened in a sim, in words that tests compare and --trace prints. It also keeps a
 * hash, which two sims share only if they went the same way. */
#pragma once

#include "base/buffer.h"

#include <stdint.h>
#include <stdio.h>

struct sim;

struct transcript {
    struct buffer text; /* a line for each thing that a user could notice */
    FILE *trace;        /* or NULL; it gets those lines, and every message and write too */
    uint64_t hash;      /* of all that, traced or not */
};

void transcript_tell(struct sim *sim, const char *who, const char *format, ...) PRINTF_LIKE(3);
/* bytes is the encoding of the protobuf message. */
void transcript_trace(struct sim *sim, const char *who, const char *verb, const void *message,
                      const void *bytes, size_t size);
