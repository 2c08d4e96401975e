/* A view source gives `muster top`, `web` and `report` their data, from this home's pool or from
 * the ledger of a local run. Both answer the same requests. A zeroed view source reads the pool
 * through the client library, and links again whenever it has to. The program must ignore
 * SIGPIPE. */
#pragma once

#include "base/buffer.h"
#include "client/pool/session.h"
#include "ledger/ledger.h"

/* The patience of a live view, after which it says that its figures are old. */
enum { VIEW_SOURCE_LIVE_MS = 3000 };

struct view_source {
    uint64_t patience_ms; /* for each answer of the pool; 0 for no limit */
    struct ledger *ledger;
    struct session session;
    bool opened; /* the session */
};

/* Sets *job to the ledger's newest. The view source needs view_source_close() even after a failure.
 */
bool view_source_open_ledger(struct view_source *view_source, const char *path, uint64_t *job,
                             struct error *error);
/* Opens what the user has named: a local run, or else a pool's job, or else a ledger's file. With
 * NULL it is the newest run. Returns the answer to JOB, for the caller to free. */
Wire__Response *view_source_find(struct view_source *view_source, const char *name,
                                 struct error *error);
/* A ledger answers JOB, FAILURE_GROUPS, ATTEMPTS and PROGRESS. The caller frees the result. */
Wire__Response *view_source_ask(struct view_source *view_source, const Wire__Request *request,
                                struct error *error);
/* As `muster status` says it. */
const char *view_source_state(const struct view_source *view_source, const Wire__JobView *job);
/* The action is cancel, pause, resume or retry for a job, cancel or retry for a task, which is
 * named JOB/SEQ or JOB/STAGE/SEQ, and drain or undrain for a node. After a success, note has what
 * to tell the user. */
bool view_source_steer(struct view_source *view_source, const char *action, const char *target,
                       struct buffer *note, struct error *error);
/* Keeps an unused link alive, if called every second or so. */
void view_source_tend(struct view_source *view_source);
void view_source_close(struct view_source *view_source);

typedef bool view_source_visitor(void *context, size_t stage, const Wire__AttemptView *attempt,
                                 struct error *error);
/* Visits every attempt of every stage, in the order of the tasks. */
bool view_source_walk(struct view_source *view_source, const Wire__JobView *job,
                      view_source_visitor *visit, void *context, struct error *error);
