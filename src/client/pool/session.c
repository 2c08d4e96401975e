#include "client/pool/session.h"

#include "base/console.h"
#include "base/file.h"
#include "client/home.h"
#include "host/signals.h"
#include "loop/loop.h"
#include "wire/proto.h"
#include "wire/validate.h"

#include <assert.h>
#include <stdlib.h>
#include <unistd.h>

enum { CACHE_BYTES = 64 << 20 };

void session_fail(struct session *session, const char *why)
{
    if (session->failed)
        return;
    session->failed = true;
    error_format(&session->error, "%s", why);
    uv_stop(&session->loop);
}

void session_send(struct session *session, const Wire__Message *message)
{
    Wire__Message placed = *message;
    placed.start = session->seen_start;
    placed.writes = session->seen_writes;
    if (session->link)
        link_send(session->link, &placed, false);
}

static void send_call(struct session *session, struct session_call *call)
{
    if (call->sent || !session->link)
        return;
    call->sent = true;
    Wire__Request request = *call->request;
    request.id = call->id;
    session_send(session, MESSAGE(REQUEST, request, &request));
}

void session_call_start(struct session *session, struct session_call *call)
{
    assert(!call->id);
    call->id = ++session->last_call_id;
    call->sent = false;
    deque_push_back(&session->calls, call);
    send_call(session, call);
}

static void forget_call(struct session *session, struct session_call *call)
{
    deque_remove(&session->calls, call);
    call->id = 0;
}

void session_call_cancel(struct session *session, struct session_call *call)
{
    if (!call->id)
        return;
    Wire__Request withdrawal = WIRE__REQUEST__INIT;
    withdrawal.id = call->id;
    withdrawal.withdraw = true;
    if (call->sent)
        session_send(session, MESSAGE(REQUEST, request, &withdrawal));
    forget_call(session, call);
}

/* An answer that finds no call has crossed its withdrawal, and is dropped. */
static void answer_call(struct session *session, Wire__Message *message)
{
    Wire__Response *response = message->response;
    for (size_t i = 0; i < session->calls.count; i++) {
        struct session_call *call = deque_at(&session->calls, i);
        if (call->id == response->id) {
            forget_call(session, call);
            message->response = NULL;
            call->answered(call->context, response);
            return;
        }
    }
}

static void on_up(void *user, struct link *link)
{
    struct session *session = user;
    session->link = link;
    for (size_t i = 0; i < session->calls.count; i++)
        ((struct session_call *)deque_at(&session->calls, i))->sent = false;
    if (session->blob_transfer)
        blob_transfer_peer_up(session->blob_transfer, COORDINATOR_NODE);
    if (session->question)
        session_send(session, session->question);
    if (session->hooks.up)
        session->hooks.up(session->hooks.context);
    /* After the hook, which may cancel some. */
    for (size_t i = 0; i < session->calls.count; i++)
        send_call(session, deque_at(&session->calls, i));
}

static bool dial(struct session *session, struct error *error);

static void on_down(void *user, const char *why)
{
    struct session *session = user;
    char *text = session->link ? alloc_format("lost the link to the coordinator (%s)", why)
                 : session->local
                     ? alloc_format("this home's coordinator is not running on this host; "
                                    "`muster serve` starts it (%s)",
                                    why)
                     : alloc_string(why);
    if (session->patient) {
        char *longer = alloc_format("%s; trying again", text);
        free(text);
        text = longer;
    }
    session->link = NULL;
    if (session->blob_transfer)
        blob_transfer_peer_down(session->blob_transfer, COORDINATOR_NODE);
    if (!session->patient)
        session_fail(session, text);
    else if (session->hooks.warn)
        session->hooks.warn(session->hooks.context, text);
    else
        console_say("%s", text);
    free(text);
    /* The pool has grown since this began, and another coordinator may lead next. */
    if (session->patient && session->local && !home_given_socket() && home_is_replica()) {
        struct error error;
        uplink_close(session->uplink);
        session->uplink = NULL;
        if (!dial(session, &error))
            session_fail(session, error.text);
    }
}

