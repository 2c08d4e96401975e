/* A computer's vows, as node/voter_log.c keeps them. */
#pragma once

#include "base/deque.h"
#include "base/names.h"
#include "wire/locks.pb-c.h"

struct computer;

struct archive {
    struct names durable;
    struct deque waiting;
    uint64_t committed; /* since it booted */
};

void archive_record(struct computer *computer, const Wire__Vow *vow);
/* What was not committed is lost, and the core gets the rest. */
void archive_boot(struct computer *computer);
void archive_free(struct archive *archive);
