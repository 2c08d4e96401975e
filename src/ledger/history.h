/* Holds what a past run has finished, while a source matches a new list against it. It is a scratch
 * database, so its memory stays bounded however long the list is. After a failure every call does
 * nothing, and history_check() reports the cause. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

#include <stdint.h>

enum history_match { HISTORY_NEW, HISTORY_DONE, HISTORY_FAILED };

struct history;

struct history *history_new(void);
/* A key that is added twice can be claimed twice. */
void history_add(struct history *history, const void *key, size_t size, bool failed);
enum history_match history_claim(struct history *history, const void *key, size_t size);

/* What ran at a place in the list. A later one replaces that of the same place. */
void history_put_place(struct history *history, uint64_t seq, const void *text, size_t size,
                       bool failed);
/* Replaces text, unless nothing ran there. */
enum history_match history_get_place(struct history *history, uint64_t seq, struct buffer *text);

/* Tasks to run again with no list to bring them. A later one replaces that of the same id. */
void history_add_redo(struct history *history, uint64_t id, uint64_t seq, const void *args,
                      size_t size);
void history_drop_redo(struct history *history, uint64_t id);
/* Moves *id to the next, and replaces args; false at the end. */
bool history_next_redo(struct history *history, uint64_t *id, uint64_t *seq, struct buffer *args);

/* The first failure of any call above. */
bool history_check(const struct history *history, struct error *error);
void history_free(struct history *history);
