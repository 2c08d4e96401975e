/* Sorts the votes on one question into groups that give the same answer. The coordinator uses it
 * for --agree, and the library for a request that goes to several replicas.
 *
 * An answer is an exit status and parts: the standard output, and each returned file. */
#pragma once

#include "base/deque.h"
#include "wire/task.pb-c.h"

#include <stdbool.h>

struct vote {
    Wire__Result *result; /* with its node and its host */
    size_t vote_group;    /* the index of the first vote that says the same */
};

/* Zeroed, it is empty. The votes belong to the caller. */
struct vote_groups {
    struct deque votes;
    size_t sorted; /* votes that have their vote group */
    size_t part; /* of the next one's answer, which is being compared with that of its vote group */
};

/* Each vote joins the first vote group whose first vote it matches, or begins one. If lenient, it
 * stops at a pair of parts that differ, and is false: the caller then judges them. */
bool vote_groups_sort(struct vote_groups *vote_groups, bool lenient, Wire__Output pair[2]);
/* That pair differs indeed. For a pair that counts as the same, the caller raises part. */
void vote_groups_differ(struct vote_groups *vote_groups);
/* Adds the vote. Returns how many say the same, byte for byte. */
size_t vote_groups_join(struct vote_groups *vote_groups, struct vote *vote);