static void on_refused(void *user, const char *why)
{
    struct session *session = user;
    session->link = NULL;
    session_fail(session, why);
}

/* False if the message is still the caller's. */
static bool dispatch(struct session *session, Wire__Message *message)
{
    /* A transfer may be answered before the coordinator has checked the position. */
    if (message->start && message->body_case != WIRE__MESSAGE__BODY_TRANSFER) {
        session->seen_start = message->start;
        session->seen_writes = message->writes;
    }
    if (message->body_case == WIRE__MESSAGE__BODY_GOODBYE) {
        session->refused = true;
        session_fail(session, message->goodbye->refusal);
    } else if (message->body_case == WIRE__MESSAGE__BODY_TRANSFER) {
        if (session->blob_transfer)
            blob_transfer_receive(session->blob_transfer, COORDINATOR_NODE, message->transfer);
    } else if (message->body_case == WIRE__MESSAGE__BODY_RESPONSE && !message->response->room) {
        answer_call(session, message);
    } else if (session->hooks.received) {
        session->hooks.received(session->hooks.context, message);
        return true;
    } else if (session->question) {
        session->question = NULL;
        session->answer = message;
        session->waiting = false;
        return true;
    }
    return false;
}

static void on_received(void *user, const void *bytes, size_t size)
{
    struct session *session = user;
    Wire__Message *message = proto_unpack(&wire__message__descriptor, bytes, size);
    struct error error;
    if (!message)
        session_fail(session, "a message of the coordinator cannot be read");
    else if (!validate_message(message, VALIDATE_COORDINATOR, &error))
        session_fail(session, error.text);
    else if (!session->failed && dispatch(session, message))
        return;
    proto_free(message);
}

void session_abandon(struct session *session)
{
    if (session->store_directory)
        file_remove_tree(session->store_directory);
}

static void on_signal(uv_poll_t *poll, int status, int events)
{
    (void)status, (void)events;
    struct session *session = poll->data;
    for (int number; (number = (session->hears_warnings ? signals_next_with_warnings
                                                        : signals_next)(session->signals));) {
        if (number == SIGTSTP) {
            signals_raise(number);
        } else if (session->hooks.signalled) {
            session->hooks.signalled(session->hooks.context, number);
        } else if (number != SIGUSR1) {
            session_abandon(session);
            signals_raise(number);
        }
    }
}

static void on_deadline(uv_timer_t *timer)
{
    struct session *session = timer->data;
    char *why =
        alloc_format("the coordinator has not answered for %g s", (double)session->limit_ms / 1000);
    session->late = !session->failed;
    session_fail(session, why);
    free(why);
}

void session_set_deadline(struct session *session, uint64_t limit_ms)
{
    session->limit_ms = limit_ms;
    uv_update_time(&session->loop);
    if (limit_ms)
        uv_timer_start(&session->deadline, on_deadline, limit_ms, 0);
    else
        uv_timer_stop(&session->deadline);
}

static bool open_loop(struct session *session, struct error *error)
{
    if (!session->deaf && (session->signals = signals_open()) < 0)
        return fail_errno(error, "cannot watch for signals");
    session->loop_open = loop_init(&session->loop, error);
    if (!session->loop_open)
        return false;
    uv_timer_init(&session->loop, &session->deadline);
    session->deadline.data = session;
    session_set_deadline(session, session->limit_ms);
    if (session->deaf)
        return true;
    uv_poll_init(&session->loop, &session->signal_poll, session->signals);
    session->signal_poll.data = session;
    uv_poll_start(&session->signal_poll, UV_READABLE, on_signal);
    return true;
}

static bool dial(struct session *session, struct error *error)
{
    static const struct uplink_hooks hooks = {on_up, on_received, on_down, on_refused};
    const char *given = home_given_socket();
    session->local = given;
    char *directory = given ? alloc_string(given) : home_find_pool(&session->local);
    if (!directory)
        return fail(error, "this home has no pool; start one with `muster serve`, or reach one "
                           "with `muster login TOKEN`");
    if (session->loop_open || open_loop(session, error))
        session->uplink = uplink_open(&session->loop,
                                      given            ? UPLINK_NODE
                                      : session->local ? UPLINK_LOCAL
                                                       : UPLINK_TLS,
                                      directory, &hooks, session, error);
    free(directory);
    return session->uplink;
}

