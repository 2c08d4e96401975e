/* Checks that no rank was given input that rank 0 lacks, since only rank 0's input is run.
 *
 * Each rank has a child process that takes a fingerprint of every source of the run: files,
 * standard input, and the pipes of <(...). At rank 0 the child passes each pipe on to the run, and
 * sends the fingerprints to the other ranks when the last pipe ends. A source of any other rank
 * must be missing, empty, or the same as rank 0's. Otherwise its child says so, and that rank
 * fails. If the run ends before rank 0's input does, nothing is compared. */
#pragma once

#include "launch/ranks.h"

/* For ranks that have met. It forks, so it comes before any thread, and before the input is read.
 */
bool input_check_start(struct ranks *ranks, const struct options *options, struct error *error);
/* At any rank but 0, it waits for the comparison, unless the rank has failed already. It returns
 * false, having said why, if this rank must fail. It does nothing if no check has started. */
bool input_check_end(struct ranks *ranks, bool failed);
