/* The node's handle on its guardian: the child process that starts every task and is the
 * ancestor of all that tasks start. The worker's runner sends it orders and reads its reports
 * (wire/guardian.proto). When either process dies, the other ends every task that is left
 * (promise 6). */
#pragma once

#include "base/arena.h"
#include "base/deque.h"
#include "base/error.h"
#include "wire/guardian.pb-c.h"

#include <sys/types.h>

/* Below the 208 kB that Linux lets a socket hold by default. */
enum { GUARDIAN_MESSAGE_MAX_BYTES = 200000 };

/* What tasks may have of the node's own streams. */
enum guardian_sharing {
    GUARDIAN_SHARES_NOTHING,
    GUARDIAN_SHARES_OUTPUT, /* standard output and error */
    /* With these two, tasks also keep any terminal, and are then in the node's process group. */
    GUARDIAN_SHARES_INPUT,    /* all three streams */
    GUARDIAN_SHARES_TERMINAL, /* the outputs, and the terminal as standard input */
};

struct guardian;

/* It forks, so it comes before any thread. The guardian holds every open descriptor, and so
 * every lock, until the tasks are gone. The standard streams are among them only if they are
 * shared. */
struct guardian *guardian_start(const char *tmpdir, enum guardian_sharing sharing,
                                struct error *error);
/* A private directory, which is removed when the guardian ends. */
const char *guardian_spool(const struct guardian *guardian);
pid_t guardian_process_id(const struct guardian *guardian);
int guardian_descriptor(const struct guardian *guardian);
/* It is sent by guardian_flush(). False if the order is too large. */
bool guardian_order(struct guardian *guardian, const Wire__Order *order);
/* The guardian gets a copy of the descriptor before any later order, so that a lock on it outlasts
 * a killed node until the tasks are gone. It keeps the last one of each slot, so the node must
 * unlock it, and not merely close it. False with errno set. */
bool guardian_share_lock(struct guardian *guardian, uint32_t slot, int fd);
/* Never blocks; true when nothing is left. */
bool guardian_flush(struct guardian *guardian);
/* Appends the next reports, which live in the arena. False when there is none yet or, with *died,
 * never will be. */
bool guardian_receive(struct guardian *guardian, struct arena *arena, struct deque *reports,
                      bool *died);
/* Ends the tasks that hold locks, and returns when they are gone. Reports are dropped meanwhile, so
 * it is for a node that is stopping. */
void guardian_end_holders(struct guardian *guardian);
/* Waits for it to end. With spare_leftovers, what tasks put in the background lives on. */
void guardian_end(struct guardian *guardian, bool spare_leftovers);
