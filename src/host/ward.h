/* The guardian's side of things: its tasks (its wards) and what its threads share. */
#pragma once

#include "base/deque.h"
#include "base/map.h"
#include "host/process.h"
#include "wire/guardian.pb-c.h"

#include <pthread.h>
#include <sys/resource.h>

/* One slot. Threads race for orders, so a KILL may be noted before its START has a process. */
struct ward {
    uint64_t id;
    pid_t pid; /* 0 when nothing runs; the pid stays unreaped until then, so it is not reused */
    Wire__Order *kill; /* the latest KILL for this slot */
    size_t steps_taken;
    uint64_t next_step_ms;
    struct process_table seen; /* its processes at the last look, which may since be orphans */
    bool cleared;              /* it was killed, and none of it is left */
};

struct wards {
    int socket;
    const char *spool;
    const struct rlimit *open_files; /* the limit that tasks get, if the guardian's differs */
    rlim_t max_descriptors;
    pthread_mutex_t lock; /* over all below */
    pthread_cond_t work_for_reaper;
    pthread_cond_t progress; /* a ward was cleared, or an attempt is over */
    struct map slots;
    size_t listeners; /* threads that wait for an order */
    size_t attempts;  /* threads that run one */
    uint64_t last_pause_order;
    bool ending;
    bool spare_leftovers;
    bool swept; /* while ending: every process has been killed at least once */
};

/* With the lock held. */
struct ward *ward_at(struct wards *wards, uint32_t slot);
bool ward_is_doomed(const struct ward *ward);
void ward_marker(uint64_t id, char *marker, size_t size);

void ward_report(const struct wards *wards, const Wire__Report *report);
/* Runs a START order on this thread, and reports how it ended. */
void ward_run(struct wards *wards, const Wire__Order *order);
/* The main thread's work: it kills what is doomed and reaps orphans, until the guardian ends. */
void ward_reap(struct wards *wards);
/* The whole life of the guardian process. */
_Noreturn void ward_main(int socket, const char *spool);
