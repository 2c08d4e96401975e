/* Sends a node's notices to their rows, for directory.c, and renews them. While shapes change, it
 * tells the coordinator when the new rows have them all. */
#pragma once

#include "base/deque.h"
#include "wire/message.h"

#include <stdbool.h>

struct directory;

struct poster {
    struct deque news; /* notices that are yet to be sent */
    uint64_t renew_ms;
    bool owes_ready;
    uint64_t round;  /* of the posts that ask for receipts */
    size_t receipts; /* that it awaits */
};

/* After a new list of members, or else new shapes. Unless they are settled, READY follows. */
void poster_follow(struct directory *directory, bool new_members, bool settled);
/* Just before the former shapes are forgotten: those who are only in their rows let go. */
void poster_retire(struct directory *directory);
void poster_hear_receipt(struct poster *poster, const Wire__Directory *receipt);
void poster_advance(struct directory *directory);
