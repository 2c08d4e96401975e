/* The calls of a session that wait for their answer. */
#include "client/pool/session.h"

#include "client/pool/pool_job.h"
#include "loop/thread.h"
#include "wire/proto.h"

#include <assert.h>
#include <string.h>
#include <sys/param.h>

static bool await(struct session *session, struct error *error)
{
    for (session->waiting = true; session->waiting && !session->failed;)
        uv_run(&session->loop, UV_RUN_ONCE);
    return !session->waiting || fail(error, "%s", session->error.text);
}

/* The answer is then in the session. */
static bool exchange(struct session *session, const Wire__Message *question,
                     Wire__Message__BodyCase expected, struct error *error)
{
    assert(!session->hooks.received);
    proto_free(session->answer);
    session->answer = NULL;
    session->question = question;
    session_send(session, question);
    const bool answered = await(session, error);
    session->question = NULL;
    return answered && ((session->answer && session->answer->body_case == expected) ||
                        fail(error, "the coordinator has answered another question"));
}

static void keep_response(void *place, Wire__Response *response)
{
    *(Wire__Response **)place = response;
}

Wire__Response *session_ask(struct session *session, const Wire__Request *request,
                            struct error *error)
{
    Wire__Response *response = NULL;
    struct session_call call = {request, &response, .answered = keep_response};
    session_call_start(session, &call);
    while (!response && !session->failed)
        uv_run(&session->loop, UV_RUN_ONCE);
    session_call_cancel(session, &call);
    if (response ? session_check(request, response, error) : fail(error, "%s", session->error.text))
        return response;
    proto_free(response);
    return NULL;
}

bool session_check(const Wire__Request *request, const Wire__Response *response,
                   struct error *error)
{
    if (response->refusal[0])
        return fail(error, "%s", response->refusal);
    const bool names_job =
        request->job || (request->name[0] && request->kind != WIRE__REQUEST__KIND__INVITE);
    return !names_job || response->n_jobs == 1 ||
           fail(error, "the coordinator's answer lacks its job");
}

Wire__Request session_request_job(const char *name)
{
    Wire__Request request = session_request(WIRE__REQUEST__KIND__JOB, 0);
    if (!pool_job_parse_id(name, &request.job)) {
        request.job = 0;
        request.name = proto_borrow(name);
    }
    return request;
}

Wire__Response *session_find_job(struct session *session, const char *name, struct error *error)
{
    const Wire__Request request = session_request_job(name);
    return session_ask(session, &request, error);
}

bool session_steer(struct session *session, const Wire__Steer *steer, struct error *error)
{
    return exchange(session, MESSAGE(STEER, steer, proto_borrow(steer)),
                    WIRE__MESSAGE__BODY_STEERED, error) &&
           (!session->answer->steered->refusal[0] ||
            fail(error, "%s", session->answer->steered->refusal));
}

bool session_store(struct session *session, const Wire__Message *message, uint64_t *job,
                   struct error *error)
{
    if (!exchange(session, message, WIRE__MESSAGE__BODY_STORED, error))
        return false;
    const Wire__Stored *stored = session->answer->stored;
    if (stored->refusal[0])
        return fail(error, "the pool has refused the job: %s", stored->refusal);
    /* A seal that is repeated may find its job over, and rightly so. */
    if (stored->ended && !(message->body_case == WIRE__MESSAGE__BODY_OFFER && message->offer->seal))
        return fail(error, "the job ended before it had all its tasks");
    *job = stored->job;
    return true;
}

bool session_add_task(struct session *session, uint64_t job, const Wire__Task *task, uint64_t *id,
                      struct error *error)
{
    assert(task->spec && task->spec->key);
    Wire__Offer offer = WIRE__OFFER__INIT;
    offer.job = job;
    offer.tasks = (Wire__Task *[]){proto_borrow(task)};
    offer.n_tasks = 1;
    if (!exchange(session, MESSAGE(OFFER, offer, &offer), WIRE__MESSAGE__BODY_STORED, error))
        return false;
    const Wire__Stored *stored = session->answer->stored;
    if (stored->refusal[0] || stored->ended)
        return fail(error, "%s", stored->ended ? "the job has ended" : stored->refusal);
    *id = stored->last_task;
    return true;
}

/* Sets *missed if the offer has found its stage ended. */
static bool try_offer(struct session *session, const Wire__Offer *offer, bool *missed,
                      struct error *error)
{
    uint64_t job;
    const bool stored =
        session_store(session, MESSAGE(OFFER, offer, proto_borrow(offer)), &job, error);
    *missed = !session->failed && session->answer &&
              session->answer->body_case == WIRE__MESSAGE__BODY_STORED &&
              session->answer->stored->ended;
    return stored;
}

