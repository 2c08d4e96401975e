/* Decides when the tasks of a stage behind a barrier are made, and from which task on. They are
 * cut from the output of the stages before it, which only the driver can read, so this module
 * asks with EFFECT_CUT and gets EVENT_CUT.
 *
 * It asks for one stage at a time, only after the ends of the earlier stages are durable, and
 * for the next tasks only after the last are durable. The same output always gives the same
 * tasks, so after a restart it goes on from the last one in the ledger. */
#pragma once

#include "wire/message.h"

#include <stdbool.h>

struct coordinator;
struct job;

struct barrier {
    enum {
        BARRIER_NO_DRIVER, /* until EVENT_CAN_CUT */
        BARRIER_IDLE,
        BARRIER_CUTTING,
    } state;
    uint64_t job;       /* the stage whose input the driver has open, or 0 */
    uint64_t last_task; /* the driver's place in that input */
};

void barrier_enable(struct barrier *barrier);
/* Takes the answer to EFFECT_CUT. */
void barrier_cut(struct coordinator *coordinator, const Wire__Offer *offer);
/* Whether the job is a stage whose barrier has lifted, and whose tasks are not all cut. */
bool barrier_needs_tasks(const struct job *job);
void barrier_advance(struct coordinator *coordinator);
