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

/* protobuf-c recurses without limit, and a result can hold results (promise 7). */
enum { MAX_STACK_BYTES = 64 << 10 };

struct budget {
    size_t left_bytes;
    uintptr_t first_frame;
    struct arena *arena; /* or NULL */
};

static void *allocate_within(void *context, size_t size)
{
    struct budget *budget = context;
    if (size > budget->left_bytes ||
        (uintptr_t)__builtin_frame_address(0) + MAX_STACK_BYTES < budget->first_frame)
        return NULL;
    budget->left_bytes -= size;
    return budget->arena ? arena_allocate(budget->arena, size) : alloc_resize(NULL, size, 1);
}

static void release(void *budget, void *memory)
{
    if (!((const struct budget *)budget)->arena)
        free(memory);
}

void *proto_unpack_into(struct arena *arena, const ProtobufCMessageDescriptor *kind,
                        const void *bytes, size_t size)
{
    struct budget budget = {size + PROTO_MAX_GROWTH_BYTES, (uintptr_t)__builtin_frame_address(0),
                            arena};
    return protobuf_c_message_unpack(kind, &(ProtobufCAllocator){allocate_within, release, &budget},
                                     size, bytes);
}

void *proto_unpack(const ProtobufCMessageDescriptor *kind, const void *bytes, size_t size)
{
    return proto_unpack_into(NULL, kind, bytes, size);
}

void *proto_new(const ProtobufCMessageDescriptor *kind)
{
    void *message = alloc_zeroed(1, kind->sizeof_message);
    protobuf_c_message_init(kind, message);
    return message;
}

bool proto_same(const void *one, const void *other)
{
    struct buffer first = {0}, second = {0};
    proto_pack(one, &first);
    proto_pack(other, &second);
    const bool same = first.size == second.size &&
                      memcmp(buffer_text(&first), buffer_text(&second), first.size) == 0;
    buffer_free(&first);
    buffer_free(&second);
    return same;
}

bool proto_same_bytes(ProtobufCBinaryData one, ProtobufCBinaryData other)
{
    return one.len == other.len && (!one.len || memcmp(one.data, other.data, one.len) == 0);
}

size_t proto_value_size(ProtobufCType type)
{
    switch (type) {
    case PROTOBUF_C_TYPE_INT64:
    case PROTOBUF_C_TYPE_SINT64:
    case PROTOBUF_C_TYPE_SFIXED64:
    case PROTOBUF_C_TYPE_UINT64:
    case PROTOBUF_C_TYPE_FIXED64:
    case PROTOBUF_C_TYPE_DOUBLE:
        return sizeof(uint64_t);
    case PROTOBUF_C_TYPE_STRING:
    case PROTOBUF_C_TYPE_MESSAGE:
        return sizeof(void *);
    case PROTOBUF_C_TYPE_BYTES:
        return sizeof(ProtobufCBinaryData);
    default:
        return sizeof(uint32_t);
    }
}

/* From malloc, if there is no arena. */
static void *duplicate(struct arena *arena, const void *memory, size_t size)
{
    if (!size)
        return NULL;
    return arena ? arena_copy(arena, memory, size)
                 : memcpy(alloc_resize(NULL, size, 1), memory, size);
}

/* NOLINTBEGIN(misc-no-recursion): no deeper than unpacking went. */

/* Gives the value memory of its own, as unpacking would have. */
static void detach(struct arena *arena, const ProtobufCFieldDescriptor *field, void *value)
{
    if (field->type == PROTOBUF_C_TYPE_STRING) {
        char **text = value;
        if (*text && **text)
            *text = duplicate(arena, *text, strlen(*text) + 1);
        else
            *text =
                field->default_value ? proto_borrow(field->default_value) : duplicate(arena, "", 1);
    } else if (field->type == PROTOBUF_C_TYPE_BYTES) {
        ProtobufCBinaryData *bytes = value;
        bytes->data = duplicate(arena, bytes->data, bytes->len);
    } else if (field->type == PROTOBUF_C_TYPE_MESSAGE && *(void **)value) {
        *(void **)value = proto_copy_into(arena, *(void **)value);
    }
}

static void detach_list(struct arena *arena, const ProtobufCFieldDescriptor *field, char **list,
                        size_t count)
{
    const size_t size = proto_value_size(field->type);
    *list = duplicate(arena, *list, count * size);
    ProtobufCFieldDescriptor item = *field;
    item.default_value = NULL; /* protobuf-c frees every string of a list */
    for (size_t i = 0; *list && i < count; i++)
        detach(arena, &item, *list + i * size);
}

/* Several times as fast as packing and unpacking, and a task is copied at each of its steps. */
void *proto_copy_into(struct arena *arena, const void *message)
{
    const ProtobufCMessageDescriptor *kind = ((const ProtobufCMessage *)message)->descriptor;
    void *copy = duplicate(arena, message, kind->sizeof_message);
    assert(copy);
    ProtobufCMessage *base = copy;
    base->unknown_fields = duplicate(arena, base->unknown_fields,
                                     base->n_unknown_fields * sizeof *base->unknown_fields);
    for (size_t i = 0; i < base->n_unknown_fields; i++)
        base->unknown_fields[i].data =
            duplicate(arena, base->unknown_fields[i].data, base->unknown_fields[i].len);
    for (size_t i = 0; i < kind->n_fields; i++) {
        const ProtobufCFieldDescriptor *field = &kind->fields[i];
        void *value = (char *)copy + field->offset;
        const void *quantifier = (char *)copy + field->quantifier_offset;
        if (field->label == PROTOBUF_C_LABEL_REPEATED)
            detach_list(arena, field, value, *(const size_t *)quantifier);
        else if (field->type >= PROTOBUF_C_TYPE_STRING &&
                 (!(field->flags & PROTOBUF_C_FIELD_FLAG_ONEOF) ||
                  *(const uint32_t *)quantifier == field->id))
            detach(arena, field, value);
    }
    return copy;
}

/* NOLINTEND(misc-no-recursion) */

void *proto_copy(const void *message)
{
    return proto_copy_into(NULL, message);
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
