/* One task inside the guardian process, from the order that starts it to the report of its end.
 * The guardian's lock covers every field that two threads use. */
#pragma once

#include "host/process.h"
#include "wire/guardian.pb-c.h"

struct guardian_task {
    Wire__Order *order;
    uint32_t lane; /* from 1, if the order takes one */
    pid_t pid;     /* 0 unless it runs; the process stays unreaped until then, so none reuses it */
    uint64_t marker;              /* the order that started that process */
    struct task_attempt *attempt; /* while its output may be read */
    Wire__Order *kill;
    size_t steps_taken;
    uint64_t next_step_ms;
    struct process_table seen; /* its processes at the last look, which may since be orphans */
    bool cleared;              /* it was killed, and none of it is left */
    bool spared; /* it has exited, and may be complete, so a kill waits until that is known */
    _Atomic uint64_t lease_end_ms; /* on clock_boot_ms(); 0 unless it holds a lock */
};

static inline bool guardian_task_is_being_killed(const struct guardian_task *task)
{
    return task->pid && task->kill && !task->spared;
}

/* Writes the NAME=value by which the processes that this order started are recognised. */
void guardian_task_marker(uint64_t id, char *marker, size_t size);
/* Puts the slot's number in place of the order's slot mark, and returns the new size. */
size_t guardian_task_fill_slot(const Wire__Order *order, uint32_t slot, char *bytes, size_t size);
void guardian_task_free(struct guardian_task *task);
