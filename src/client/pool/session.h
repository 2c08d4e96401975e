/* A session is a client's one connection to this home's pool, and the base of the client library.
 * The commands, the dashboard and libmuster all reach the coordinator through it. It uses the
 * coordinator's socket if that runs on this host, else the credentials of `muster login`, else this
 * host's credentials as a worker.
 *
 * Any number of requests may be outstanding at once, since each answer names its request. A patient
 * session redials a lost link and sends them again. The session owns an event loop: the caller
 * either runs that loop and takes answers by callback, or uses the calls that run it until they are
 * done. One thread at a time may use a session.
 *
 * On top of it, submission.h gives the pool a job and watch.h subscribes to a job's events. */
#pragma once

#include "base/deque.h"
#include "link/uplink.h"
#include "store/blob_transfer.h"
#include "wire/message.h"

#include <signal.h>

/* For a caller that runs the loop itself. Each may be NULL. */
struct session_hooks {
    void *context;
    /* The link is back. Submissions, offers and steers that had no answer must be repeated. */
    void (*up)(void *context);
    /* Takes a validated message that answers no request. With this hook set, the calls that wait
     * for such a message (to steer, store or broadcast) may not be used. */
    void (*received)(void *context, Wire__Message *message);
    void (*warn)(void *context, const char *text);
    void (*signalled)(void *context, int number);
};

/* One outstanding request. The caller fills in the first three fields, and keeps the struct and
 * the request alive until the answer has come or the call is cancelled. */
struct session_call {
    const Wire__Request *request;
    void *context;
    /* Takes the response, which may be a refusal: see session_check(). */
    void (*answered)(void *context, Wire__Response *response);
    uint64_t id; /* 0 unless it is outstanding */
    bool sent;   /* on the present link */
};

struct session {
    uv_loop_t loop;
    struct session_hooks hooks;
    bool patient;        /* a lost link is awaited, so requests must be safe to repeat */
    bool failed;         /* for good, which also stops the loop */
    bool refused;        /* by the coordinator, so what it said before may not hold */
    bool hears_warnings; /* its hook also gets the signals that are meant for tasks */
    bool late;           /* it has failed by its deadline */
    struct error error;
    struct store *store;

    bool loop_open;
    uv_timer_t deadline;
    uint64_t limit_ms; /* of that deadline */
    struct uplink *uplink;
    struct link *link; /* NULL while it is down */
    bool local;
    uint64_t seen_start, seen_writes; /* the position of core/timeline.h */
    char *store_directory;
    struct blob_transfer *blob_transfer;
    struct deque calls;
    uint64_t last_call_id;
    const Wire__Message *question; /* no request, but a message that waits for its answer */
    Wire__Message *answer;
    bool waiting;
    bool deaf; /* else closing restores the mask and SIGHUP */
    int signals;
    uv_poll_t signal_poll;
    sigset_t old_mask;
    struct sigaction old_hangup;
};

/* Returns once the link is up. The session needs session_close() even after a failure. */
bool session_open(struct session *session, struct error *error);
/* The same, but it waits for a coordinator that is away, now or later. */
bool session_open_patiently(struct session *session, struct error *error);
/* As session_open(), for a program that handles its own signals, and ignores SIGPIPE. */
bool session_open_deaf(struct session *session, struct error *error);
/* The same, with the deadline of session_set_deadline() for the link to come up. */
bool session_open_deaf_within(struct session *session, uint64_t limit_ms, struct error *error);
/* The session fails that long from now, unless this is called again. 0 lifts the deadline. */
void session_set_deadline(struct session *session, uint64_t limit_ms);
/* Both deaf and patient, with hooks from the start, so that it prints nothing. */
bool session_open_embedded(struct session *session, const struct session_hooks *hooks,
                           struct error *error);
