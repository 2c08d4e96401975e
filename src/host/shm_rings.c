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
struct box {
    alignas(LINE_BYTES) struct bell bell;
    _Atomic uint32_t written[HALL_MAX_MEMBERS];
};

struct ring {
    alignas(LINE_BYTES) uint32_t head; /* the writer's own, as is the next */
    uint32_t known_taken;
    alignas(LINE_BYTES) _Atomic uint32_t taken;
    _Atomic bool wants_room;
    alignas(LINE_BYTES) char bytes[RING_BYTES];
};

struct hall {
    uint32_t members;
    pid_t parent;
    struct bell start;
    _Atomic pid_t pids[HALL_MAX_MEMBERS];
    _Atomic bool dead[HALL_MAX_MEMBERS];
    struct box boxes[HALL_MAX_MEMBERS];
    struct ring rings[];
};

static size_t size_of(uint32_t members)
{
    return sizeof(struct hall) + (size_t)members * members * sizeof(struct ring);
}

struct hall *hall_open(uint32_t members, struct error *error)
{
    struct hall *hall = mmap(NULL, size_of(members), PROT_READ | PROT_WRITE,
                             MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (hall == MAP_FAILED) {
        error_format_errno(error, "cannot map shared memory for %u members", members);
        return NULL;
    }
    hall->members = members;
    hall->parent = getpid();
    return hall;
}

void hall_close(struct hall *hall)
{
    munmap(hall, size_of(hall->members));
}

void hall_enter(struct hall *hall, uint32_t member)
{
    hall->pids[member] = getpid();
    prctl(PR_SET_PTRACER, hall->parent); /* fails where there is no Yama to ask */
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != hall->parent)
        raise(SIGKILL);
}

void hall_mark_dead(struct hall *hall, uint32_t member)
{
    hall->dead[member] = true;
    for (uint32_t i = 0; i < hall->members; i++)
        bell_ring(&hall->boxes[i].bell);
}

bool hall_is_dead(const struct hall *hall, uint32_t member)
{
    return hall->dead[member];
}

struct bell *hall_bell(struct hall *hall, uint32_t member)
{
    return &hall->boxes[member].bell;
}

struct bell *hall_start(struct hall *hall)
{
    return &hall->start;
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

bool hall_write(struct hall *hall, uint32_t from, uint32_t to, const void *bytes, size_t size)
{
    assert(size <= HALL_MAX_RECORD_BYTES);
    struct ring *ring = &hall->rings[to * hall->members + from];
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
    atomic_store_explicit(&hall->boxes[to].written[from], ring->head, memory_order_release);
    bell_ring(&hall->boxes[to].bell);
    return true;
}

void hall_read(struct hall *hall, uint32_t from, uint32_t to, hall_reader *reader, void *context)
{
    const uint32_t written = hall->boxes[to].written[from];
    struct ring *ring = &hall->rings[to * hall->members + from];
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
        bell_ring(&hall->boxes[from].bell);
}

static struct iovec afar(uint64_t at, size_t size)
{
    return (struct iovec){(void *)(uintptr_t)at, size}; // NOLINT(performance-no-int-to-ptr)
}

bool hall_peek(const struct hall *hall, uint32_t member, uint64_t at, void *bytes, size_t size,
               uint64_t word_at, uint64_t *word)
{
    for (size_t done = 0; done < size; done += PEEK_BYTES) {
        const size_t part = MIN(size - done, PEEK_BYTES);
        const struct iovec here[] = {{(char *)bytes + done, part}, {word, sizeof *word}};
        const struct iovec there[] = {afar(at + done, part), afar(word_at, sizeof *word)};
        errno = EFAULT; /* for a copy that is cut short */
        if (process_vm_readv(hall->pids[member], here, 2, there, 2, 0) !=
            (ssize_t)(part + sizeof *word))
            return false;
    }
    return true;
}
