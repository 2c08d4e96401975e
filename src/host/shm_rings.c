#include "host/shm_rings.h"

#include "host/signals.h"

#include <assert.h>
#include <errno.h>
#include <sched.h>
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
    AHEAD_BYTES = 8 * LINE_BYTES,
    PEEK_BYTES = 1 << 30, /* the kernel copies under 2 GiB in one call */
};

/* A record starts on a cache line, with a word that is 0 until the record is whole, and then its
 * size. So the reader learns of a record from a line that it needs anyway. */
#define WRAP UINT64_MAX /* in place of a size: the next record is at the ring's start */

struct inbox {
    alignas(LINE_BYTES) struct futex futex;
    _Atomic uint32_t polled; /* the member whose records do not ring the futex */
    _Atomic int cpu;         /* on which its owner last polled */
};

struct ring {
    alignas(LINE_BYTES) uint32_t head; /* the writer's own, as are the next two */
    uint32_t cleared; /* the lines after the head's, up to this one, start with 0 */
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
    for (uint32_t member = 0; member < members; member++)
        shm_rings->inboxes[member].polled = SHM_RINGS_NOBODY;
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
    if (!signals_on_parent_death(shm_rings->parent, SIGKILL))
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

static struct ring *ring_of(struct shm_rings *shm_rings, uint32_t from, uint32_t to)
{
    return &shm_rings->rings[to * shm_rings->members + from];
}

static _Atomic uint64_t *first_word(struct ring *ring, uint32_t position)
{
    return (_Atomic uint64_t *)(ring->bytes + position % RING_BYTES);
}

static void clear_line(struct ring *ring, uint32_t position)
{
    atomic_store_explicit(first_word(ring, position), 0, memory_order_relaxed);
    ring->cleared = position;
}

/* The bytes at the ring's end that the next record must pass over. */
static uint32_t skip_of(const struct ring *ring, uint32_t span)
{
    const uint32_t left = RING_BYTES - ring->head % RING_BYTES;
    return span > left ? left : 0;
}

#ifdef __x86_64__
__attribute__((target("prfchw"))) /* or else a prefetch is always one for reading */
#endif
void *
shm_rings_reserve(struct shm_rings *shm_rings, uint32_t from, uint32_t to, size_t size)
{
    assert(size && size <= SHM_RINGS_MAX_RECORD_BYTES);
    struct ring *ring = ring_of(shm_rings, from, to);
    const uint32_t span = span_of(size), skipped = skip_of(ring, span);
    if (!has_room(ring, skipped + span + LINE_BYTES))
        return NULL;
    __builtin_prefetch(first_word(ring, ring->head + skipped + LINE_BYTES), 1);
    return first_word(ring, ring->head + skipped) + 1;
}

void shm_rings_commit(struct shm_rings *shm_rings, uint32_t from, uint32_t to, size_t size)
{
    struct ring *ring = ring_of(shm_rings, from, to);
    const uint32_t head = ring->head, span = span_of(size), skipped = skip_of(ring, span);
    ring->head += skipped + span;
    if (ring->cleared - head < skipped + span)
        clear_line(ring, ring->head);
    /* A plain store joins the record's own, before a reader that polls takes the line back. */
    atomic_store_explicit(first_word(ring, head + skipped), size, memory_order_release);
    if (skipped)
        atomic_store_explicit(first_word(ring, head), WRAP, memory_order_release);
    __sync_synchronize(); /* GCC refuses C11's fence under ThreadSanitizer */
    struct inbox *inbox = &shm_rings->inboxes[to];
    if (inbox->polled != from)
        futex_ring(&inbox->futex);
    /* This takes the next record's lines from the reader's cache while nobody waits for them. */
    while (ring->cleared - ring->head < AHEAD_BYTES &&
           ring->cleared + LINE_BYTES - ring->known_taken < RING_BYTES)
        clear_line(ring, ring->cleared + LINE_BYTES);
}

bool shm_rings_read(struct shm_rings *shm_rings, uint32_t from, uint32_t to,
                    shm_rings_reader *reader, void *context)
{
    struct ring *ring = ring_of(shm_rings, from, to);
    uint32_t taken = ring->taken;
    if (!*first_word(ring, taken))
        return false;
    for (const _Atomic uint64_t *word; *(word = first_word(ring, taken));) {
        const uint64_t size = *word;
        taken += size == WRAP ? RING_BYTES - taken % RING_BYTES : span_of(size);
        __builtin_prefetch((const char *)word + LINE_BYTES);
        __builtin_prefetch(first_word(ring, taken));
        if (size != WRAP)
            reader(context, from, (const char *)word + sizeof *word, size);
    }
    ring->taken = taken;
    if (ring->wants_room && atomic_exchange(&ring->wants_room, false))
        futex_ring(&shm_rings->inboxes[from].futex);
    return true;
}

static const _Atomic uint64_t *next_word(struct shm_rings *shm_rings, uint32_t from, uint32_t to)
{
    struct ring *ring = ring_of(shm_rings, from, to);
    return first_word(ring, ring->taken);
}

const _Atomic uint64_t *shm_rings_poll(struct shm_rings *shm_rings, uint32_t from, uint32_t to)
{
    struct inbox *inbox = &shm_rings->inboxes[to];
    const uint32_t before = inbox->polled;
    const int cpu = sched_getcpu();
    if (inbox->cpu != cpu)
        inbox->cpu = cpu;
    if (before != from) {
        inbox->polled = from;
        /* Its writer may not have seen the change. */
        if (before != SHM_RINGS_NOBODY && *next_word(shm_rings, before, to))
            futex_ring(&inbox->futex);
    }
    return from == SHM_RINGS_NOBODY ? NULL : next_word(shm_rings, from, to);
}

bool shm_rings_step_aside(struct shm_rings *shm_rings, uint32_t other, uint32_t self)
{
    const int cpu = sched_getcpu();
    cpu_set_t allowed;
    if (cpu < 0 || shm_rings->inboxes[other].cpu != cpu ||
        sched_getaffinity(0, sizeof allowed, &allowed) != 0)
        return false;
    cpu_set_t others = allowed;
    CPU_CLR((size_t)cpu, &others);
    shm_rings->inboxes[self].cpu = -1; /* or the other would follow */
    return sched_setaffinity(0, sizeof others, &others) == 0 &&
           sched_setaffinity(0, sizeof allowed, &allowed) == 0;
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