/* Gives it a temporary store, and a blob transfer. tmpdir may be NULL. */
bool session_open_store(struct session *session, const char *tmpdir, struct error *error);
/* The first half of closing: it ends the loop and releases every fetch, but leaves the store. */
void session_hang_up(struct session *session);
void session_close(struct session *session);
/* Removes the temporary store, for a process that is about to die. */
void session_abandon(struct session *session);

/* Lost if the link is down. */
void session_send(struct session *session, const Wire__Message *message);
/* Sends the request now, or when the link is back. */
void session_call_start(struct session *session, struct session_call *call);
/* No answer comes after this. It does nothing to a call that is not outstanding. */
void session_call_cancel(struct session *session, struct session_call *call);
/* Keeps the first reason. */
void session_fail(struct session *session, const char *why);
/* Patiently. Leaves the list empty. */
struct fetch *session_start_fetch(struct session *session, struct deque *blobs,
                                  blob_transfer_done *done, void *context);

Wire__Request session_request(Wire__Request__Kind kind, uint64_t job);
/* Asks for the job with that number or name, which the request borrows. */
Wire__Request session_request_job(const char *name);
/* False for a refusal, or an answer that lacks the job that was asked about. */
bool session_check(const Wire__Request *request, const Wire__Response *response,
                   struct error *error);

/* These run the loop until they are done. A refusal is a failure. The caller frees the result. */
Wire__Response *session_ask(struct session *session, const Wire__Request *request,
                            struct error *error);
/* Asks for the job with that number or name. */
Wire__Response *session_find_job(struct session *session, const char *name, struct error *error);
Wire__Findings *session_broadcast(struct session *session, const Wire__Broadcast *broadcast,
                                  struct error *error);
bool session_steer(struct session *session, const Wire__Steer *steer, struct error *error);
/* Sends a Submit or an Offer, and waits until it is durable. */
bool session_store(struct session *session, const Wire__Message *message, uint64_t *job,
                   struct error *error);
/* Sends an Offer of the job whose first stage is first_job, and waits until it is durable. If the
 * job was cut short while the link was down, this takes it up again. */
bool session_offer(struct session *session, uint64_t first_job, const Wire__Offer *offer,
                   struct error *error);
/* Gives an open job the task, which has a key, and waits until it is durable under *id. */
bool session_add_task(struct session *session, uint64_t job, const Wire__Task *task, uint64_t *id,
                      struct error *error);
/* Calls work on another thread, so that the link lives however long that blocks. */
void session_work(struct session *session, void (*work)(void *context), void *context);
/* The same for work that can fail. It is also false if the session has failed meanwhile. */
typedef bool session_task(void *context, struct error *error);
bool session_try(struct session *session, session_task *work, void *context, struct error *error);
/* Runs the loop until the blobs are in the store, where they stay until *fetch is given to
 * blob_transfer_release(), as it must be even after a failure. Leaves the list empty. */
bool session_fetch(struct session *session, struct deque *blobs, struct fetch **fetch,
                   struct error *error);
/* As session_work(), once the blobs are in the store. Leaves the list empty. */
bool session_work_on_blobs(struct session *session, struct deque *blobs,
                           void (*work)(void *context), void *context, struct error *error);

/* Visits each page of the answer. False from the visitor is a failure. */
typedef bool session_visitor(void *context, const Wire__Response *page, struct error *error);
bool session_browse(struct session *session, Wire__Request request, session_visitor *visit,
                    void *context, struct error *error);

/* What the pool's nodes offer, apart from those that are lost. */
struct session_supply {
    uint64_t nodes; /* with a slot */
    uint64_t slots;
    uint32_t most_slots; /* of one node */
};
/* For a request of nodes: adds them to a struct session_supply. */
session_visitor session_count_supply;

/* Each of these has a session of its own. */
Wire__Response *session_ask_once(const Wire__Request *request, struct error *error);
bool session_browse_once(Wire__Request__Kind kind, session_visitor *visit, void *context,
                         struct error *error);
bool session_cancel_once(uint64_t job);
