/* Memory that a process shares with the children it forks: a ring from each member to each other,
 * and a bell for each. A ring has one writer and one reader and no lock, so a member that dies or
 * freezes holds nobody up. */
#pragma once

#include "base/error.h"
#include "host/futex.h"

#include <stdint.h>
#include <sys/types.h>

enum { HALL_MAX_MEMBERS = 256, HALL_MAX_RECORD_BYTES = 24 << 10 };

struct hall;

struct hall *hall_open(uint32_t members, struct error *error);
void hall_close(struct hall *hall);
/* In a child. It lets its siblings read its memory, and dies with the parent. */
void hall_enter(struct hall *hall, uint32_t member);
/* Rings every bell. */
void hall_mark_dead(struct hall *hall, uint32_t member);
bool hall_is_dead(const struct hall *hall, uint32_t member);
struct bell *hall_bell(struct hall *hall, uint32_t member);
/* For the parent to ring once all have been forked. */
struct bell *hall_start(struct hall *hall);

/* False if the ring is full. The writer's bell then rings when there is room. */
bool hall_write(struct hall *hall, uint32_t from, uint32_t to, const void *bytes, size_t size);
typedef void hall_reader(void *context, uint32_t from, const void *bytes, size_t size);
void hall_read(struct hall *hall, uint32_t from, uint32_t to, hall_reader *reader, void *context);

/* Copies from a member's own memory, and then the word at word_at. False, with errno, if it cannot.
 */
bool hall_peek(const struct hall *hall, uint32_t member, uint64_t at, void *bytes, size_t size,
               uint64_t word_at, uint64_t *word);
