/* This implements graph_algo_merge. It is the election by merging fragments, after Gallager,
 * Humblet and Spira. Each fragment finds its lightest way out, and there merges with a fragment
 * of its own level or is absorbed by a higher one. A level doubles the size, so there are at
 * most log2 n, of 5n messages each. */
#pragma once

struct fragment;

void fragment_free(struct fragment *fragment);
