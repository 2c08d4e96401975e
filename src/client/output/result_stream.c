#include "client/output/result_stream.h"

#include "base/file.h"
#include "wire/message.h"
#include "wire/proto.h"

enum { CHUNK_BYTES = 1 << 20, UNSENT_BYTES = 64 << 10 };

struct result_stream {
    int fd;
    struct buffer *unsent;
    struct buffer out, err; /* not yet in a frame */
    struct buffer *filling;
};

bool result_stream_flush(int fd, struct buffer *unsent, struct error *error)
{
    const bool sent = file_write_all(fd, unsent->data, unsent->size) ||
                      fail_errno(error, "cannot write to the program");
    buffer_free(unsent);
    return sent;
}

bool result_stream_write_job(int fd, uint64_t job, struct error *error)
{
    Wire__Stored stored = WIRE__STORED__INIT;
    stored.job = job;
    stored.sealed = true;
    struct buffer frame = {0};
    proto_pack_frame(MESSAGE(STORED, stored, &stored), &frame);
    return result_stream_flush(fd, &frame, error);
}

static Wire__Output output_of(const struct buffer *bytes)
{
    Wire__Output output = WIRE__OUTPUT__INIT;
    output.data = (ProtobufCBinaryData){bytes->size, (uint8_t *)bytes->data};
    output.size = bytes->size;
    return output;
}

/* Sends the output that has gathered: with the result if there is one, and else as a chunk. */
static bool send_piece(struct result_stream *stream, Wire__Task *task, const Wire__Result *result,
                       struct error *error)
{
    Wire__Output out = output_of(&stream->out), err = output_of(&stream->err);
    Wire__Result whole = result ? *result : (Wire__Result)WIRE__RESULT__INIT;
    Wire__Chunk chunk = WIRE__CHUNK__INIT;
    whole.out = chunk.out = out.size ? &out : NULL;
    whole.err = chunk.err = err.size ? &err : NULL;
    Wire__Piece piece = WIRE__PIECE__INIT;
    piece.task = task;
    piece.result = result ? &whole : NULL;
    piece.chunk = result ? NULL : &chunk;
    proto_pack_frame(MESSAGE(PIECE, piece, &piece), stream->unsent);
    buffer_free(&stream->out);
    buffer_free(&stream->err);
    return stream->unsent->size < UNSENT_BYTES ||
           result_stream_flush(stream->fd, stream->unsent, error);
}

static bool gather(void *context, const char *bytes, size_t size, struct error *error)
{
    struct result_stream *stream = context;
    buffer_add(stream->filling, bytes, size);
    return stream->filling->size < CHUNK_BYTES || send_piece(stream, NULL, NULL, error);
}

bool result_stream_write(int fd, struct buffer *unsent, const struct record *record,
                         struct error *error)
{
    Wire__Task task = WIRE__TASK__INIT;
    task.seq = record->values.seq;
    task.args =
        (ProtobufCBinaryData){record->values.args.size, proto_borrow(record->values.args.data)};
    Wire__Result result = WIRE__RESULT__INIT;
    result.host = proto_borrow(record->host);
    result.runtime_us = record->runtime_us;
    result.exit_code = record->exit_code;
    result.signal = record->signal;
    result.cause = record->blocked ? WIRE__RESULT__CAUSE__BLOCKED : WIRE__RESULT__CAUSE__OTHER;
    struct result_stream stream = {.fd = fd, .unsent = unsent, .filling = &stream.out};
    bool written = record_output_walk(&record->out, gather, &stream, error);
    stream.filling = &stream.err;
    written = written && record_output_walk(&record->err, gather, &stream, error) &&
              send_piece(&stream, &task, &result, error);
    buffer_free(&stream.out);
    buffer_free(&stream.err);
    return written;
}
