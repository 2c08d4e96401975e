/* Shared memory through which the forked members of a libmuster group pass messages: a ring
 * buffer from each member to each other, and a futex for each member to wait on. A ring has one
 * writer, one reader and no lock, so a member that dies or freezes holds nobody up. */
#pragma once

#include "base/error.h"
#include "host/futex.h"

#include <stdint.h>
#include <sys/types.h>

enum { SHM_RINGS_MAX_MEMBERS = 256, SHM_RINGS_MAX_RECORD_BYTES = 24 << 10 };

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

/* False if the ring is full. The writer's futex is then woken when there is room. */
bool shm_rings_write(struct shm_rings *shm_rings, uint32_t from, uint32_t to, const void *bytes,
                     size_t size);
typedef void shm_rings_reader(void *context, uint32_t from, const void *bytes, size_t size);
void shm_rings_read(struct shm_rings *shm_rings, uint32_t from, uint32_t to,
                    shm_rings_reader *reader, void *context);

/* Copies from a member's own memory, and then the word at word_at. False, with errno, if it
 * cannot. */
bool shm_rings_peek(const struct shm_rings *shm_rings, uint32_t member, uint64_t at, void *bytes,
                    size_t size, uint64_t word_at, uint64_t *word);
