/* What the views look through: this home's pool, or the ledger of a local run. Both answer the
 * same requests. A zeroed lens looks at the pool, and links again whenever it has to.
 * The program must ignore SIGPIPE. */
#pragma once

#include "base/buffer.h"
#include "client/pool/session.h"
#include "ledger/ledger.h"

struct lens {
    struct ledger *ledger;
    struct session session;
    bool opened; /* the session */
};

/* Sets *job to the ledger's newest. The lens needs lens_close() even after a failure. */
bool lens_open_ledger(struct lens *lens, const char *path, uint64_t *job, struct error *error);
/* A ledger answers JOB, MISHAPS and ATTEMPTS. The caller frees the result. */
Wire__Response *lens_ask(struct lens *lens, const Wire__Request *request, struct error *error);
/* As `muster status` says it. */
const char *lens_state(const struct lens *lens, const Wire__JobView *job);
/* The action is cancel, pause, resume or retry for a job, and drain or undrain for a node. After
 * a success, note has what to tell the user. */
bool lens_steer(struct lens *lens, const char *action, const char *target, struct buffer *note,
                struct error *error);
/* Keeps an unused link alive, if called every second or so. */
void lens_tend(struct lens *lens);
void lens_close(struct lens *lens);

typedef bool lens_visitor(void *context, size_t stage, const Wire__AttemptView *attempt,
                          struct error *error);
/* Visits every attempt of every stage, in the order of the tasks. */
bool lens_walk(struct lens *lens, const Wire__JobView *job, lens_visitor *visit, void *context,
               struct error *error);
