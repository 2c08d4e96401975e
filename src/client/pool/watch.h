/* A watch is a subscription to the events of a pool's job. The subscriber hears of each accepted
 * outcome once, in the order of acceptance, and then of the job's end. It also hears once that the
 * job is waiting, and once that no node can run it.
 *
 * Events come in pages, and the next page is requested from the cursor of the last. So a slow
 * subscriber costs the coordinator no memory, and a lost link loses and repeats nothing. A session
 * can carry many watches beside its other requests.
 *
 * A struct watch serves a caller that runs the session's loop, and watch_follow() one that blocks.
 */
#pragma once

#include "client/pool/session.h"

/* They are called from the loop, and none of them may stop or restart the watch. */
struct watch_hooks {
    void *context;
    /* The text is a sentence about the job, with the reasons. */
    void (*stalled)(void *context, const char *text, bool hopeless);
    /* The outcome's blobs stay in the session's store until this returns. */
    void (*outcome)(void *context, const Wire__Outcome *outcome);
    void (*ended)(void *context, const Wire__JobView *job);
    /* Gives the pool's number of slots with each page. It may be NULL. */
    void (*slots)(void *context, uint64_t slots);
};

/* A failure of the watch fails its session. */
struct watch {
    struct session *session;
    struct watch_hooks hooks;
    Wire__Request
        request;        /* the subscriber may set the first cursor, and clear wants at any time */
    Wire__JobView *end; /* NULL until the job has ended */

    struct session_call call;
    bool active;
    bool suspended;
    bool held;
    bool fetching;
    Wire__Response *page;
    size_t next;
    struct fetch *fetch;
    uv_idle_t idle;
};

/* The struct must last until the session has hung up. */
void watch_init(struct watch *watch, struct session *session, const struct watch_hooks *hooks);
void watch_start(struct watch *watch, uint64_t job);
/* While it is held, it passes on no outcome. */
void watch_hold(struct watch *watch, bool held);
/* While it is suspended, it asks for no page. */
void watch_suspend(struct watch *watch, bool suspended);
/* From now on it passes on only the job's end. */
void watch_skip_outcomes(struct watch *watch);
/* Ends the subscription, as must be done before the session hangs up. The end stays readable. */
void watch_stop(struct watch *watch);
/* Stops it, and makes it ready to start on another job. It then holds no memory. */
void watch_reset(struct watch *watch);

/* What answers a watch's requests: a session, or the ledger of a job on this machine. */
typedef Wire__Response *watch_source(void *context, const Wire__Request *request,
                                     struct error *error);
/* Takes each page, with the text of a stall or NULL. False is a failure, which ends the watch. */
typedef bool watch_visitor(void *context, const Wire__Response *page, const char *stall,
                           struct error *error);

/* Subscribes with a request from watch_request(), and returns the ended job for the caller to free.
 * Both functions get the context. The outcomes' blobs are not fetched. */
Wire__JobView *watch_follow(Wire__Request request, watch_source *ask, watch_visitor *visit,
                            void *context, struct error *error);
/* The same without outcomes. False from stalled is a failure. */
typedef bool watch_stalled(void *context, const char *text, bool hopeless, struct error *error);
Wire__JobView *watch_await_end(struct session *session, uint64_t job, watch_stalled *stalled,
                               void *context, struct error *error);
Wire__Request watch_request(uint64_t job);
