/* Chooses the variables that a pool's tasks get from their submitter without being named by --env.
 * Any variable could be a secret, so only three kinds go: those known to be harmless, those whose
 * value is plainly a path, and the exported bash functions that the job calls. Variables that
 * describe the submitter's machine or session never go. */
#pragma once

#include "base/words.h"
#include "wire/job.pb-c.h"

/* Appends NAME=value for each variable that goes and is not yet in the list. */
void environment_choose(const Wire__Job *spec, struct words *variables);
/* Appends the names that are unset here, and that would undo the submitter's locale or Python if a
 * task had them from its worker. */
void environment_list_unset(struct words *names);
