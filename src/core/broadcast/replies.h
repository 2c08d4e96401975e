/* Collects what a subtree has said in a broadcast, until this node passes it on. Equal answers
 * are merged, and the total is bounded, so that it always fits in one frame. broadcast.c owns
 * one for each broadcast. */
#pragma once

#include "base/deque.h"
#include "base/map.h"
#include "wire/message.h"

struct coordinator;

/* A zeroed one is empty and ready. */
struct replies {
    struct deque answers;
    struct map by_hash;
    struct deque standings;
    size_t bytes; /* ever taken in */
};

/* Equal answers become one. Past a limit they lose their output. */
void replies_add_answer(struct replies *replies, const Wire__Answer *answer);
void replies_add_standing(struct replies *replies, const Wire__Standing *standing);
/* Both empty it. The caller frees the result with proto_free(). */
Wire__BroadcastStep *replies_as_step(struct replies *replies);
Wire__Findings *replies_as_findings(struct replies *replies, const struct coordinator *coordinator);
