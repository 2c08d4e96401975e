/* Carries the frames of a group on one host, through shared memory. The process that the user
 * started forks the members, and reports their deaths. */
#include "api/message/carrier.h"
#include "host/machine.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { CHUNK_BYTES = 16 << 10, SIGNALLED = 128 };

struct shm_carrier {
    struct carrier carrier;
    struct shm_rings *shm_rings;
    uint32_t rings;              /* of the futex, at the last look */
    uint32_t last_heard, polled; /* members, or SHM_RINGS_NOBODY */
    struct deque *backlog;       /* for each member, buffers for which its ring had no room */
    size_t behind;
    void *reserved; /* the place in a ring where the last frame was built, or NULL */
};

static void free_frame(void *frame)
{
    buffer_free(frame);
    free(frame);
}

static bool write_frame(const struct shm_carrier *shm, uint32_t to, const void *bytes, size_t size)
{
    void *place = shm_rings_reserve(shm->shm_rings, shm->carrier.plan.self, to, size);
    if (!place)
        return false;
    memcpy(place, bytes, size);
    shm_rings_commit(shm->shm_rings, shm->carrier.plan.self, to, size);
    return true;
}

static void *reserve(void *context, uint32_t to, size_t size)
{
    struct shm_carrier *shm = context;
    shm->reserved = shm->backlog[to].count
                        ? NULL
                        : shm_rings_reserve(shm->shm_rings, shm->carrier.plan.self, to, size);
    return shm->reserved;
}

static void send_frame(void *context, uint32_t to, const void *bytes, size_t size)
{
    struct shm_carrier *shm = context;
    if (bytes == shm->reserved) {
        shm_rings_commit(shm->shm_rings, shm->carrier.plan.self, to, size);
        return;
    }
    if (!shm->backlog[to].count && write_frame(shm, to, bytes, size))
        return;
    struct buffer *frame = alloc_zeroed(1, sizeof *frame);
    buffer_add(frame, bytes, size);
    deque_push_back(&shm->backlog[to], frame);
    shm->behind++;
}

static void catch_up(struct shm_carrier *shm, uint32_t to, bool dead)
{
    for (struct deque *backlog = &shm->backlog[to]; backlog->count; shm->behind--) {
        const struct buffer *frame = deque_at(backlog, 0);
        if (!dead && !write_frame(shm, to, frame->data, frame->size))
            return;
        free_frame(deque_pop_front(backlog));
    }
}

static enum messaging_status read_memory(void *context, uint32_t from,
                                         const struct messaging_source *source, void *bytes,
                                         size_t size)
{
    uint64_t ticket = 0;
    if (shm_rings_peek(((struct shm_carrier *)context)->shm_rings, from, source->at, bytes, size,
                       source->ticket_at, &ticket))
        return ticket == source->ticket ? MESSAGING_OK : MESSAGING_REVOKED;
    return errno == EFAULT || errno == ESRCH ? MESSAGING_REVOKED : MESSAGING_REFUSED;
}

static void on_record(void *messaging, uint32_t from, const void *bytes, size_t size)
{
    messaging_receive(messaging, from, bytes, size);
}

static void read_ring(struct shm_carrier *shm, uint32_t member, struct messaging *messaging)
{
    if (shm_rings_read(shm->shm_rings, member, shm->carrier.plan.self, on_record, messaging))
        shm->last_heard = member;
}

static uint64_t pump(struct carrier *carrier, struct messaging *messaging)
{
    struct shm_carrier *shm = (struct shm_carrier *)carrier;
    const uint32_t rings = carrier->futex->rings;
    if (shm->polled != SHM_RINGS_NOBODY)
        read_ring(shm, shm->polled, messaging);
    for (uint32_t member = 0; rings != shm->rings && member < carrier->plan.members; member++) {
        const bool dead = shm_rings_is_dead(shm->shm_rings, member); /* before its last words */
        read_ring(shm, member, messaging);
        catch_up(shm, member, dead);
        if (dead)
            messaging_lose(messaging, member);
    }
    shm->rings = rings;
    return MESSAGING_NEVER;
}

static const _Atomic uint64_t *poll_ring(struct carrier *carrier, bool on)
{
    struct shm_carrier *shm = (struct shm_carrier *)carrier;
    shm->polled = on ? shm->last_heard : SHM_RINGS_NOBODY;
    return shm_rings_poll(shm->shm_rings, shm->polled, carrier->plan.self);
}

static bool step_aside(struct carrier *carrier)
{
    const struct shm_carrier *shm = (struct shm_carrier *)carrier;
    return shm->last_heard != SHM_RINGS_NOBODY &&
           shm_rings_step_aside(shm->shm_rings, shm->last_heard, carrier->plan.self);
}

