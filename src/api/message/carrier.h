/* Declares how a member's frames reach the others. There are three carriers: shared memory, a
 * pool and MPI. A group opens one, and member_threads.h drives it. One thread at a time calls a
 * carrier, though not always the same thread. */
#pragma once

#include "base/error.h"
#include "base/words.h"
#include "host/shm_rings.h"
#include "protocol/message/messaging.h"

/* In a pool's task: ROOM,MEMBERS,ATTEMPT,HAS_LAUNCHER. The last is 0 under --together. */
#define CARRIER_VARIABLE "MUSTER_GROUP"

enum { CARRIER_MAX_MEMBERS = SHM_RINGS_MAX_MEMBERS }; /* but under MPI */

struct group_options {
    uint32_t members;
    uint32_t restarts;
    bool pool;
    bool relay;
    bool check;
    struct words arguments; /* as they were given */
};

struct carrier {
    struct messaging_plan plan; /* whose hooks get the carrier */
    uint32_t attempt;
    bool crowded;        /* there are more members than cores, so spinning only delays the others */
    bool unsupervised;   /* nobody tells the others if this process exits with success */
    struct futex *futex; /* is signalled when something comes; or else NULL, and */
    int fd;              /* is readable then; or else -1 */
    /* Never blocks. Returns how soon it must be called again, in microseconds, or MESSAGING_NEVER.
     */
    uint64_t (*pump)(struct carrier *carrier, struct messaging *messaging);
    /* With a futex. While it is on, the likeliest sender does not signal the futex, so nobody may
     * sleep there. Returns NULL, or a word that is 0 until that sender's next frame has come. */
    const _Atomic uint64_t *(*poll)(struct carrier *carrier, bool on);
    /* Optional: a spin has failed. True if the thread was in the sender's way, and has moved. */
    bool (*step_aside)(struct carrier *carrier);
    /* Optional: frames of a carrier that loses none have yet to leave. */
    bool (*is_behind)(const struct carrier *carrier);
    void (*close)(struct carrier *carrier);
};

struct carrier *carrier_open_alone(struct error *error);
/* Returns only in the children that it forks, or on failure. */
struct carrier *carrier_fork(const struct group_options *options, struct error *error);
struct carrier *carrier_open_ranks(uint32_t size, struct error *error);
/* For a pool's task. Returns once every member has come. */
struct carrier *carrier_enter(const struct group_options *options, const char *variable,
                              struct error *error);
/* Runs the group on this home's pool. Returns the exit status, or -1. */
int group_launcher_run(const struct group_options *options, struct error *error);

/* Says on standard error how a member has failed, and whether all start again. */
void carrier_say_failure(uint32_t member, int exit_code, int signal, bool restarts);
