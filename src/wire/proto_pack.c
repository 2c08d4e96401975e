/* Encodes a message to the same bytes as protobuf-c does, but in one pass. That library measures a
 * message before it packs it, and a task is packed some ten times on its way through a pool. */
#include "wire/proto.h"

#include <assert.h>
#include <endian.h>
#include <string.h>

enum {
    MAX_VARINT_BYTES = 10,
    FIELD_BYTES = 2 * MAX_VARINT_BYTES, /* a tag, and a number or a length */
};

/* The writer's position is in a local pointer, and the buffer's size is set only when it grows. */
static inline char *reserve(struct buffer *bytes, char *at, size_t size)
{
    if (size < (size_t)(bytes->data + bytes->capacity - at))
        return at;
    bytes->size = (size_t)(at - bytes->data);
    return buffer_reserve(bytes, size);
}

static inline char *put_varint(char *at, uint64_t number)
{
    for (; number >= 128; number >>= 7)
        *at++ = (char)(number | 128);
    *at = (char)number;
    return at + 1;
}

static inline uint64_t load(const void *value, size_t size)
{
    uint32_t narrow;
    uint64_t wide;
    if (size == sizeof narrow)
        return *(uint32_t *)memcpy(&narrow, value, sizeof narrow);
    return *(uint64_t *)memcpy(&wide, value, sizeof wide);
}

static const struct {
    uint8_t wire_type;
    uint8_t size; /* of a number in its struct */
} layouts[] = {
    [PROTOBUF_C_TYPE_INT32] = {PROTOBUF_C_WIRE_TYPE_VARINT, 4},
    [PROTOBUF_C_TYPE_SINT32] = {PROTOBUF_C_WIRE_TYPE_VARINT, 4},
    [PROTOBUF_C_TYPE_SFIXED32] = {PROTOBUF_C_WIRE_TYPE_32BIT, 4},
    [PROTOBUF_C_TYPE_INT64] = {PROTOBUF_C_WIRE_TYPE_VARINT, 8},
    [PROTOBUF_C_TYPE_SINT64] = {PROTOBUF_C_WIRE_TYPE_VARINT, 8},
    [PROTOBUF_C_TYPE_SFIXED64] = {PROTOBUF_C_WIRE_TYPE_64BIT, 8},
    [PROTOBUF_C_TYPE_UINT32] = {PROTOBUF_C_WIRE_TYPE_VARINT, 4},
    [PROTOBUF_C_TYPE_FIXED32] = {PROTOBUF_C_WIRE_TYPE_32BIT, 4},
    [PROTOBUF_C_TYPE_UINT64] = {PROTOBUF_C_WIRE_TYPE_VARINT, 8},
    [PROTOBUF_C_TYPE_FIXED64] = {PROTOBUF_C_WIRE_TYPE_64BIT, 8},
    [PROTOBUF_C_TYPE_FLOAT] = {PROTOBUF_C_WIRE_TYPE_32BIT, 4},
    [PROTOBUF_C_TYPE_DOUBLE] = {PROTOBUF_C_WIRE_TYPE_64BIT, 8},
    [PROTOBUF_C_TYPE_BOOL] = {PROTOBUF_C_WIRE_TYPE_VARINT, 4},
    [PROTOBUF_C_TYPE_ENUM] = {PROTOBUF_C_WIRE_TYPE_VARINT, 4},
    [PROTOBUF_C_TYPE_STRING] = {PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED, 0},
    [PROTOBUF_C_TYPE_BYTES] = {PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED, 0},
    [PROTOBUF_C_TYPE_MESSAGE] = {PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED, 0},
};

static inline char *put_number(char *at, ProtobufCType type, const void *value)
{
    const size_t size = layouts[type].size;
    uint64_t bits = load(value, size);
    if (layouts[type].wire_type != PROTOBUF_C_WIRE_TYPE_VARINT) {
        bits = htole64(bits);
        memcpy(at, &bits, sizeof bits);
        return at + size;
    }
    if (type == PROTOBUF_C_TYPE_INT32 || type == PROTOBUF_C_TYPE_ENUM ||
        type == PROTOBUF_C_TYPE_SINT32)
        bits = (uint64_t)(int64_t)(int32_t)bits;
    if (type == PROTOBUF_C_TYPE_SINT32 || type == PROTOBUF_C_TYPE_SINT64)
        bits = bits << 1 ^ -(bits >> 63);
    return put_varint(at, type == PROTOBUF_C_TYPE_BOOL ? bits != 0 : bits);
}

static inline char *put_tag(struct buffer *bytes, char *at, uint32_t id, unsigned wire_type)
{
    return put_varint(reserve(bytes, at, FIELD_BYTES), (uint64_t)id << 3 | wire_type);
}

static char *put_bytes(struct buffer *bytes, char *at, const void *data, size_t size)
{
    return size ? mempcpy(reserve(bytes, at, size), data, size) : at;
}

