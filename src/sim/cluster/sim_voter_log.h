/* Keeps a computer's voter records as node/voter_log.c does. computer.c gives it the records. They
 * become durable a little later, and only those that have are recalled after a restart. */
#pragma once

#include "base/deque.h"
#include "base/names.h"
#include "wire/locks.pb-c.h"

struct computer;

struct sim_voter_log {
    struct names durable;
    struct deque waiting;
    uint64_t committed; /* since it booted */
};

void sim_voter_log_record(struct computer *computer, const Wire__VoterRecord *voter_record);
/* What was not committed is lost, and the core gets the rest. */
void sim_voter_log_boot(struct computer *computer);
void sim_voter_log_free(struct sim_voter_log *sim_voter_log);
