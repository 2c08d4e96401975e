/* Shared memory through which the forked members of a libmuster group pass messages: a ring
 * buffer from each member to each other, and a futex for each member to wait on. A ring has one
 * writer, one reader and no lock, so a member that dies or freezes holds nobody up. */
#pragma once

#include "base/error.h"
#include "host/futex.h"

#include <stdint.h>
#include <sys/types.h>

enum { SHM_RINGS_MAX_MEMBERS = 256, SHM_RINGS_MAX_RECORD_BYTES = 24 << 10 };

#define SHM_RINGS_NOBODY UINT32_MAX

struct shm_rings;

struct shm_rings *shm_rings_open(uint32_t members, struct error *error);
void shm_rings_close(struct shm_rings *shm_rings);
/* In a child. It lets its siblings read its memory, and dies with the parent. */
void shm_rings_enter(struct shm_rings *shm_rings, uint32_t member);
/* It also wakes every member. */
void shm_rings_mark_dead(struct shm_rings *shm_rings, uint32_t member);
bool shm_rings_is_dead(const struct shm_rings *shm_rings, uint32_t member);
struct futex *shm_rings_futex(struct shm_rings *shm_rings, uint32_t member);
/* The parent wakes this futex once all have been forked. */
struct futex *shm_rings_start(struct shm_rings *shm_rings);

/* The place for the next record, or NULL if the ring is full. The writer's futex is then woken when
 * there is room. */
void *shm_rings_reserve(struct shm_rings *shm_rings, uint32_t from, uint32_t to, size_t size);
/* Passes on what has been written to the last place that was reserved. */
void shm_rings_commit(struct shm_rings *shm_rings, uint32_t from, uint32_t to, size_t size);
typedef void shm_rings_reader(void *context, uint32_t from, const void *bytes, size_t size);
/* False if there was no record. */
bool shm_rings_read(struct shm_rings *shm_rings, uint32_t from, uint32_t to,
                    shm_rings_reader *reader, void *context);
/* Until the next call, this one member's records do not ring the futex, which saves moving its
 * cache line twice. Returns a word that is 0 until the next of them has come; NULL for
 * SHM_RINGS_NOBODY. */
const _Atomic uint64_t *shm_rings_poll(struct shm_rings *shm_rings, uint32_t from, uint32_t to);
/* Moves this thread to another of its cores, if the other member last polled on this one, and says
 * whether it did. The thread is as free to move afterwards as before. Linux leaves two members that
 * wake each other on one core, unless another is idle. */
bool shm_rings_step_aside(struct shm_rings *shm_rings, uint32_t other, uint32_t self);

/* Copies from a member's own memory, and then the word at word_at. False, with errno, if it
 * cannot. */
bool shm_rings_peek(const struct shm_rings *shm_rings, uint32_t member, uint64_t at, void *bytes,
                    size_t size, uint64_t word_at, uint64_t *word);
