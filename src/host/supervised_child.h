/* Runs the command of `muster lock` and its kin so that it can be stopped with all its
 * descendants, and never outlives the process that was asked to run it. That process forks, and
 * stays behind as a stand-in for its child, which runs the command. Each of the two cleans up if
 * the other dies. */
#pragma once

#include "base/error.h"

#include <stdint.h>
#include <sys/types.h>

enum { SUPERVISED_CHILD_STOPPED = -1 };

/* Forks, before any thread, and returns in the child, which is the supervised child. The stand-in
 * passes signals on, and ends as the supervised child does. */
bool supervised_child_split(struct error *error);
/* As fork(), but the child gets that signal when this thread dies. */
pid_t supervised_child_fork(int signal);
/* Gives the status that a shell would, or SUPERVISED_CHILD_STOPPED once no process of it is
 * left. */
int supervised_child_run(char *const *argv, char *const *environment);
/* Has the kernel continue the supervised child at this time on clock_boot_ms(), should it then be
 * stopped, so that it can stop the command. Each call replaces the last, and returns false if
 * the time of that has come already. */
bool supervised_child_wake_at(uint64_t boot_ms);
/* From another thread, which blocks every signal. Before supervised_child_run(), it ends the
 * process. */
void supervised_child_stop(void);
