#include "wire/range.h"

#include "wire/proto.h"
#include "wire/quorum.h"
#include "wire/result.h"

#include <assert.h>
#include <string.h>

enum { MAX_VARINT_BYTES = 10 };

bool range_applies(const Wire__Job *spec)
{
    return spec->function && !spec->stage && !spec->together && !spec->balance &&
           !quorum_duplicates(spec);
}

static void add_number(struct buffer *bytes, uint64_t number)
{
    char *start = buffer_reserve(bytes, MAX_VARINT_BYTES), *end = start;
    for (; number >= 0x80; number >>= 7)
        *end++ = (char)(number | 0x80);
    *end++ = (char)number;
    buffer_resize(bytes, bytes->size + (size_t)(end - start));
}

/* UINT64_MAX if the bytes end first. */
static uint64_t take_number(ProtobufCBinaryData *bytes)
{
    uint64_t number = 0;
    for (unsigned shift = 0; bytes->len && shift < 64; shift += 7) {
        const uint8_t byte = *bytes->data++;
        bytes->len--;
        number |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return number;
    }
    return UINT64_MAX;
}

static ProtobufCBinaryData take_args(ProtobufCBinaryData *packed)
{
    const uint64_t size = take_number(packed);
    const ProtobufCBinaryData args = {MIN(size, packed->len), packed->data};
    packed->data += args.len;
    packed->len -= args.len;
    return args;
}

void range_add_args(struct buffer *packed, const void *args, size_t size)
{
    add_number(packed, size);
    buffer_add(packed, args, size);
}

void range_set_args(Wire__Task *task, ProtobufCBinaryData packed, uint32_t count)
{
    task->count = count > 1 ? count : 0;
    task->args = count > 1 ? packed : take_args(&packed);
}

Wire__Task range_part(const Wire__Task *task, uint32_t first, uint32_t count)
{
    assert(count && first + count <= range_count(task));
    Wire__Task part = *task;
    if (count == range_count(task))
        return part;
    part.id += first;
    part.seq += first;
    part.lease += part.lease ? first : 0;
    ProtobufCBinaryData packed = task->args;
    for (uint32_t i = 0; i < first; i++)
        take_args(&packed);
    if (first + count < task->count) {
        ProtobufCBinaryData rest = packed;
        for (uint32_t i = 0; i < count; i++)
            take_args(&rest);
        packed.len -= rest.len;
    }
    range_set_args(&part, packed, count);
    return part;
}

Wire__Task *range_split(Wire__Task *task, uint32_t count)
{
    const Wire__Task front = range_part(task, 0, count);
    Wire__Task rest = range_part(task, count, task->count - count);
    Wire__Task *copy = proto_copy(&front);
    rest.args.data = memmove(task->args.data, rest.args.data, rest.args.len);
    *task = rest;
    return copy;
}

/* A line is the runtime, doubled, and plus one if the sizes of both outputs follow. */
void range_write(struct range_writer *writer, uint64_t runtime_us,
                 const ProtobufCBinaryData outputs[2])
{
    const bool wrote = outputs[0].len || outputs[1].len;
    writer->count++;
    writer->runtime_us += runtime_us;
    add_number(&writer->lines, runtime_us * 2 + wrote);
    for (size_t i = 0; wrote && i < 2; i++) {
        add_number(&writer->lines, outputs[i].len);
        buffer_add(&writer->bytes[i], outputs[i].data, outputs[i].len);
    }
}

/* NULL if it is empty. */
static Wire__Output *fill_output(Wire__Output *output, const void *bytes, size_t size)
{
    if (!size)
        return NULL;
    *output = (Wire__Output)WIRE__OUTPUT__INIT;
    output->data = (ProtobufCBinaryData){size, proto_borrow(bytes)};
    output->size = size;
    return output;
}

