/* Packs, unpacks, copies, compares and frames any protobuf message. Every layer uses these in
 * place of the generated functions, because unpacking here bounds the memory and the stack that
 * a peer's bytes can claim. */
#pragma once

#include "base/arena.h"
#include "base/buffer.h"

#include <protobuf-c/protobuf-c.h>
#include <stdbool.h>

/* Appends the encoding. */
void proto_pack(const void *message, struct buffer *bytes);
/* Two bytes can stand for a struct of hundreds, so a peer's message could swell in memory. */
enum { PROTO_MAX_GROWTH_BYTES = 256 << 20 };

/* NULL if the bytes are no such message, would grow by more than that, or nest dozens deep. */
void *proto_unpack(const ProtobufCMessageDescriptor *kind, const void *bytes, size_t size);
NEVER_NULL void *proto_new(const ProtobufCMessageDescriptor *kind);
NEVER_NULL void *proto_copy(const void *message);
/* For what the three functions above return, and whatever was hung on that from malloc. */
void proto_free(void *message);
/* These two make a message that lasts until the arena is cleared, and must not be freed. That saves
 * a malloc() and a free() for each of its parts. */
void *proto_unpack_into(struct arena *arena, const ProtobufCMessageDescriptor *kind,
                        const void *bytes, size_t size);
NEVER_NULL void *proto_copy_into(struct arena *arena, const void *message);

/* Whether two messages of one kind have the same encoding. */
bool proto_same(const void *one, const void *other);
bool proto_same_bytes(ProtobufCBinaryData one, ProtobufCBinaryData other);

/* Of one value of a field, in a generated struct. */
size_t proto_value_size(ProtobufCType type);

/* Appends the encoding behind its length, which is four bytes, little-endian. */
void proto_pack_frame(const void *message, struct buffer *bytes);
enum { PROTO_FRAME_HEADER_BYTES = 4 };
uint32_t proto_frame_size(const char *header);

/* The generated structs have no const, even where a message is only read. */
static inline void *proto_borrow(const void *pointer)
{
    return (void *)pointer;
}
