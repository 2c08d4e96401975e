/* Counts a job's final results, to decide when --halt stops the job and which status it exits
 * with. Both follow GNU parallel. This module only counts: result_commit.c acts on the answer. */
#pragma once

#include "wire/message.h"

#include <stdbool.h>

enum { HALT_ERROR_STATUS = 255 };

struct halt {
    uint64_t tasks;
    uint64_t succeeded;
    uint64_t failed;
    uint64_t earlier_failures;
    bool reached;
    uint32_t deciding_status; /* fixed when it is reached; tasks that end later do not count */
};

void halt_recover(struct halt *halt, const Wire__Unfinished *state);
/* Counts afresh, as after --resume. The failures so far still affect the exit status. */
void halt_restart(struct halt *halt);
void halt_add_tasks(struct halt *halt, uint32_t count);
/* That many failed tasks wait again. */
void halt_forget_failures(struct halt *halt, uint64_t count);
void halt_note_earlier_failures(struct halt *halt, uint64_t count);
/* Marks the halt as reached, because another stage's has been. */
void halt_force(struct halt *halt);
/* Counts a final result, which may be a range's. Returns COMPLETE unless this is the one that halts
 * the job. */
Wire__Ended__Cause halt_count(struct halt *halt, const Wire__Halt *policy,
                              const Wire__Result *result);
/* How many more successes it takes to halt the job; UINT64_MAX if no number does. */
uint64_t halt_room(const struct halt *halt, const Wire__Halt *policy);
uint32_t halt_exit_status(const struct halt *halt, const Wire__Halt *policy);
