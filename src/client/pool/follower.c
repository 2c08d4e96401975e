#include "client/pool/follower.h"

#include "base/alloc.h"
#include "wire/proto.h"

#include <stdlib.h>
#include <sys/param.h>

enum {
    PAUSE_MS = 200,
    FIRST_PAUSE_MS = 55,      /* after which the coordinator knows of a task that started at once */
    MAX_LINE_BYTES = 1 << 20, /* a longer line is passed on in parts */
};

/* In one attempt. */
struct place {
    Wire__Excerpt offsets;
    Wire__Task *task;
    struct buffer unended[2]; /* of each stream, what follows its last whole line */
    bool has_printed;
    uint64_t first_size; /* of its output, when that was first seen */
};

static void place_free(void *pointer)
{
    struct place *place = pointer;
    if (!place)
        return;
    proto_free(place->task);
    buffer_free(&place->unended[0]);
    buffer_free(&place->unended[1]);
    free(place);
}

static void pass_on(const struct follower *follower, struct place *place, size_t stream,
                    ProtobufCBinaryData bytes)
{
    struct buffer *unended = &place->unended[stream];
    buffer_add(unended, bytes.data, bytes.len);
    size_t size = unended->size;
    while (follower->whole_lines && unended->size < MAX_LINE_BYTES && size &&
           unended->data[size - 1] != '\n' && unended->data[size - 1] != '\r')
        size--;
    if (!size)
        return;
    Wire__Output output = WIRE__OUTPUT__INIT;
    output.data = (ProtobufCBinaryData){size, (uint8_t *)unended->data};
    output.size = size;
    Wire__Chunk chunk = WIRE__CHUNK__INIT;
    *(stream ? &chunk.err : &chunk.out) = &output;
    chunk.first = !place->has_printed;
    chunk.slot = place->offsets.slot;
    place->has_printed = true;
    follower->printed(follower->context, place->task, &chunk);
    struct buffer rest = {0};
    buffer_add(&rest, unended->data + size, unended->size - size);
    buffer_free(unended);
    *unended = rest;
}

static void take_excerpt(struct follower *follower, const Wire__Excerpt *excerpt)
{
    struct place *place = map_get(&follower->places, excerpt->seq);
    if (excerpt->task && (!place || place->offsets.start_unix_us != excerpt->start_unix_us)) {
        place_free(place);
        place = alloc_zeroed(1, sizeof *place);
        *place = (struct place){WIRE__EXCERPT__INIT, .task = proto_copy(excerpt->task),
                                .first_size = excerpt->size};
        place->offsets.seq = excerpt->seq;
        place->offsets.start_unix_us = excerpt->start_unix_us;
        place->offsets.slot = excerpt->slot;
        map_put(&follower->places, excerpt->seq, place);
    }
    Wire__Excerpt *offsets = place ? &place->offsets : NULL;
    if (!place || offsets->start_unix_us != excerpt->start_unix_us ||
        offsets->out_offset != excerpt->out_offset || offsets->err_offset != excerpt->err_offset)
        return;
    if (follower->input &&
        (excerpt->in_offset != offsets->in_offset || excerpt->in_ends != offsets->in_ends))
        follower->pause_ms = 0;
    offsets->in_offset = excerpt->in_offset;
    offsets->in_ends = excerpt->in_ends;
    offsets->out_offset += excerpt->out.len;
    offsets->err_offset += excerpt->err.len;
    if (!follower->errors_only)
        pass_on(follower, place, 0, excerpt->out);
    pass_on(follower, place, 1, excerpt->err);
}

static void ask(uv_timer_t *timer)
{
    struct follower *follower = timer->data;
    if (follower->held || follower->call.id)
        return;
    Wire__Request *request = &follower->request;
    while (request->n_excerpts)
        proto_free(request->excerpts[--request->n_excerpts]);
    request->excerpts =
        alloc_resize(request->excerpts, follower->places.count + 1, sizeof(Wire__Excerpt *));
    size_t cursor = 0;
    for (const struct place *place; (place = map_next(&follower->places, &cursor));)
        request->excerpts[request->n_excerpts++] = proto_copy(&place->offsets);
    struct error error;
    if (follower->input && request->n_excerpts && !request->excerpts[0]->in_ends &&
        !live_input_offer(follower->input, request->excerpts[0], &error))
        follower->failed(follower->context, error.text);
    map_free(&follower->ended, NULL);
    session_call_start(follower->session, &follower->call);
}

