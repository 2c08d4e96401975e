#include "wire/proto.h"

#include <assert.h>
#include <endian.h>
#include <stdlib.h>
#include <string.h>

void proto_pack(const void *message, struct buffer *bytes)
{
    const size_t size = protobuf_c_message_get_packed_size(message);
    protobuf_c_message_pack(message, (uint8_t *)buffer_reserve(bytes, size));
    buffer_resize(bytes, bytes->size + size);
}

static void *allocate_within(void *budget, size_t size)
{
    size_t *left = budget;
    if (size > *left)
        return NULL;
    *left -= size;
    return alloc_resize(NULL, size, 1);
}

static void release(void *budget, void *memory)
{
    (void)budget;
    free(memory);
}

void *proto_unpack(const ProtobufCMessageDescriptor *kind, const void *bytes, size_t size)
{
    size_t left = size + PROTO_MAX_GROWTH_BYTES;
    return protobuf_c_message_unpack(kind, &(ProtobufCAllocator){allocate_within, release, &left},
                                     size, bytes);
}

void *proto_new(const ProtobufCMessageDescriptor *kind)
{
    void *message = alloc_zeroed(1, kind->sizeof_message);
    protobuf_c_message_init(kind, message);
    return message;
}

void *proto_copy(const void *message)
{
    struct buffer bytes = {0};
    proto_pack(message, &bytes);
    const ProtobufCMessage *original = message;
    void *copy = proto_unpack(original->descriptor, bytes.data, bytes.size);
    buffer_free(&bytes);
    assert(copy);
    return copy;
}

void proto_free(void *message)
{
    if (message)
        protobuf_c_message_free_unpacked(message, NULL);
}

void proto_pack_frame(const void *message, struct buffer *bytes)
{
    const size_t start = bytes->size;
    uint32_t size = 0;
    buffer_add(bytes, &size, sizeof size);
    proto_pack(message, bytes);
    size = htole32((uint32_t)(bytes->size - start - sizeof size));
    memcpy(bytes->data + start, &size, sizeof size);
}

uint32_t proto_frame_size(const char *header)
{
    uint32_t size;
    memcpy(&size, header, sizeof size);
    return le32toh(size);
}
