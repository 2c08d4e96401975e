/* Follows a pool's job: each outcome once, with its blobs, in the order of acceptance, and then the
 * end. It holds one page at a time. A failure fails the session. */
#pragma once

#include "client/pool/session.h"

struct watch_hooks {
    void *context;
    /* For each response, before its outcomes. */
    void (*news)(void *context, const Wire__Response *response);
    /* The blobs are pinned until it returns. */
    void (*outcome)(void *context, const Wire__Outcome *outcome);
    void (*ended)(void *context, const Wire__JobView *job);
};

struct watch {
    struct session *session;
    struct watch_hooks hooks;
    Wire__Request request; /* its wants may be changed at any time */
    bool asking;
    bool held;
    Wire__Message *page;
    size_t next;
    struct fetch *fetch;
    bool fetching;
    uv_idle_t idle;
};

void watch_init(struct watch *watch, struct session *session, const struct watch_hooks *hooks);
void watch_start(struct watch *watch, uint64_t job);
/* Takes the message, which holds a response. */
void watch_receive(struct watch *watch, Wire__Message *message);
void watch_hold(struct watch *watch, bool held);
/* Passes on no more outcomes, but still the end. */
void watch_skip_outcomes(struct watch *watch);
void watch_relink(struct watch *watch);
/* Before the session hangs up. */
void watch_stop(struct watch *watch);
