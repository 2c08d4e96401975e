/* Decides when a command can run without its shell and give the same result, which saves the
 * worker one process start for each task. In any doubt the answer is no. */
#pragma once

#include "base/words.h"

struct shortcut;

/* For commands that shell would run in this environment, which it does not keep. */
struct shortcut *shortcut_new(const char *shell, char *const *environment);
/* True if the shell would do no more than execute one program; argv, which must be
 * empty, then has its words. */
bool shortcut_split(const struct shortcut *shortcut, const char *command, struct words *argv);
void shortcut_free(struct shortcut *shortcut);