/* Fills in the length of what was written from that offset on. One byte was left for it. */
static char *put_length(struct buffer *bytes, char *at, size_t start)
{
    const size_t size = (size_t)(at - bytes->data) - start;
    if (size >= 128) {
        char length[MAX_VARINT_BYTES];
        const size_t extra = (size_t)(put_varint(length, size) - length) - 1;
        at = reserve(bytes, at, extra) + extra;
        memmove(bytes->data + start + extra, bytes->data + start, size);
    }
    put_varint(bytes->data + start - 1, size);
    return at;
}

/* Whether a field that is neither repeated nor in a oneof is left out. */
static inline bool is_unset(ProtobufCType type, const void *value)
{
    if (type == PROTOBUF_C_TYPE_MESSAGE)
        return !*(void *const *)value;
    if (type == PROTOBUF_C_TYPE_STRING)
        return !*(char *const *)value || !**(char *const *)value;
    if (type == PROTOBUF_C_TYPE_BYTES)
        return !((const ProtobufCBinaryData *)value)->len;
    return type == PROTOBUF_C_TYPE_DOUBLE ? *(const double *)value == 0
                                          : !load(value, layouts[type].size);
}

static bool is_chosen(const ProtobufCFieldDescriptor *field, const void *value, uint32_t choice)
{
    const bool is_pointer =
        field->type == PROTOBUF_C_TYPE_MESSAGE || field->type == PROTOBUF_C_TYPE_STRING;
    return choice == field->id && (!is_pointer || (*(void *const *)value &&
                                                   *(void *const *)value != field->default_value));
}

/* NOLINTBEGIN(misc-no-recursion): no deeper than unpacking went. */

static char *put_message(struct buffer *bytes, char *at, const ProtobufCMessage *message);

static char *put_field(struct buffer *bytes, char *at, const ProtobufCFieldDescriptor *field,
                       const void *value)
{
    at = put_tag(bytes, at, field->id, layouts[field->type].wire_type);
    if (field->type == PROTOBUF_C_TYPE_MESSAGE) {
        const ProtobufCMessage *inner = *(void *const *)value;
        const size_t start = (size_t)(++at - bytes->data);
        return put_length(bytes, inner ? put_message(bytes, at, inner) : at, start);
    }
    if (field->type == PROTOBUF_C_TYPE_STRING) {
        const char *text = *(char *const *)value;
        const size_t size = text ? strlen(text) : 0;
        return put_bytes(bytes, put_varint(at, size), text, size);
    }
    if (field->type == PROTOBUF_C_TYPE_BYTES) {
        const ProtobufCBinaryData *data = value;
        return put_bytes(bytes, put_varint(at, data->len), data->data, data->len);
    }
    return put_number(at, field->type, value);
}

static char *put_list(struct buffer *bytes, char *at, const ProtobufCFieldDescriptor *field,
                      const char *list, size_t count)
{
    const size_t size = proto_value_size(field->type);
    if (!(field->flags & PROTOBUF_C_FIELD_FLAG_PACKED)) {
        for (size_t i = 0; i < count; i++)
            at = put_field(bytes, at, field, list + i * size);
        return at;
    }
    at = put_tag(bytes, at, field->id, PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED) + 1;
    const size_t start = (size_t)(at - bytes->data);
    for (size_t i = 0; i < count; i++)
        at = put_number(reserve(bytes, at, MAX_VARINT_BYTES), field->type, list + i * size);
    return put_length(bytes, at, start);
}

static char *put_message(struct buffer *bytes, char *at, const ProtobufCMessage *message)
{
    const ProtobufCFieldDescriptor *field = message->descriptor->fields;
    for (const void *end = field + message->descriptor->n_fields; field != end; field++) {
        const void *value = (const char *)message + field->offset;
        const void *quantifier = (const char *)message + field->quantifier_offset;
        if (field->label == PROTOBUF_C_LABEL_REPEATED) {
            if (*(const size_t *)quantifier)
                at = put_list(bytes, at, field, *(char *const *)value, *(const size_t *)quantifier);
        } else if (field->flags & PROTOBUF_C_FIELD_FLAG_ONEOF
                       ? is_chosen(field, value, *(const uint32_t *)quantifier)
                       : !is_unset(field->type, value)) {
            assert(field->label == PROTOBUF_C_LABEL_NONE); /* all schemas are proto3 */
            at = put_field(bytes, at, field, value);
        }
    }
    for (size_t i = 0; i < message->n_unknown_fields; i++) {
        const ProtobufCMessageUnknownField *unknown = &message->unknown_fields[i];
        at = put_bytes(bytes, put_tag(bytes, at, unknown->tag, unknown->wire_type), unknown->data,
                       unknown->len);
    }
    return at;
}

/* NOLINTEND(misc-no-recursion) */

void proto_pack(const void *message, struct buffer *bytes)
{
    const char *end = put_message(bytes, buffer_reserve(bytes, 0), message);
    buffer_resize(bytes, (size_t)(end - bytes->data));
}