static bool is_behind(const struct carrier *carrier)
{
    return ((const struct shm_carrier *)carrier)->behind;
}

static void leave(struct carrier *carrier)
{
    struct shm_carrier *shm = (struct shm_carrier *)carrier;
    for (uint32_t member = 0; member < carrier->plan.members; member++)
        deque_free(&shm->backlog[member], free_frame);
    free(shm->backlog);
    shm_rings_mark_dead(shm->shm_rings, carrier->plan.self);
    shm_rings_close(shm->shm_rings);
    free(shm);
}

static struct carrier *move_in(struct shm_rings *shm_rings, uint32_t self, uint32_t members,
                               uint32_t attempt)
{
    struct machine_mask mask;
    struct shm_carrier *shm = alloc_zeroed(1, sizeof *shm);
    *shm = (struct shm_carrier){
        .carrier = {.plan = {{shm, send_frame, read_memory, reserve},
                             self,
                             members,
                             .chunk_bytes = CHUNK_BYTES},
                    .attempt = attempt,
                    .crowded = machine_read_mask(&mask) < (members > 2 ? members : 2),
                    .futex = shm_rings_futex(shm_rings, self),
                    .fd = -1,
                    .pump = pump,
                    .poll = poll_ring,
                    .step_aside = step_aside,
                    .is_behind = is_behind,
                    .close = leave},
        .shm_rings = shm_rings,
        .last_heard = SHM_RINGS_NOBODY,
        .polled = SHM_RINGS_NOBODY,
        .backlog = alloc_zeroed(members, sizeof(struct deque))};
    return &shm->carrier;
}

struct carrier *carrier_open_alone(struct error *error)
{
    struct shm_rings *shm_rings = shm_rings_open(1, error);
    return shm_rings ? move_in(shm_rings, 0, 1, 1) : NULL;
}

void carrier_say_failure(uint32_t member, int exit_code, int signal, bool restarts)
{
    char *how = signal          ? alloc_format("died of signal %d", signal)
                : exit_code < 0 ? alloc_string("was lost")
                                : alloc_format("exited with status %d", exit_code);
    if (member || restarts || signal || exit_code < 0)
        fprintf(stderr, "%s: member %u %s%s\n", program_invocation_short_name, member, how,
                restarts ? "; all start again" : "");
    free(how);
}

static void kill_all(const pid_t *pids, uint32_t count)
{
    for (uint32_t member = 0; member < count; member++)
        if (pids[member] > 0)
            kill(pids[member], SIGKILL);
    for (uint32_t member = 0; member < count; member++)
        if (pids[member] > 0)
            TEMP_FAILURE_RETRY(waitpid(pids[member], NULL, 0));
}

/* The status of member 0, or -1 if all must start again. */
static int supervise(struct shm_rings *shm_rings, pid_t *pids, uint32_t count, bool restarts)
{
    int outcome = EXIT_FAILURE;
    for (uint32_t running = count; running;) {
        int status = 0;
        const pid_t pid = (pid_t)TEMP_FAILURE_RETRY(wait(&status));
        if (pid < 0)
            break;
        uint32_t member = 0;
        while (member < count && pids[member] != pid)
            member++;
        if (member == count)
            continue;
        pids[member] = 0;
        running--;
        const int signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
        if (status)
            carrier_say_failure(member, WEXITSTATUS(status), signal, restarts);
        if (status && restarts) {
            kill_all(pids, count);
            return -1;
        }
        shm_rings_mark_dead(shm_rings, member);
        if (!member)
            outcome = signal ? SIGNALLED + signal : WEXITSTATUS(status);
    }
    return outcome;
}

struct carrier *carrier_fork(const struct group_options *options, struct error *error)
{
    fflush(NULL);
    signal(SIGCHLD, SIG_DFL); /* if it is ignored, wait() learns nothing */
    for (uint32_t attempt = 1;; attempt++) {
        struct shm_rings *shm_rings = shm_rings_open(options->members, error);
        if (!shm_rings)
            return NULL;
        struct futex *start = shm_rings_start(shm_rings);
        pid_t pids[CARRIER_MAX_MEMBERS] = {0};
        for (uint32_t member = 0; member < options->members; member++) {
            pids[member] = fork();
            if (pids[member] < 0) {
                error_format_errno(error, "cannot start member %u", member);
                kill_all(pids, member);
                shm_rings_close(shm_rings);
                return NULL;
            }
            if (pids[member])
                continue;
            shm_rings_enter(shm_rings, member);
            while (!start->rings)
                futex_sleep(start, 0, UINT32_MAX);
            return move_in(shm_rings, member, options->members, attempt);
        }
        futex_ring(start);
        const int status =
            supervise(shm_rings, pids, options->members, attempt <= options->restarts);
        shm_rings_close(shm_rings);
        if (status >= 0)
            exit(status);
    }
}
