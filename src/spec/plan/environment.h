/* Chooses the variables that a pool's tasks get from their submitter without being named by --env.
 * Any variable could be a secret, so only four kinds go: those known to be harmless, those whose
 * value is plainly a path, the exported bash functions that the job calls, and the variables that
 * its shell code expands. Variables that describe the submitter's machine or session never go. */
#pragma once

#include "base/error.h"
#include "base/words.h"
#include "wire/job.pb-c.h"

/* Appends NAME=value for each variable that goes and is not yet in the list. It fails if the job
 * expands one that does not go because its name looks like a secret's. */
bool environment_choose(const Wire__Job *spec, struct words *variables, struct error *error);
/* For --env-all: appends every variable but those that say which node, allocation and devices a
 * process has, since a task needs its own. */
void environment_add_all(struct words *variables);
/* --record-env: writes down the name of every variable, for environment_add_unrecorded(). */
bool environment_record(struct error *error);
/* For --env _: as environment_add_all(), less those that have been recorded. */
bool environment_add_unrecorded(struct words *variables, struct error *error);
/* Appends the names that are unset here, and that would undo the submitter's locale or Python if a
 * task had them from its worker. */
void environment_list_unset(struct words *names);
