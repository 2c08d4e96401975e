#include "client/pool/watch.h"

#include "base/old_libuv.h"
#include "base/text.h"
#include "wire/blobs.h"
#include "wire/proto.h"

#include <assert.h>
#include <inttypes.h>
#include <stdlib.h>

Wire__Request watch_request(uint64_t job)
{
    Wire__Request request = session_request(WIRE__REQUEST__KIND__WATCH, job);
    request.wants_outcomes = request.wants_stall = request.wants_hopeless = true;
    return request;
}

/* Returns the page's reasons as a sentence, or NULL, and asks not to be told the same again. */
static char *take_stall(Wire__Request *request, const Wire__Response *page)
{
    if (!page->n_reasons)
        return NULL;
    request->wants_stall = false;
    request->wants_hopeless = request->wants_hopeless && !page->hopeless;
    struct buffer text = {0};
    buffer_format(&text, "job %" PRIu64 " %s", page->jobs[0]->id,
                  page->hopeless ? "cannot run on any node" : "is waiting");
    for (size_t i = 0; i < page->n_reasons; i++) {
        buffer_add_text(&text, i ? "; " : ": ");
        text_add_printable(&text, page->reasons[i], SIZE_MAX);
    }
    return buffer_take(&text);
}

/* Moves the request past the page. Returns a copy of the job if that was its last page. */
static Wire__JobView *advance(Wire__Request *request, const Wire__Response *page)
{
    request->cursor = page->cursor;
    return page->jobs[0]->ended && !page->more ? proto_copy(page->jobs[0]) : NULL;
}

Wire__JobView *watch_follow(Wire__Request request, watch_source *ask, watch_visitor *visit,
                            void *context, struct error *error)
{
    Wire__JobView *end = NULL;
    for (bool going = true; going && !end;) {
        Wire__Response *page = ask(context, &request, error);
        if (!page)
            return NULL;
        char *stall = take_stall(&request, page);
        going = visit(context, page, stall, error);
        end = going ? advance(&request, page) : NULL;
        free(stall);
        proto_free(page);
    }
    return end;
}

struct watch_waiter {
    struct session *session;
    watch_stalled *stalled;
    void *context;
};

static Wire__Response *ask_session(void *context, const Wire__Request *request, struct error *error)
{
    return session_ask(((const struct watch_waiter *)context)->session, request, error);
}

static bool tell_waiter(void *context, const Wire__Response *page, const char *stall,
                        struct error *error)
{
    const struct watch_waiter *waiter = context;
    return !stall || waiter->stalled(waiter->context, stall, page->hopeless, error);
}

Wire__JobView *watch_await_end(struct session *session, uint64_t job, watch_stalled *stalled,
                               void *context, struct error *error)
{
    Wire__Request request = watch_request(job);
    request.wants_outcomes = false;
    return watch_follow(request, ask_session, tell_waiter,
                        &(struct watch_waiter){session, stalled, context}, error);
}

static void ask_if_due(struct watch *watch)
{
    if (watch->active && !watch->suspended && !watch->page && !watch->call.id)
        session_call_start(watch->session, &watch->call);
}

void watch_start(struct watch *watch, uint64_t job)
{
    assert(!watch->active && !watch->end);
    watch->request.job = job;
    watch->active = true;
    ask_if_due(watch);
}

void watch_suspend(struct watch *watch, bool suspended)
{
    watch->suspended = suspended;
    if (suspended)
        session_call_cancel(watch->session, &watch->call);
    ask_if_due(watch);
}

static void release_blobs(struct watch *watch)
{
    blob_transfer_release(watch->fetch);
    watch->fetch = NULL;
    watch->fetching = false;
}

static void drop_page(struct watch *watch)
{
    old_libuv_idle_stop(&watch->idle);
    release_blobs(watch);
    proto_free(watch->page);
    watch->page = NULL;
}

void watch_stop(struct watch *watch)
{
    if (!watch->active)
        return;
    watch->active = false;
    session_call_cancel(watch->session, &watch->call);
    drop_page(watch);
}

void watch_reset(struct watch *watch)
{
    watch_stop(watch);
    proto_free(watch->end);
    watch->end = NULL;
    watch->request.job = watch->request.cursor = 0;
    watch->suspended = false;
}

/* From the loop, so that no hook runs within another. */
static void on_idle(uv_idle_t *idle)
{
    struct watch *watch = idle->data;
    while (watch->request.wants_outcomes && watch->next < watch->page->n_outcomes) {
        if (watch->held) {
            old_libuv_idle_stop(idle);
            return;
        }
        watch->hooks.outcome(watch->hooks.context, watch->page->outcomes[watch->next++]);
    }
    watch->end = advance(&watch->request, watch->page);
    watch->active = !watch->end;
    drop_page(watch);
    if (watch->end)
        watch->hooks.ended(watch->hooks.context, watch->end);
    ask_if_due(watch);
}

void watch_hold(struct watch *watch, bool held)
{
    watch->held = held;
    if (!held && watch->page && !watch->fetching)
        uv_idle_start(&watch->idle, on_idle);
}

void watch_skip_outcomes(struct watch *watch)
{
    watch->request.wants_outcomes = watch->request.wants_stall = false;
    watch->request.wants_hopeless = false;
    release_blobs(watch);
    watch_hold(watch, false);
}

static void on_fetched(void *context, struct fetch *fetch, const struct error *error)
{
    (void)fetch;
    struct watch *watch = context;
    if (error) {
        struct error named;
        error_format(&named, "cannot fetch a task's output: %s", error->text);
        session_fail(watch->session, named.text);
        return;
    }
    watch->fetching = false;
    watch_hold(watch, watch->held);
}

static void on_page(void *context, Wire__Response *page)
{
    struct watch *watch = context;
    struct error error;
    if (!session_check(&watch->request, page, &error)) {
        session_fail(watch->session, error.text);
        proto_free(page);
        return;
    }
    watch->page = page;
    watch->next = 0;
    struct deque blobs = {0};
    for (size_t i = 0; watch->request.wants_outcomes && i < page->n_outcomes; i++)
        blobs_of_result(page->outcomes[i]->result, &blobs);
    watch->fetching = blobs.count;
    if (watch->fetching)
        watch->fetch = session_start_fetch(watch->session, &blobs, on_fetched, watch);
    if (watch->hooks.slots)
        watch->hooks.slots(watch->hooks.context, page->slots);
    const bool wanted = watch->request.wants_stall || watch->request.wants_hopeless;
    char *stall = wanted ? take_stall(&watch->request, page) : NULL;
    if (stall)
        watch->hooks.stalled(watch->hooks.context, stall, page->hopeless);
    free(stall);
    watch_hold(watch, watch->held);
}

void watch_init(struct watch *watch, struct session *session, const struct watch_hooks *hooks)
{
    *watch = (struct watch){.session = session,
                            .hooks = *hooks,
                            .request = watch_request(0),
                            .call = {&watch->request, watch, .answered = on_page}};
    uv_idle_init(&session->loop, &watch->idle);
    watch->idle.data = watch;
}
