#include "host/shm_rings.h"

#include <assert.h>
#include <errno.h>
#include <signal.h>
#include <stdalign.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/uio.h>
#include <unistd.h>

enum {
    LINE_BYTES = 64,
    RING_BYTES = 64 << 10,
    PEEK_BYTES = 1 << 30, /* the kernel copies under 2 GiB in one call */
};

#define WRAP UINT64_MAX /* in place of a record's size: the next is at the ring's start */

/* One cache line tells a member both that something has come and from whom. */
struct inbox {
    alignas(LINE_BYTES) struct futex futex;
    _Atomic uint32_t written[SHM_RINGS_MAX_MEMBERS];
};

struct ring {
    alignas(LINE_BYTES) uint32_t head; /* the writer's own, as is the next */
    uint32_t known_taken;
    alignas(LINE_BYTES) _Atomic uint32_t taken;
    _Atomic bool wants_room;
    alignas(LINE_BYTES) char bytes[RING_BYTES];
};

struct shm_rings {
    uint32_t members;
    pid_t parent;
    struct futex start;
    _Atomic pid_t pids[SHM_RINGS_MAX_MEMBERS];
    _Atomic bool dead[SHM_RINGS_MAX_MEMBERS];
    struct inbox inboxes[SHM_RINGS_MAX_MEMBERS];
    struct ring rings[];
};

static size_t size_of(uint32_t members)
{
    return sizeof(struct shm_rings) + (size_t)members * members * sizeof(struct ring);
}

struct shm_rings *shm_rings_open(uint32_t members, struct error *error)
{
    struct shm_rings *shm_rings = mmap(NULL, size_of(members), PROT_READ | PROT_WRITE,
                                       MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (shm_rings == MAP_FAILED) {
        error_format_errno(error, "cannot map shared memory for %u members", members);
        return NULL;
    }
    shm_rings->members = members;
    shm_rings->parent = getpid();
    return shm_rings;
}

void shm_rings_close(struct shm_rings *shm_rings)
{
    munmap(shm_rings, size_of(shm_rings->members));
}

void shm_rings_enter(struct shm_rings *shm_rings, uint32_t member)
{
    shm_rings->pids[member] = getpid();
    prctl(PR_SET_PTRACER, shm_rings->parent); /* fails where there is no Yama to ask */
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != shm_rings->parent)
        raise(SIGKILL);
}

void shm_rings_mark_dead(struct shm_rings *shm_rings, uint32_t member)
{
    shm_rings->dead[member] = true;
    for (uint32_t i = 0; i < shm_rings->members; i++)
        futex_ring(&shm_rings->inboxes[i].futex);
}

bool shm_rings_is_dead(const struct shm_rings *shm_rings, uint32_t member)
{
    return shm_rings->dead[member];
}

struct futex *shm_rings_futex(struct shm_rings *shm_rings, uint32_t member)
{
    return &shm_rings->inboxes[member].futex;
}

struct futex *shm_rings_start(struct shm_rings *shm_rings)
{
    return &shm_rings->start;
}

static uint32_t span_of(uint64_t size)
{
    return (uint32_t)((sizeof size + size + LINE_BYTES - 1) / LINE_BYTES * LINE_BYTES);
}

static bool has_room(struct ring *ring, uint32_t needed)
{
    if (ring->head - ring->known_taken + needed <= RING_BYTES)
        return true;
    ring->known_taken = ring->taken;
    if (ring->head - ring->known_taken + needed <= RING_BYTES)
        return true;
    /* The reader may have made room just before it could see the flag. */
    ring->wants_room = true;
    ring->known_taken = ring->taken;
    return ring->head - ring->known_taken + needed <= RING_BYTES;
}

bool shm_rings_write(struct shm_rings *shm_rings, uint32_t from, uint32_t to, const void *bytes,
                     size_t size)
{
    assert(size <= SHM_RINGS_MAX_RECORD_BYTES);
    struct ring *ring = &shm_rings->rings[to * shm_rings->members + from];
    const uint32_t span = span_of(size), left = RING_BYTES - ring->head % RING_BYTES;
    const uint32_t skipped = span > left ? left : 0;
    if (!has_room(ring, skipped + span))
        return false;
    if (skipped)
        memcpy(ring->bytes + ring->head % RING_BYTES, &(uint64_t){WRAP}, sizeof(uint64_t));
    char *record = ring->bytes + (ring->head + skipped) % RING_BYTES;
    memcpy(record, &(uint64_t){size}, sizeof(uint64_t));
    memcpy(record + sizeof(uint64_t), bytes, size);
    ring->head += skipped + span;
    atomic_store_explicit(&shm_rings->inboxes[to].written[from], ring->head, memory_order_release);
    futex_ring(&shm_rings->inboxes[to].futex);
    return true;
}

void shm_rings_read(struct shm_rings *shm_rings, uint32_t from, uint32_t to,
                    shm_rings_reader *reader, void *context)
{
    const uint32_t written = shm_rings->inboxes[to].written[from];
    struct ring *ring = &shm_rings->rings[to * shm_rings->members + from];
    uint32_t taken = ring->taken;
    if (taken == written)
        return;
    while (taken != written) {
        const char *record = ring->bytes + taken % RING_BYTES;
        uint64_t size;
        memcpy(&size, record, sizeof size);
        if (size != WRAP)
            reader(context, from, record + sizeof size, size);
        taken += size == WRAP ? RING_BYTES - taken % RING_BYTES : span_of(size);
    }
    ring->taken = taken;
    if (ring->wants_room && atomic_exchange(&ring->wants_room, false))
        futex_ring(&shm_rings->inboxes[from].futex);
}

static struct iovec remote_range(uint64_t at, size_t size)
{
    return (struct iovec){(void *)(uintptr_t)at, size}; // NOLINT(performance-no-int-to-ptr)
}

bool shm_rings_peek(const struct shm_rings *shm_rings, uint32_t member, uint64_t at, void *bytes,
                    size_t size, uint64_t word_at, uint64_t *word)
{
    for (size_t done = 0; done < size; done += PEEK_BYTES) {
        const size_t part = MIN(size - done, PEEK_BYTES);
        const struct iovec here[] = {{(char *)bytes + done, part}, {word, sizeof *word}};
        const struct iovec there[] = {remote_range(at + done, part),
                                      remote_range(word_at, sizeof *word)};
        errno = EFAULT; /* for a copy that is cut short */
        if (process_vm_readv(shm_rings->pids[member], here, 2, there, 2, 0) !=
            (ssize_t)(part + sizeof *word))
            return false;
    }
    return true;
}
