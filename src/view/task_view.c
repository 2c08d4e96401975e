#include "view/task_view.h"

#include "view/listing.h"
#include "view/task_row.h"
#include "wire/proto.h"
#include "wire/result.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

enum {
    SHOWN_BYTES = 32 << 10, /* of each output */
    SHOWN_ATTEMPTS = 20,
    MAX_FETCHED_BYTES = 32 << 20, /* a blob comes only whole */
    FETCH_MS = 20000,
};

static const char *const stream_names[] = {"stdout", "stderr"};

/* The bytes are the last of an output that has that size. */
static void set_stream(json_t *output, size_t stream, ProtobufCBinaryData bytes, uint64_t size)
{
    if (bytes.len > SHOWN_BYTES)
        bytes = (ProtobufCBinaryData){SHOWN_BYTES, bytes.data + bytes.len - SHOWN_BYTES};
    json_object_set_new(output, stream_names[stream], sanitize_json_output(bytes, size));
    if (size > bytes.len)
        json_object_set_new(output, "cut", json_true());
}

static json_t *new_output(void)
{
    return json_pack("{ss ss sb}", "stdout", "", "stderr", "", "cut", false);
}

/* For an attempt, which keeps only the ends of a failure, and not their sizes. */
static json_t *ends_json(const Wire__AttemptView *attempt)
{
    json_t *output = new_output();
    const ProtobufCBinaryData ends[] = {attempt->out_end, attempt->err_end};
    for (size_t i = 0; i < COUNT_OF(ends); i++) {
        set_stream(output, i, ends[i], ends[i].len);
        if (ends[i].len == RESULT_END_BYTES)
            json_object_set_new(output, "cut", json_true());
    }
    return output;
}

/* Returns whether the excerpt reaches the end of both outputs. */
static bool take_excerpt(struct task_view *task_view, const Wire__Excerpt *excerpt)
{
    const uint64_t sizes[] = {excerpt->out_size,
                              excerpt->size - MIN(excerpt->size, excerpt->out_size)};
    const uint64_t ends[] = {excerpt->out_offset + excerpt->out.len,
                             excerpt->err_offset + excerpt->err.len};
    json_decref(task_view->output);
    task_view->output = new_output();
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        set_stream(task_view->output, i, i ? excerpt->err : excerpt->out, ends[i]);
        task_view->offsets[i] = sizes[i] - MIN(sizes[i], SHOWN_BYTES);
    }
    return ends[0] + ends[1] >= excerpt->size;
}

/* The first answer tells the sizes, so that a second can skip to the end. */
static bool read_live(struct task_view *task_view, struct view_source *view_source,
                      Wire__Request request, struct error *error)
{
    Wire__Excerpt place = WIRE__EXCERPT__INIT, *places[] = {&place};
    place.seq = task_view->seq;
    place.start_unix_us = task_view->start_unix_us;
    request.kind = WIRE__REQUEST__KIND__LIVE;
    request.excerpts = places;
    request.n_excerpts = 1;
    bool at_end = false;
    for (int tries = 0; tries < 2 && !at_end; tries++) {
        place.out_offset = task_view->offsets[0];
        place.err_offset = task_view->offsets[1];
        Wire__Response *page = view_source_ask(view_source, &request, error);
        if (!page)
            return false;
        at_end = !page->n_excerpts || take_excerpt(task_view, page->excerpts[0]);
        proto_free(page);
    }
    return true;
}

/* With a session of its own, so that the temporary store is gone at once. */
static bool read_blob_end(Wire__Blob *blob, struct buffer *end)
{
    struct session session;
    struct error error;
    struct deque blobs = {0};
    struct fetch *fetch = NULL;
    deque_push_back(&blobs, blob);
    char *path = NULL;
    if (session_open_deaf_within(&session, FETCH_MS, &error) &&
        session_open_store(&session, NULL, &error) &&
        session_fetch(&session, &blobs, &fetch, &error))
        path = store_locate(session.store, blob);
    const int fd = path ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    const size_t size = MIN(blob->size, SHOWN_BYTES);
    const bool whole = fd >= 0 && pread(fd, buffer_reserve(end, size), size,
                                        (off_t)(blob->size - size)) == (ssize_t)size;
    if (whole)
        buffer_resize(end, size);
    if (fd >= 0)
        close(fd);
    free(path);
    blob_transfer_release(fetch);
    deque_free(&blobs, NULL);
    session_close(&session);
    return whole;
}

