#include "wire/proto.h"

#include <assert.h>
#include <endian.h>
#include <string.h>

void proto_pack(const void *message, struct buffer *bytes)
{
    const size_t size = protobuf_c_message_get_packed_size(message);
    protobuf_c_message_pack(message, (uint8_t *)buffer_reserve(bytes, size));
    buffer_resize(bytes, bytes->size + size);
}

void *proto_unpack(const ProtobufCMessageDescriptor *kind, const void *bytes, size_t size)
{
    return protobuf_c_message_unpack(kind, NULL, size, bytes);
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
