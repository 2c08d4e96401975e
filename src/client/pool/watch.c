#include "client/pool/watch.h"

#include "wire/blobs.h"
#include "wire/proto.h"

void watch_init(struct watch *watch, struct session *session, const struct watch_hooks *hooks)
{
    *watch = (struct watch){.session = session,
                            .hooks = *hooks,
                            .request = session_request(WIRE__REQUEST__KIND__WATCH, 0)};
    watch->request.wants_outcomes = watch->request.wants_stall = true;
    watch->request.wants_hopeless = true;
    uv_idle_init(&session->loop, &watch->idle);
    watch->idle.data = watch;
}

void watch_relink(struct watch *watch)
{
    if (watch->asking)
        session_send(watch->session, MESSAGE(REQUEST, request, &watch->request));
}

void watch_start(struct watch *watch, uint64_t job)
{
    watch->request.job = job;
    watch->asking = true;
    watch_relink(watch);
}

static void release_blobs(struct watch *watch)
{
    blob_transfer_release(watch->fetch);
    watch->fetch = NULL;
    watch->fetching = false;
}

void watch_stop(struct watch *watch)
{
    uv_idle_stop(&watch->idle);
    release_blobs(watch);
    proto_free(watch->page);
    watch->page = NULL;
    watch->asking = false;
}

/* From the loop, so that no hook runs within another. */
static void on_idle(uv_idle_t *idle)
{
    struct watch *watch = idle->data;
    const Wire__Response *page = watch->page->response;
    while (watch->request.wants_outcomes && watch->next < page->n_outcomes) {
        if (watch->held) {
            uv_idle_stop(idle);
            return;
        }
        watch->hooks.outcome(watch->hooks.context, page->outcomes[watch->next++]);
    }
    const bool over = page->jobs[0]->ended && !page->more;
    watch->request.cursor = page->cursor;
    if (over)
        watch->hooks.ended(watch->hooks.context, page->jobs[0]);
    watch_stop(watch);
    if (!over)
        watch_start(watch, watch->request.job);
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

void watch_receive(struct watch *watch, Wire__Message *message)
{
    const Wire__Response *page = message->response;
    struct error error;
    if (!(watch->asking ? session_check(&watch->request, page, &error)
                        : fail(&error, "the coordinator has answered unasked"))) {
        session_fail(watch->session, error.text);
        proto_free(message);
        return;
    }
    watch->asking = false;
    watch->page = message;
    watch->next = 0;
    struct deque blobs = {0};
    for (size_t i = 0; watch->request.wants_outcomes && i < page->n_outcomes; i++)
        blobs_of_result(page->outcomes[i]->result, &blobs);
    watch->fetching = blobs.count;
    if (watch->fetching)
        watch->fetch = session_start_fetch(watch->session, &blobs, on_fetched, watch);
    watch->hooks.news(watch->hooks.context, page);
    watch_hold(watch, watch->held);
}
