#include "sim/cluster/transcript.h"

#include "base/hash.h"
#include "sim/cluster/sim.h"
#include "wire/proto.h"

#include <inttypes.h>
#include <stdarg.h>
#include <string.h>

static void add_heading(const struct sim *sim, const char *who, struct buffer *line)
{
    buffer_format(line, "%" PRIu64 ".%03" PRIu64 " %s: ", sim->now_ms / 1000, sim->now_ms % 1000,
                  who);
}

void transcript_tell(struct sim *sim, const char *who, const char *format, ...)
{
    struct transcript *transcript = &sim->transcript;
    char text[1536];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    const size_t start = transcript->text.size;
    add_heading(sim, who, &transcript->text);
    buffer_add_text(&transcript->text, text);
    buffer_add_byte(&transcript->text, '\n');
    transcript->hash =
        hash_add(transcript->hash, transcript->text.data + start, transcript->text.size - start);
    if (transcript->trace)
        fputs(transcript->text.data + start, transcript->trace);
}

static void add_fields(struct buffer *line, const ProtobufCMessage *message);

/* Defaults are left out, as on the wire. */
// NOLINTNEXTLINE(misc-no-recursion): as deep as the schema, which has no cycle
static void add_value(struct buffer *line, const ProtobufCFieldDescriptor *field, const void *value)
{
    static const char zeros[sizeof(ProtobufCBinaryData)];
    const size_t width = proto_value_size(field->type);
    if (memcmp(value, zeros, width) == 0 || field->type == PROTOBUF_C_TYPE_BYTES)
        return;
    if (field->type == PROTOBUF_C_TYPE_MESSAGE) {
        buffer_format(line, " %s{", field->name);
        add_fields(line, *(ProtobufCMessage *const *)value);
        buffer_add_text(line, " }");
    } else if (field->type == PROTOBUF_C_TYPE_STRING) {
        if (**(char *const *)value)
            buffer_format(line, " %s='%s'", field->name, *(char *const *)value);
    } else if (field->type == PROTOBUF_C_TYPE_DOUBLE) {
        buffer_format(line, " %s=%g", field->name, *(const double *)value);
    } else if (width == sizeof(uint64_t)) {
        buffer_format(line, " %s=%" PRIu64, field->name, *(const uint64_t *)value);
    } else {
        buffer_format(line, " %s=%" PRId32, field->name, *(const int32_t *)value);
    }
}

// NOLINTNEXTLINE(misc-no-recursion)
static void add_fields(struct buffer *line, const ProtobufCMessage *message)
{
    for (unsigned i = 0; i < message->descriptor->n_fields; i++) {
        const ProtobufCFieldDescriptor *field = &message->descriptor->fields[i];
        const void *value = (const char *)message + field->offset;
        const void *quantifier = (const char *)message + field->quantifier_offset;
        if (field->label == PROTOBUF_C_LABEL_REPEATED) {
            for (size_t k = 0; k < *(const size_t *)quantifier; k++)
                add_value(line, field, *(char *const *)value + k * proto_value_size(field->type));
        } else if (!(field->flags & PROTOBUF_C_FIELD_FLAG_ONEOF) ||
                   *(const uint32_t *)quantifier == field->id) {
            add_value(line, field, value);
        }
    }
}

void transcript_trace(struct sim *sim, const char *who, const char *verb, const void *message,
                      const void *bytes, size_t size)
{
    struct transcript *transcript = &sim->transcript;
    transcript->hash = hash_add(transcript->hash ^ sim->now_ms, bytes, size);
    if (!transcript->trace)
        return;
    struct buffer line = {0};
    add_heading(sim, who, &line);
    buffer_add_text(&line, verb);
    add_fields(&line, message);
    fprintf(transcript->trace, "%s\n", line.data);
    buffer_free(&line);
}
