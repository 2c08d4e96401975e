#include "cli/run/stage_follower.h"

#include "base/console.h"
#include "base/file.h"
#include "base/text.h"
#include "client/pool/watch.h"
#include "host/clock.h"
#include "wire/blobs.h"
#include "wire/proto.h"
#include "wire/result.h"
#include "wire/stage_id.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum { LONG_RUN_MS = 1000, PLAIN_COLUMNS = 80 };

struct batch {
    struct stage_follower *stage_follower;
    const Wire__JobView *job;
    struct deque outcomes;
    bool written;
    struct error *error;
};

static bool is_last(const struct stage_follower *stage_follower, const Wire__Outcome *outcome)
{
    return stage_id_index(outcome->job) + 1 == stage_follower->pipeline->count;
}

static void clear_progress(struct stage_follower *stage_follower)
{
    if (stage_follower->shows_progress)
        file_write_all(STDERR_FILENO, "\r\33[K", strlen("\r\33[K"));
    stage_follower->shows_progress = false;
}

static void show_progress(struct stage_follower *stage_follower, const Wire__JobView *job)
{
    struct winsize window;
    if (clock_steady_ms() - stage_follower->start_ms < LONG_RUN_MS ||
        ioctl(STDERR_FILENO, TIOCGWINSZ, &window) != 0 || tcgetpgrp(STDERR_FILENO) != getpgrp())
        return;
    for (size_t i = 0; i < stage_follower->pipeline->count; i++)
        if (stage_follower->pipeline->stages[i].plan.presenter.mid_line)
            return;
    struct buffer counts = {0}, line = {0};
    for (size_t i = 0; i < job->n_stages; i++) {
        const Wire__JobView *stage = job->stages[i];
        if (!stage->ended && stage->total)
            buffer_format(&counts, "%s %" PRIu64 "/%" PRIu64 "  ", stage->stage,
                          stage->done + stage->failed, stage->total);
    }
    buffer_add_text(&line, "\r\33[K");
    text_add_printable(&line, buffer_text(&counts),
                       (window.ws_col > 8 ? window.ws_col : PLAIN_COLUMNS) - 4U);
    stage_follower->shows_progress = file_write_all(STDERR_FILENO, line.data, line.size);
    buffer_free(&counts);
    buffer_free(&line);
}

/* Drops what is not for the user, so that it is not fetched. */
static void trim(const struct stage_follower *stage_follower, const Wire__Outcome *outcome)
{
    const struct presenter *presenter =
        &stage_follower->pipeline->stages[stage_id_index(outcome->job)].plan.presenter;
    if (is_last(stage_follower, outcome) || presenter->results || presenter->files)
        return;
    for (size_t i = 0; i <= outcome->result->n_copies; i++) {
        Wire__Result *copy = proto_borrow(result_copy(outcome->result, i));
        copy->streamed_out_bytes += copy->out ? copy->out->size : 0;
        proto_free(copy->out);
        copy->out = NULL;
    }
}

static void write_outcomes(void *context)
{
    struct batch *batch = context;
    struct stage_follower *stage_follower = batch->stage_follower;
    for (size_t i = 0; batch->written && i < batch->outcomes.count; i++) {
        const Wire__Outcome *outcome = deque_at(&batch->outcomes, i);
        const size_t index = stage_id_index(outcome->job);
        struct presenter *presenter = &stage_follower->pipeline->stages[index].plan.presenter;
        Wire__Piece piece = WIRE__PIECE__INIT;
        piece.task = outcome->task;
        piece.result = outcome->result;
        if (presenter_is_silent(presenter, &piece))
            continue;
        clear_progress(stage_follower);
        presenter->store = stage_follower->job_source.store;
        batch->written =
            presenter_write(presenter, &piece, batch->job->stages[index]->total, batch->error);
        stage_follower->reader_gone = presenter->reader_gone;
    }
}

