#include "client/executor/executor.h"

#include "base/file.h"
#include "client/output/presenter.h"
#include "host/guardian/capture.h"
#include "wire/flow.h"
#include "wire/proto.h"
#include "wire/result.h"
#include "wire/spans.h"

#include <errno.h>
#include <poll.h>
#include <sys/socket.h>

enum { QUESTION_BYTES = 1 << 17, CHUNK_BYTES = 1 << 20, UNSENT_BYTES = 64 << 10 };

static bool is_question(const Wire__Message *message)
{
    const Wire__Steer *steer =
        message && message->body_case == WIRE__MESSAGE__BODY_STEER ? message->steer : NULL;
    return steer && steer->question && spans_check((struct spans){steer->spans, steer->n_spans}) &&
           (steer->action == WIRE__STEER__ACTION__WITHDRAW ||
            steer->action == WIRE__STEER__ACTION__INQUIRE);
}

static void on_readable(uv_poll_t *poll, int status, int events)
{
    (void)status, (void)events;
    struct executor *executor = poll->data;
    static char bytes[QUESTION_BYTES];
    const ssize_t size = recv(executor->question_fd, bytes, sizeof bytes, MSG_DONTWAIT);
    if (size < 0 && (errno == EAGAIN || errno == EINTR))
        return;
    Wire__Message *message =
        size > 0 ? proto_unpack(&wire__message__descriptor, bytes, (size_t)size) : NULL;
    if (is_question(message)) {
        executor->asked(executor->context, message->steer);
    } else {
        uv_poll_stop(poll);
        if (executor->kept)
            kept_results_announce_end(executor->kept);
        executor->died(executor->context);
    }
    proto_free(message);
}

void executor_listen(struct executor *executor, uv_loop_t *loop)
{
    if (executor->poll.data)
        return;
    uv_poll_init(loop, &executor->poll, executor->question_fd);
    executor->poll.data = executor;
    uv_poll_start(&executor->poll, UV_READABLE, on_readable);
}

void executor_answer(const struct executor *executor, const Wire__Message *message)
{
    struct buffer bytes = {0};
    proto_pack(MESSAGE(STEERED, steered, message->steered), &bytes);
    send(executor->question_fd, bytes.data, bytes.size, MSG_DONTWAIT | MSG_NOSIGNAL);
    buffer_free(&bytes);
}

void executor_stop(struct executor *executor)
{
    if (executor->poll.data)
        uv_poll_stop(&executor->poll);
    struct pollfd socket = {.fd = executor->question_fd};
    if (poll(&socket, 1, 0) > 0 && (socket.revents & POLLHUP))
        file_remove_tree(executor->directory);
}

/* What is kept comes first, so the program never has a result that its next run would lack. */
bool executor_flush(struct executor *executor, struct error *error)
{
    if (executor->kept && !kept_results_flush(executor->kept, error))
        return false;
    file_write_all(executor->result_fd, executor->unsent.data, executor->unsent.size);
    buffer_free(&executor->unsent);
    return true;
}

/* Output that is not yet in a frame. */
struct outputs {
    struct executor *executor;
    struct buffer bytes[2];
    size_t filling;
};

/* The piece has either a result or a chunk, which gets the output. */
static bool send_piece(struct outputs *outputs, Wire__Piece *piece, struct error *error)
{
    Wire__Output wire[2] = {WIRE__OUTPUT__INIT, WIRE__OUTPUT__INIT};
    Wire__Output **places[] = {piece->result ? &piece->result->out : &piece->chunk->out,
                               piece->result ? &piece->result->err : &piece->chunk->err};
    for (size_t i = 0; i < COUNT_OF(wire); i++) {
        wire[i].data =
            (ProtobufCBinaryData){outputs->bytes[i].size, (void *)outputs->bytes[i].data};
        *places[i] = wire[i].data.len ? &wire[i] : NULL;
    }
    struct executor *executor = outputs->executor;
    proto_pack_frame(MESSAGE(PIECE, piece, piece), &executor->unsent);
    for (size_t i = 0; i < COUNT_OF(wire); i++) {
        buffer_free(&outputs->bytes[i]);
        *places[i] = NULL;
    }
    return executor->unsent.size < UNSENT_BYTES || executor_flush(executor, error);
}

static bool gather(void *context, const char *bytes, size_t size, struct error *error)
{
    struct outputs *outputs = context;
    buffer_add(&outputs->bytes[outputs->filling], bytes, size);
    Wire__Chunk chunk = WIRE__CHUNK__INIT;
    Wire__Piece piece = WIRE__PIECE__INIT;
    piece.chunk = &chunk;
    return outputs->bytes[outputs->filling].size < CHUNK_BYTES ||
           send_piece(outputs, &piece, error);
}

static bool send_outputs(struct executor *executor, struct store *store, Wire__Piece *piece,
                         const Wire__Output *out, const Wire__Output *err, struct error *error)
{
    struct outputs outputs = {.executor = executor};
    bool sent = presenter_walk(store, out, gather, &outputs, error);
    outputs.filling = 1;
    sent = sent && presenter_walk(store, err, gather, &outputs, error) &&
           send_piece(&outputs, piece, error);
    buffer_free(&outputs.bytes[0]);
    buffer_free(&outputs.bytes[1]);
    return sent;
}

static Wire__Result summarise(const Wire__Result *whole)
{
    Wire__Result result = WIRE__RESULT__INIT;
    result.lines = whole->lines;
    result.runtime_us = whole->runtime_us;
    result.streamed_err_bytes = whole->streamed_err_bytes;
    if (!result_failed(whole))
        return result;
    result.host = whole->host;
    result.exit_code = whole->exit_code;
    result.signal = whole->signal;
    result.cause = whole->cause;
    result.trouble = whole->trouble;
    return result;
}

static bool write_result(struct executor *executor, struct store *store, const Wire__Piece *given,
                         Wire__Piece *piece, struct error *error)
{
    const Wire__Result *whole = given->result;
    const Wire__Flow *flow = flow_of(given->task);
    const Wire__Output *out = whole->out;
    if (executor->kept && flow && !result_failed(whole)) {
        if (whole->cause == WIRE__RESULT__CAUSE__REUSED)
            out = kept_results_value(executor->kept, given->task->seq);
        else if (!kept_results_add(executor->kept, flow->recipe, store, out, error))
            return false;
    }
    Wire__Result result = summarise(whole);
    Wire__Piece full = *piece;
    full.result = &result;
    /* What a reused call printed belongs to the run that made it. */
    return send_outputs(executor, store, &full, out,
                        whole->cause == WIRE__RESULT__CAUSE__REUSED ? NULL : whole->err, error);
}

bool executor_write(struct executor *executor, struct store *store, const Wire__Piece *piece,
                    struct error *error)
{
    Wire__Task task = WIRE__TASK__INIT;
    task.seq = piece->task->seq;
    Wire__Piece brief = WIRE__PIECE__INIT;
    brief.task = &task;
    if (!piece->result) {
        Wire__Chunk chunk = WIRE__CHUNK__INIT;
        chunk.first = piece->chunk->first;
        brief.chunk = &chunk;
        return send_outputs(executor, store, &brief, NULL, piece->chunk->err, error);
    }
    const bool written = write_result(executor, store, piece, &brief, error);
    capture_remove_spools(piece->result->out, piece->result->err);
    return written;
}
