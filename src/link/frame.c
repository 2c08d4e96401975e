#include "link/frame.h"

#include "wire/proto.h"

#include <endian.h>
#include <string.h>

#define MAGIC "\0MUSTER\n"
#define HEARTBEAT UINT32_MAX /* in place of a length; 0 is an empty message */

enum {
    MAGIC_BYTES = sizeof MAGIC - 1,
    VERSION_OFFSET = MAGIC_BYTES + sizeof(uint32_t),
    PREAMBLE_BYTES = VERSION_OFFSET + FRAME_VERSION_BYTES,
};

static bool may_be_magic(const char *bytes, size_t size)
{
    return memcmp(bytes, MAGIC, size < MAGIC_BYTES ? size : MAGIC_BYTES) == 0;
}

struct frame frame_parse_preamble(const char *bytes, size_t size)
{
    size_t skipped = 0;
    while (skipped < size && !may_be_magic(bytes + skipped, size - skipped))
        skipped++;
    if (skipped)
        return (struct frame){.kind = FRAME_BANNER, .consumed = skipped};
    if (size < PREAMBLE_BYTES)
        return (struct frame){.kind = FRAME_INCOMPLETE};

    struct frame frame = {.kind = FRAME_PREAMBLE,
                          .consumed = PREAMBLE_BYTES,
                          .protocol = proto_frame_size(bytes + MAGIC_BYTES)};
    const char *version = bytes + VERSION_OFFSET;
    for (size_t i = 0; i < FRAME_VERSION_BYTES && version[i] > ' ' && version[i] <= '~'; i++)
        frame.version[i] = version[i];
    return frame;
}

struct frame frame_parse(const char *bytes, size_t size, size_t max_message_bytes)
{
    if (size < PROTO_FRAME_HEADER_BYTES)
        return (struct frame){.kind = FRAME_INCOMPLETE};
    const size_t message_size = proto_frame_size(bytes);
    if (message_size == HEARTBEAT)
        return (struct frame){.kind = FRAME_HEARTBEAT, .consumed = PROTO_FRAME_HEADER_BYTES};
    if (message_size > max_message_bytes)
        return (struct frame){.kind = FRAME_OVERSIZED, .message_size = message_size};
    if (size - PROTO_FRAME_HEADER_BYTES < message_size)
        return (struct frame){.kind = FRAME_INCOMPLETE};
    return (struct frame){.kind = FRAME_MESSAGE,
                          .consumed = PROTO_FRAME_HEADER_BYTES + message_size,
                          .message = bytes + PROTO_FRAME_HEADER_BYTES,
                          .message_size = message_size};
}

static void add_number(struct buffer *bytes, uint32_t number)
{
    const uint32_t encoded = htole32(number);
    buffer_add(bytes, &encoded, sizeof encoded);
}

void frame_add_preamble(struct buffer *bytes, uint32_t protocol, const char *version)
{
    char padded[FRAME_VERSION_BYTES + 1] = {0};
    strncpy(padded, version, FRAME_VERSION_BYTES);
    buffer_add(bytes, MAGIC, MAGIC_BYTES);
    add_number(bytes, protocol);
    buffer_add(bytes, padded, FRAME_VERSION_BYTES);
}

void frame_add_heartbeat(struct buffer *bytes)
{
    add_number(bytes, HEARTBEAT);
}