static bool open_session(struct session *session, struct session settings, struct error *error)
{
    *session = settings;
    session->signals = -1;
    pthread_sigmask(SIG_SETMASK, NULL, &session->old_mask);
    sigaction(SIGHUP, NULL, &session->old_hangup);
    if (!dial(session, error))
        return false;
    while (!session->link && !session->failed)
        uv_run(&session->loop, UV_RUN_ONCE);
    return !session->failed || fail(error, "%s", session->error.text);
}

bool session_open(struct session *session, struct error *error)
{
    return open_session(session, (struct session){0}, error);
}

bool session_open_deaf(struct session *session, struct error *error)
{
    return open_session(session, (struct session){.deaf = true}, error);
}

bool session_open_deaf_within(struct session *session, uint64_t limit_ms, struct error *error)
{
    return open_session(session, (struct session){.deaf = true, .limit_ms = limit_ms}, error);
}

bool session_open_patiently(struct session *session, struct error *error)
{
    return open_session(session, (struct session){.patient = true}, error);
}

bool session_open_embedded(struct session *session, const struct session_hooks *hooks,
                           struct error *error)
{
    return open_session(session, (struct session){.hooks = *hooks, .patient = true, .deaf = true},
                        error);
}

static void send_transfer(void *context, uint64_t peer, const Wire__Transfer *transfer, bool bulk)
{
    (void)peer;
    const struct session *session = context;
    if (session->link)
        link_send(session->link, MESSAGE(TRANSFER, transfer, proto_borrow(transfer)), bulk);
}

static size_t backlog_bytes(void *context, uint64_t peer)
{
    (void)peer;
    const struct session *session = context;
    return session->link ? link_bytes_queued(session->link) : 0;
}

bool session_open_store(struct session *session, const char *tmpdir, struct error *error)
{
    char *directory = alloc_format("%s/muster-XXXXXX", tmpdir ? tmpdir : home_tmpdir());
    if (!mkdtemp(directory)) {
        error_format_errno(error, "cannot create %s", directory);
        free(directory);
        return false;
    }
    session->store_directory = directory;
    session->store = store_open_temporary(directory, CACHE_BYTES, error);
    if (!session->store)
        return false;
    session->blob_transfer = blob_transfer_open(
        &session->loop, session->store,
        &(struct blob_transfer_options){
            .context = session, .send = send_transfer, .backlog_bytes = backlog_bytes});
    if (session->link)
        blob_transfer_peer_up(session->blob_transfer, COORDINATOR_NODE);
    return true;
}

struct fetch *session_start_fetch(struct session *session, struct deque *blobs,
                                  blob_transfer_done *done, void *context)
{
    return blob_transfer_fetch_list(session->blob_transfer, COORDINATOR_NODE, blobs, true, done,
                                    context);
}

void session_hang_up(struct session *session)
{
    if (!session->loop_open)
        return;
    session->loop_open = false;
    uv_timer_stop(&session->deadline);
    if (session->blob_transfer)
        blob_transfer_close(session->blob_transfer);
    uplink_close(session->uplink);
    session->link = NULL;
    if (session->signals >= 0)
        uv_poll_stop(&session->signal_poll);
    loop_close(&session->loop);
}

void session_close(struct session *session)
{
    session_hang_up(session);
    store_close(session->store);
    session_abandon(session);
    free(session->store_directory);
    proto_free(session->answer);
    deque_free(&session->calls, NULL);
    if (session->deaf)
        return;
    if (session->signals >= 0)
        close(session->signals);
    sigaction(SIGHUP, &session->old_hangup, NULL);
    pthread_sigmask(SIG_SETMASK, &session->old_mask, NULL);
}
