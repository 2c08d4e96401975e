/* A node that votes for a lock must remember its vote across a crash. The node hands this module
 * each EFFECT_VOTER_RECORD (wire/locks.proto). It syncs the records to a file, off the loop's
 * thread, and raises EVENT_RECORDED once they are durable. */
#pragma once

#include "node/node.h"

/* Gives the core those that are there. The file is made with the first voter record. */
struct voter_log *voter_log_open(struct node *node, const char *path, struct error *error);
/* The voter records of one step are committed together. A failed commit is tried again. */
void voter_log_record(struct voter_log *voter_log, const Wire__VoterRecord *voter_record);
/* Only while no commit is under way. The next opens it again. */
void voter_log_close_file(struct voter_log *voter_log);
/* Both take NULL. The second comes after the loop's end. */
void voter_log_stop(struct voter_log *voter_log);
void voter_log_free(struct voter_log *voter_log);
