#include "api/job_reader.h"

#include "api/api.h"
#include "base/file.h"
#include "base/text.h"
#include "client/output/dissent.h"
#include "client/output/presenter.h"
#include "client/pool/pool_job.h"
#include "client/pool/watch.h"
#include "loop/loop.h"
#include "loop/thread.h"
#include "wire/proto.h"
#include "wire/result.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

struct job_reader {
    struct session session;
    FILE *messages;
    int status;
    struct error error; /* once the status is -1 */
    Wire__Request request;
    Wire__Response *page;
    struct fetch *fetch; /* keeps the page's outputs in the store */
    size_t next_outcome;
    size_t next_copy;
};

/* What the session needs of the process while it runs, and the program need not provide. */
struct guard {
    sigset_t pipe_signal, old_mask;
    bool was_pending;
    int stand_ins[STDERR_FILENO + 1]; /* for closed standard streams, whose numbers libuv refuses */
};

static struct guard guard_enter(void)
{
    struct guard guard;
    sigemptyset(&guard.pipe_signal);
    sigaddset(&guard.pipe_signal, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &guard.pipe_signal, &guard.old_mask);
    sigset_t pending;
    sigpending(&pending);
    guard.was_pending = sigismember(&pending, SIGPIPE);
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        guard.stand_ins[fd] = fcntl(fd, F_GETFD) < 0 ? open("/dev/null", O_RDONLY | O_CLOEXEC) : -1;
    return guard;
}

static void guard_leave(struct guard *guard)
{
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        file_close(&guard->stand_ins[fd]);
    if (!guard->was_pending)
        sigtimedwait(&guard->pipe_signal, NULL, &(struct timespec){0});
    pthread_sigmask(SIG_SETMASK, &guard->old_mask, NULL);
}

static void do_nothing(void *context)
{
    (void)context;
}

/* libuv's threads start at their first use, and keep the signal mask of that moment. With all
 * signals blocked, they never receive one that is meant for the program. */
static bool start_thread_pool(struct error *error)
{
    uv_loop_t loop;
    if (!loop_init(&loop, error))
        return false;
    sigset_t all, old_mask;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &old_mask);
    thread_run_aside(&loop, do_nothing, NULL);
    pthread_sigmask(SIG_SETMASK, &old_mask, NULL);
    loop_close(&loop);
    return true;
}

static void say(void *context, const char *text)
{
    const struct job_reader *reader = context;
    if (reader->messages)
        fprintf(reader->messages, "muster: %s\n", text);
}

static bool say_stall(void *reader, const char *text, bool hopeless, struct error *error)
{
    (void)hopeless, (void)error;
    say(reader, text);
    return true;
}

static int await_status(struct job_reader *reader)
{
    struct session *session = &reader->session;
    if (!start_thread_pool(&reader->error) ||
        !session_open_embedded(session, &(struct session_hooks){reader, .warn = say},
                               &reader->error))
        return -1;
    Wire__JobView *end =
        watch_await_end(session, reader->request.job, say_stall, reader, &reader->error);
    const int status = end ? pool_job_waiter_status(end, &reader->error) : -1;
    proto_free(end);
    return status;
}

struct job_reader *job_reader_open(uint64_t job, FILE *messages)
{
    struct job_reader *reader = alloc_zeroed(1, sizeof *reader);
    reader->session.deaf = true; /* so that it may be closed before it has been opened */
    reader->messages = messages;
    reader->request = session_request(WIRE__REQUEST__KIND__OUTPUT, job);
    struct guard guard = guard_enter();
    reader->status = await_status(reader);
    guard_leave(&guard);
    if (reader->status >= 0)
        return reader;
    job_reader_close(reader);
    return NULL;
}

static void drop_page(struct job_reader *reader)
{
    blob_transfer_release(reader->fetch);
    reader->fetch = NULL;
    proto_free(reader->page);
    reader->page = NULL;
    reader->next_outcome = 0;
}

static bool turn_page(struct job_reader *reader)
{
    struct session *session = &reader->session;
    drop_page(reader);
    reader->page = session_ask(session, &reader->request, &reader->error);
    if (!reader->page)
        return false;
    reader->request.cursor = reader->page->cursor;
    struct deque blobs = {0};
    for (size_t i = 0; i < reader->page->n_outcomes; i++) {
        const Wire__Result *first = reader->page->outcomes[i]->result;
        for (size_t copy = 0; copy <= first->n_copies; copy++) {
            const Wire__Result *result = result_copy(first, copy);
            if (result->out && result->out->blob)
                deque_push_back(&blobs, result->out->blob);
            if (result->err && result->err->blob)
                deque_push_back(&blobs, result->err->blob);
        }
    }
    const bool fetched =
        (!blobs.count || session->store || session_open_store(session, NULL, &reader->error)) &&
        session_fetch(session, &blobs, &reader->fetch, &reader->error);
    deque_free(&blobs, NULL);
    return fetched;
}

static bool append(void *buffer, const char *bytes, size_t size, struct error *error)
{
    (void)error;
    buffer_add(buffer, bytes, size);
    return true;
}

static bool load(struct job_reader *reader, const Wire__Output *output, struct buffer *bytes)
{
    return presenter_walk(reader->session.store, output, append, bytes, &reader->error);
}

static void say_trouble(struct job_reader *reader, uint64_t seq, const Wire__Result *result)
{
    if (!reader->messages)
        return;
    struct buffer line = {0};
    dissent_describe(result, seq, &line);
    if (result->trouble[0]) {
        buffer_format(&line, "muster: task %" PRIu64 " failed: ", seq);
        text_add_printable(&line, result->trouble, SIZE_MAX);
        buffer_add_byte(&line, '\n');
    }
    fputs(buffer_text(&line), reader->messages);
    buffer_free(&line);
}

const struct muster_result *job_reader_next(struct job_reader *reader, struct job_result *result)
{
    while (reader->status >= 0 &&
           (!reader->page || reader->next_outcome == reader->page->n_outcomes)) {
        if (reader->page && !reader->page->more)
            return NULL;
        struct guard guard = guard_enter();
        if (!turn_page(reader))
            reader->status = -1;
        guard_leave(&guard);
    }
    if (reader->status < 0)
        return NULL;
    const Wire__Outcome *outcome = reader->page->outcomes[reader->next_outcome];
    const Wire__Result *copy = result_copy(outcome->result, reader->next_copy);
    if (reader->next_copy++ == outcome->result->n_copies) {
        reader->next_copy = 0;
        reader->next_outcome++;
    }
    say_trouble(reader, outcome->task->seq, copy);
    if (load(reader, copy->out, &result->out) && load(reader, copy->err, &result->err))
        return job_result_finish(result, outcome->task, copy);
    reader->status = -1;
    return NULL;
}

int job_reader_close(struct job_reader *reader)
{
    const int status = reader->status;
    if (status < 0) {
        *api_error() = reader->error;
        say(reader, reader->error.text);
    }
    struct guard guard = guard_enter();
    drop_page(reader);
    session_close(&reader->session);
    guard_leave(&guard);
    free(reader);
    return status;
}
