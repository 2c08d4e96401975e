/* Takes a lock, or reads or writes a value, from a libuv loop. It keeps a link to a node, and
 * dials again whenever that is lost. The process must ignore SIGPIPE. */
#pragma once

#include "protocol/lease_client.h"

#include <uv.h>

struct court {
    enum {
        COURT_HATCH,   /* a node of this machine */
        COURT_POOL,    /* the coordinator, by an enrolled directory */
        COURT_MACHINE, /* no pool: locks are files in the directory, and there are no values */
    } kind;
    char *directory;
};

/* Never called from within a function here, and may call them. It does not hear NOTHING or AGAIN.
 * The plea has ended unless the news is STALLED or HELD. A sole holder's seat is 1. */
typedef void petition_hook(void *context, enum pleader_news news, const Wire__Reply *reply);

NEVER_NULL struct petition *petition_open(uv_loop_t *loop, const struct court *court,
                                          petition_hook *hook, void *context);
/* It replaces any other. */
void petition_plead(struct petition *petition, const Wire__Plea *plea);
void petition_lock(struct petition *petition, const char *name, uint32_t seats);
/* As pleader_deadline_ms(), on clock_boot_ms(). */
uint64_t petition_deadline_ms(const struct petition *petition);
/* The descriptor that holds a lock of this machine alone, or -1. */
int petition_descriptor(const struct petition *petition);
/* Gives up the plea, and the lock if it is held. The loop must run on to deliver that. Takes NULL.
 */
void petition_close(struct petition *petition);