/* kept is the end that the attempt has, which serves where the blob is out of reach. */
static void set_stored_stream(json_t *output, size_t stream, const Wire__Output *stored,
                              ProtobufCBinaryData kept)
{
    struct buffer end = {0};
    if (!stored || !stored->blob)
        kept = stored ? stored->data : kept;
    else if (stored->blob->size <= MAX_FETCHED_BYTES && read_blob_end(stored->blob, &end))
        kept = (ProtobufCBinaryData){end.size, (uint8_t *)end.data};
    set_stream(output, stream, kept, stored ? stored->size : kept.len);
    buffer_free(&end);
}

static bool read_stored(struct task_view *task_view, struct view_source *view_source,
                        const char *stage, const Wire__AttemptView *attempt, struct error *error)
{
    Wire__Request request = session_request(WIRE__REQUEST__KIND__OUTPUT, task_view->job);
    request.stage = proto_borrow(stage);
    request.seq = task_view->seq;
    Wire__Response *page = view_source_ask(view_source, &request, error);
    if (!page)
        return false;
    const Wire__Result *result = page->n_outcomes ? page->outcomes[0]->result : NULL;
    json_decref(task_view->output);
    task_view->output = result ? new_output() : ends_json(attempt);
    task_view->is_final = result;
    if (result) {
        set_stored_stream(task_view->output, 0, result->out, attempt->out_end);
        set_stored_stream(task_view->output, 1, result->err, attempt->err_end);
    }
    proto_free(page);
    return true;
}

static bool read_output(struct task_view *task_view, struct view_source *view_source,
                        const Wire__Request *request, const char *stage,
                        const Wire__AttemptView *attempt, struct error *error)
{
    if (task_view->job != request->job || task_view->stage_index != request->stage_index ||
        task_view->seq != request->seq || task_view->start_unix_us != attempt->start_unix_us) {
        task_view_free(task_view);
        *task_view = (struct task_view){request->job, request->seq, attempt->start_unix_us,
                                        request->stage_index, .output = new_output()};
    }
    if (attempt->state == WIRE__ATTEMPT_VIEW__STATE__RUNNING)
        return read_live(task_view, view_source, *request, error);
    return task_view->is_final || read_stored(task_view, view_source, stage, attempt, error);
}

/* The last few of those before the latest. */
static json_t *earlier_json(struct view_source *view_source, Wire__Request request,
                            const Wire__Response *latest, struct error *error)
{
    const uint32_t number = latest->attempts[0]->number;
    if (number <= 1)
        return json_array();
    request.kind = WIRE__REQUEST__KIND__ATTEMPTS;
    request.cursor = latest->cursor;
    request.after_attempt = number - MIN(number, SHOWN_ATTEMPTS);
    Wire__Response *page = view_source_ask(view_source, &request, error);
    json_t *earlier = page ? json_array() : NULL;
    for (size_t i = 0; page && i < page->n_attempts && page->attempts[i]->number < number; i++) {
        json_t *row = task_row_shown(page->attempts[i]);
        json_object_set_new(row, "output", ends_json(page->attempts[i]));
        json_array_append_new(earlier, row);
    }
    proto_free(page);
    return earlier;
}

json_t *task_view_take(struct task_view *task_view, struct view_source *view_source, uint64_t job,
                       const char *stage, uint64_t seq, struct error *error)
{
    Wire__Request request = session_request(WIRE__REQUEST__KIND__PROGRESS, job);
    request.seq = seq;
    Wire__Response *page = (seq || fail(error, "the number of a task is missing")) &&
                                   listing_find_stage(view_source, stage, &request, error)
                               ? view_source_ask(view_source, &request, error)
                               : NULL;
    json_t *earlier = page && (page->n_attempts || fail(error, "the job has no such task"))
                          ? earlier_json(view_source, request, page, error)
                          : NULL;
    json_t *task = earlier ? task_row_shown(page->attempts[0]) : NULL;
    if (task) {
        /* The attempts are worth showing also while the task's node does not answer. */
        struct error why;
        const bool has_output =
            read_output(task_view, view_source, &request, stage, page->attempts[0], &why);
        json_object_set_new(task, "earlier", earlier);
        json_object_set_new(task, "output", json_deep_copy(task_view->output));
        json_object_set_new(task, "output_trouble",
                            sanitize_json(has_output ? ""
                                          : view_source->session.late
                                              ? "its node does not answer, so this output is old"
                                              : why.text));
    }
    proto_free(page);
    return task;
}

void task_view_free(struct task_view *task_view)
{
    json_decref(task_view->output);
}
