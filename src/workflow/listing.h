/* A listing says what one name of the job's directory holds: a file, or a directory with all that
 * is below it. Its entries are in the order of their names, and are never changed. It is empty if
 * there is nothing of that name. */
#pragma once

#include "base/arena.h"
#include "base/buffer.h"
#include "base/deque.h"
#include "store/store.h"

struct listing {
    Wire__File **files;
    size_t count;
};

/* An entry that lasts as long as the arena. blob is NULL for a directory. */
NEVER_NULL Wire__File *listing_entry(struct arena *arena, const char *name, uint32_t mode,
                                     const struct blob *blob);
/* Sorts the entries, and empties the deque. */
struct listing listing_make(struct arena *arena, struct deque *entries);
/* The part that is the name, or lies below it. */
struct listing listing_part(struct listing whole, const char *name);
/* A hash of the names, the contents and the rights to execute. */
uint64_t listing_hash(struct listing listing);
bool listing_equal(struct listing one, struct listing other);

/* Marks are the short form in which a listing is stored: a hash of each name with its contents. */
void listing_add_marks(struct listing listing, struct buffer *marks);

enum listing_match {
    LISTING_WHOLE,
    LISTING_PART, /* entries are gone, perhaps all, and the others are as they were */
    LISTING_OTHER,
};

enum listing_match listing_match(struct listing listing, const char *marks, size_t marks_size);
