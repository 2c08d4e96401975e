/* Tells the owner of a confined task that has failed which --share it may have lacked. A sandbox
 * cannot report what a task looked for in vain, so this goes by the paths that the task's errors
 * and its command name, by its PATH and by its job's directory. */
#pragma once

#include "node/worker/job_env.h"

/* Blocks. Adds to the trouble of a failed result from proto_copy(), if it finds a lack. A task
 * that names its own files never runs in its job's directory. */
void share_hint_add(const struct job_env *job_env, const char *node_name, const char *command,
                    bool names_files, Wire__Result *result);