static bool show(struct batch *batch)
{
    const struct job_source *job_source = &batch->stage_follower->job_source;
    struct deque blobs = {0};
    for (size_t i = 0; i < batch->outcomes.count; i++) {
        const Wire__Outcome *outcome = deque_at(&batch->outcomes, i);
        trim(batch->stage_follower, outcome);
        blobs_of_result(outcome->result, &blobs);
    }
    batch->written = true;
    const bool worked =
        !batch->outcomes.count ||
        job_source->work(job_source->context, &blobs, write_outcomes, batch, batch->error);
    deque_free(&blobs, NULL);
    deque_free(&batch->outcomes, NULL);
    return worked && batch->written;
}

static Wire__Response *ask(void *context, const Wire__Request *request, struct error *error)
{
    struct stage_follower *stage_follower = context;
    Wire__Response *page =
        stage_follower->job_source.ask(stage_follower->job_source.context, request, error);
    bool fits = page && page->jobs[0]->n_stages == stage_follower->pipeline->count;
    for (size_t i = 0; fits && i < page->n_outcomes; i++)
        fits = stage_id_index(page->outcomes[i]->job) < stage_follower->pipeline->count;
    if (!page || fits)
        return page;
    proto_free(page);
    error_format(error, "the coordinator's answer is about other stages");
    return NULL;
}

/* Up to the first task that has no result, unless none will come. */
static bool print_output(struct stage_follower *stage_follower, bool ended, struct error *error)
{
    Wire__Request request =
        session_request(WIRE__REQUEST__KIND__OUTPUT, stage_follower->pipeline->submit.job);
    request.cursor = stage_follower->printed;
    for (bool more = true; more;) {
        Wire__Response *page = ask(stage_follower, &request, error);
        if (!page)
            return false;
        struct batch batch = {stage_follower, page->jobs[0], .error = error};
        size_t count = 0;
        for (; count < page->n_outcomes; count++) {
            if (!ended && page->outcomes[count]->task->id != stage_follower->printed + 1)
                break;
            stage_follower->printed = page->outcomes[count]->task->id;
            deque_push_back(&batch.outcomes, page->outcomes[count]);
        }
        more = page->more && (ended || (count && count == page->n_outcomes));
        request.cursor = page->cursor;
        const bool shown = show(&batch);
        proto_free(page);
        if (!shown)
            return false;
    }
    return true;
}

static bool take_page(void *context, const Wire__Response *page, const char *stall,
                      struct error *error)
{
    struct stage_follower *stage_follower = context;
    const bool ended = page->jobs[0]->ended && !page->more;
    struct batch batch = {stage_follower, page->jobs[0], .error = error};
    bool has_next = false;
    for (size_t i = 0; i < page->n_outcomes; i++) {
        Wire__Outcome *outcome = page->outcomes[i];
        if (is_last(stage_follower, outcome))
            has_next = has_next || outcome->task->id == stage_follower->printed + 1;
        else
            deque_push_back(&batch.outcomes, outcome);
    }
    if (!show(&batch) || ((has_next || ended) && !print_output(stage_follower, ended, error)))
        return false;
    if (!ended)
        show_progress(stage_follower, page->jobs[0]);
    if (!stall)
        return true;
    clear_progress(stage_follower);
    if (page->hopeless) /* a job on this machine has no number to name */
        return fail(error, "%s",
                    stage_follower->job_source.is_pool ? stall : strchr(stall, ':') + 2);
    console_say("%s", stall);
    return true;
}

bool stage_follower_follow(struct stage_follower *stage_follower, struct error *error)
{
    stage_follower->start_ms = clock_steady_ms();
    stage_follower->end = watch_follow(watch_request(stage_follower->pipeline->submit.job), ask,
                                       take_page, stage_follower, error);
    clear_progress(stage_follower);
    return stage_follower->end;
}

bool stage_follower_say_failures(const Wire__JobView *job)
{
    bool failed = false;
    for (size_t i = 0; i < job->n_stages; i++) {
        const Wire__JobView *stage = job->stages[i];
        if (stage->failed && stage->exit_status)
            console_say("stage %s: %" PRIu64 " of %" PRIu64 " task%s failed", stage->stage,
                        stage->failed, stage->total, text_plural(stage->total));
        else if (stage->cause == WIRE__ENDED__CAUSE__STOPPED)
            console_say("stage %s %s", stage->stage, stage->done ? "was stopped" : "did not start");
        else
            continue;
        failed = true;
    }
    return failed;
}