bool session_offer(struct session *session, uint64_t first_job, const Wire__Offer *offer,
                   struct error *error)
{
    bool missed;
    const bool stored = try_offer(session, offer, &missed, error);
    if (!missed)
        return stored;
    Wire__Steer rejoin = WIRE__STEER__INIT;
    rejoin.job = first_job;
    rejoin.action = WIRE__STEER__ACTION__REJOIN;
    if (!session_steer(session, &rejoin, error) || !try_offer(session, offer, &missed, error))
        return false;
    if (!missed)
        return true;
    const Wire__Request request = session_request(WIRE__REQUEST__KIND__JOB, first_job);
    Wire__Response *response = session_ask(session, &request, error);
    const bool whole = response && (!response->jobs[0]->lacks_items ||
                                    fail(error, "the job ended before it had all its tasks"));
    proto_free(response);
    return whole;
}

Wire__Findings *session_broadcast(struct session *session, const Wire__Broadcast *broadcast,
                                  struct error *error)
{
    const bool found = exchange(session, MESSAGE(BROADCAST, broadcast, proto_borrow(broadcast)),
                                WIRE__MESSAGE__BODY_FINDINGS, error) &&
                       (!session->answer->findings->refusal[0] ||
                        fail(error, "%s", session->answer->findings->refusal));
    return found ? proto_copy(session->answer->findings) : NULL;
}

static void on_fetched(void *context, struct fetch *fetch, const struct error *error)
{
    (void)fetch;
    struct session *session = context;
    if (error)
        session_fail(session, error->text);
    else
        session->waiting = false;
}

void session_work(struct session *session, void (*work)(void *context), void *context)
{
    thread_run_aside(&session->loop, work, context);
}

struct session_request {
    session_task *work;
    void *context;
    struct error *error;
    bool succeeded;
};

static void run_attempt(void *context)
{
    struct session_request *attempt = context;
    attempt->succeeded = attempt->work(attempt->context, attempt->error);
}

bool session_try(struct session *session, session_task *work, void *context, struct error *error)
{
    struct session_request attempt = {work, context, error, false};
    session_work(session, run_attempt, &attempt);
    return attempt.succeeded && (!session->failed || fail(error, "%s", session->error.text));
}

bool session_fetch(struct session *session, struct deque *blobs, struct fetch **fetch,
                   struct error *error)
{
    *fetch = blobs->count ? session_start_fetch(session, blobs, on_fetched, session) : NULL;
    return !*fetch || await(session, error);
}

bool session_work_on_blobs(struct session *session, struct deque *blobs,
                           void (*work)(void *context), void *context, struct error *error)
{
    struct fetch *fetch;
    const bool fetched = session_fetch(session, blobs, &fetch, error);
    if (fetched)
        session_work(session, work, context);
    blob_transfer_release(fetch);
    return fetched;
}

bool session_browse(struct session *session, Wire__Request request, session_visitor *visit,
                    void *context, struct error *error)
{
    for (bool more = true; more;) {
        Wire__Response *page = session_ask(session, &request, error);
        if (!page)
            return false;
        const bool visited = visit(context, page, error);
        more = page->more;
        request.cursor = page->cursor;
        proto_free(page);
        if (!visited)
            return false;
    }
    return true;
}

Wire__Response *session_ask_once(const Wire__Request *request, struct error *error)
{
    struct session session;
    Wire__Response *response =
        session_open(&session, error) ? session_ask(&session, request, error) : NULL;
    session_close(&session);
    return response;
}

bool session_browse_once(Wire__Request__Kind kind, session_visitor *visit, void *context,
                         struct error *error)
{
    struct session session;
    const bool browsed = session_open(&session, error) &&
                         session_browse(&session, session_request(kind, 0), visit, context, error);
    session_close(&session);
    return browsed;
}

bool session_cancel_once(uint64_t job)
{
    struct session session;
    struct error error;
    Wire__Steer steer = WIRE__STEER__INIT;
    steer.job = job;
    steer.action = WIRE__STEER__ACTION__CANCEL;
    const bool cancelled =
        session_open(&session, &error) && session_steer(&session, &steer, &error);
    session_close(&session);
    return cancelled;
}

Wire__Request session_request(Wire__Request__Kind kind, uint64_t job)
{
    Wire__Request request = WIRE__REQUEST__INIT;
    request.kind = kind;
    request.job = job;
    return request;
}

bool session_count_supply(void *context, const Wire__Response *page, struct error *error)
{
    (void)error;
    struct session_supply *supply = context;
    for (size_t i = 0; i < page->n_nodes; i++) {
        const Wire__NodeView *node = page->nodes[i];
        if (strcmp(node->state, "lost") == 0)
            continue;
        supply->nodes += node->slots > 0;
        supply->slots += node->slots;
        supply->most_slots = MAX(supply->most_slots, node->slots);
    }
    return true;
}