static void on_answer(void *context, Wire__Response *response)
{
    struct follower *follower = context;
    struct error error;
    if (!session_check(&follower->request, response, &error))
        session_fail(follower->session, error.text);
    bool is_behind = false, lags = false;
    for (size_t i = 0; i < response->n_excerpts; i++) {
        const Wire__Excerpt *excerpt = response->excerpts[i];
        const uint64_t end =
            excerpt->out_offset + excerpt->out.len + excerpt->err_offset + excerpt->err.len;
        const struct place *place = map_get(&follower->places, excerpt->seq);
        is_behind = is_behind || end < excerpt->size;
        lags = lags || end < (place ? place->first_size : excerpt->size);
        if (!follower->held && !map_get(&follower->ended, excerpt->seq))
            take_excerpt(follower, excerpt);
    }
    follower->has_caught_up = !lags;
    proto_free(response);
    uv_timer_start(&follower->timer, ask, is_behind ? 0 : follower->pause_ms, PAUSE_MS);
    follower->pause_ms = MIN(2 * follower->pause_ms + 1, PAUSE_MS);
}

void follower_start(struct follower *follower, uint64_t job, uint32_t stage_index, uint64_t seq)
{
    follower->request = session_request(WIRE__REQUEST__KIND__LIVE, job);
    follower->request.stage_index = stage_index;
    follower->request.seq = seq;
    /* A task that waits for its input is idle, so the pauses are short while that moves. */
    follower->pause_ms = follower->input ? 1 : PAUSE_MS;
    follower->call = (struct session_call){&follower->request, follower, .answered = on_answer};
    uv_timer_init(&follower->session->loop, &follower->timer);
    follower->timer.data = follower;
    uv_timer_start(&follower->timer, ask, follower->is_new_job ? FIRST_PAUSE_MS : 0, PAUSE_MS);
}

void follower_hold(struct follower *follower, bool held)
{
    follower->held = held;
}

static Wire__Output *skip(const Wire__Output *whole, uint64_t *bytes, Wire__Output *rest)
{
    *bytes = MIN(*bytes, whole ? whole->size : 0);
    if (!whole)
        return NULL;
    *rest = *whole;
    rest->offset = *bytes;
    rest->size -= *bytes;
    return rest;
}

void follower_end(struct follower *follower, uint64_t seq, const Wire__Result *result,
                  struct follower_rest *rest)
{
    rest->result = *result;
    if (follower->call.id)
        map_put(&follower->ended, seq, follower);
    struct place *place = map_take(&follower->places, seq);
    if (place && place->offsets.start_unix_us == result->start_unix_us && !result->count) {
        rest->result.streamed_out_bytes =
            follower->errors_only ? 0 : place->offsets.out_offset - place->unended[0].size;
        rest->result.streamed_err_bytes = place->offsets.err_offset - place->unended[1].size;
        rest->result.out = skip(result->out, &rest->result.streamed_out_bytes, &rest->outputs[0]);
        rest->result.err = skip(result->err, &rest->result.streamed_err_bytes, &rest->outputs[1]);
    }
    place_free(place);
}

void follower_stop(struct follower *follower)
{
    if (!follower->timer.data)
        return;
    follower->held = true;
    uv_timer_stop(&follower->timer);
    session_call_cancel(follower->session, &follower->call);
    Wire__Request *request = &follower->request;
    while (request->n_excerpts)
        proto_free(request->excerpts[--request->n_excerpts]);
    free(request->excerpts);
    request->excerpts = NULL;
    map_free(&follower->places, place_free);
    map_free(&follower->ended, NULL);
}
