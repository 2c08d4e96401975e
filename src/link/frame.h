/* Defines the bytes on a link: first a preamble that names the protocol, and then heartbeats and
 * messages, each message behind its length. Only links use it. It does no I/O, and any bytes are
 * safe to parse. */
#pragma once

#include "base/buffer.h"

#include <stdbool.h>
#include <stdint.h>

enum {
    FRAME_PROTOCOL = 2, /* raise it when two versions can no longer work together */
    FRAME_VERSION_BYTES = 20,
};

enum frame_kind {
    FRAME_INCOMPLETE,
    FRAME_BANNER, /* bytes that cannot be part of the preamble */
    FRAME_PREAMBLE,
    FRAME_HEARTBEAT,
    FRAME_MESSAGE,
    FRAME_OVERSIZED,
};

struct frame {
    enum frame_kind kind;
    size_t consumed;
    const char *message;
    size_t message_size;
    uint32_t protocol;
    char version[FRAME_VERSION_BYTES + 1]; /* printable */
};

/* Both read the front of bytes: the first until it has found the preamble, then the second. */
struct frame frame_parse_preamble(const char *bytes, size_t size);
struct frame frame_parse(const char *bytes, size_t size, size_t max_message_bytes);

/* Its layout is the same in every version, so that any two can tell how they differ. */
void frame_add_preamble(struct buffer *bytes, uint32_t protocol, const char *version);
void frame_add_heartbeat(struct buffer *bytes);