void range_writer_fill(struct range_writer *writer, Wire__Result *result)
{
    assert(writer->count);
    result->count = writer->count > 1 ? writer->count : 0;
    result->lines = (ProtobufCBinaryData){result->count ? writer->lines.size : 0,
                                          (uint8_t *)writer->lines.data};
    result->runtime_us = writer->runtime_us;
    result->out = fill_output(&writer->outputs[0], writer->bytes[0].data, writer->bytes[0].size);
    result->err = fill_output(&writer->outputs[1], writer->bytes[1].data, writer->bytes[1].size);
}

void range_writer_free(struct range_writer *writer)
{
    buffer_free(&writer->lines);
    buffer_free(&writer->bytes[0]);
    buffer_free(&writer->bytes[1]);
    *writer = (struct range_writer){0};
}

void range_open(struct range_reader *reader, const Wire__Task *task, const Wire__Result *result)
{
    assert(!result || range_result_count(result) == range_count(task));
    reader->task = *task;
    reader->whole_task = task;
    reader->whole_result = result;
    reader->index = 0;
    reader->args = task->args;
    reader->taken[0] = reader->taken[1] = 0;
    if (result) {
        reader->result = *result;
        reader->lines = result->lines;
    }
}

/* A local run's ledger keeps the lines of a range, but not its output. */
static Wire__Output *take_output(struct range_reader *reader, size_t stream,
                                 const Wire__Output *whole)
{
    const uint64_t size = take_number(&reader->lines);
    if (!whole || size > whole->data.len - reader->taken[stream])
        return NULL;
    reader->taken[stream] += size;
    return fill_output(&reader->outputs[stream], whole->data.data + reader->taken[stream] - size,
                       size);
}

static void read_line(struct range_reader *reader)
{
    const Wire__Result *whole = reader->whole_result;
    Wire__Result *result = &reader->result;
    const uint64_t line = take_number(&reader->lines);
    result->count = 0;
    result->lines.len = 0;
    result->task = whole->task + reader->index;
    result->lease = whole->lease + reader->index;
    result->start_unix_us += reader->index ? result->runtime_us : 0;
    result->runtime_us = line / 2;
    result->out = line % 2 ? take_output(reader, 0, whole->out) : NULL;
    result->err = line % 2 ? take_output(reader, 1, whole->err) : NULL;
}

bool range_next(struct range_reader *reader)
{
    const Wire__Task *whole = reader->whole_task;
    if (reader->index == range_count(whole))
        return false;
    if (whole->count) {
        reader->task.count = 0;
        reader->task.id = whole->id + reader->index;
        reader->task.seq = whole->seq + reader->index;
        reader->task.args = take_args(&reader->args);
        if (reader->whole_result)
            read_line(reader);
    }
    reader->index++;
    return true;
}

static bool is_count(uint32_t count)
{
    return count > 1 && count <= RANGE_MAX_TASKS;
}

bool range_check_task(const Wire__Task *task)
{
    if (!task->count)
        return true;
    if (!is_count(task->count) || task->id > INT64_MAX || (task->spec && task->spec->n_command) ||
        task->n_files || task->input_blob || task->input_data.len || task->replaces ||
        task->trouble[0])
        return false;
    ProtobufCBinaryData packed = task->args;
    for (uint32_t i = 0; i < task->count; i++) {
        const uint64_t size = take_number(&packed);
        if (size > packed.len)
            return false;
        packed.data += size;
        packed.len -= size;
    }
    return packed.len == 0;
}

bool range_check_result(const Wire__Result *result)
{
    if (!result->count || result->kind != WIRE__RESULT__KIND__RAN)
        return !result->count || is_count(result->count);
    if (!is_count(result->count) || result_failed(result) || !result_is_inline(result))
        return false;
    ProtobufCBinaryData lines = result->lines;
    uint64_t left[] = {result->out ? result->out->size : 0, result->err ? result->err->size : 0};
    for (uint32_t i = 0; i < result->count; i++) {
        const uint64_t line = take_number(&lines);
        for (size_t stream = 0; line % 2 && stream < 2; stream++) {
            const uint64_t size = take_number(&lines);
            if (size > left[stream])
                return false;
            left[stream] -= size;
        }
    }
    return !lines.len && !left[0] && !left[1];
}
