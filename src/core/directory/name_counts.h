/* Counts the posts and queries of each name, in bounded memory. A node counts its own, and the
 * coordinator adds up what they report. Only busy names are counted singly, and the rest go to
 * their class, which is what comes before a name's first colon. A zeroed set is empty and ready. */
#pragma once

#include "base/deque.h"
#include "base/map.h"
#include "wire/message.h"

struct name_counts {
    struct map by_key; /* of Wire__NameCount; a class's key is its class_key too */
};

/* With no posts or queries. Names whose keys collide merely share a shape. */
Wire__NameCount name_counts_key(const char *name);
/* It keeps the busiest `most` names, and at times up to four times as many. */
void name_counts_add(struct name_counts *counts, const Wire__NameCount *more, size_t most);
void name_counts_add_to_class(struct name_counts *counts, const Wire__NameCount *more);
/* Leaves only the busiest `most` names, and the classes. */
void name_counts_trim(struct name_counts *counts, size_t most);
/* Multiplies every count, and forgets those that fall below a tenth of a message. */
void name_counts_fade(struct name_counts *counts, double factor);
/* Of borrowed counts, the busiest first. The caller frees the deque. */
struct deque name_counts_list(const struct name_counts *counts);
void name_counts_free(struct name_counts *counts);
