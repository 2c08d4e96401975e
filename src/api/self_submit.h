/* Submits a job whose every task runs this very program with the given arguments. Groups and
 * searches use it to start their other processes in a pool. The job carries a copy of the
 * executable, so rebuilding the program does not affect it. */
#pragma once

#include "base/words.h"
#include "client/pool/session.h"
#include "protocol/job_sender.h"
#include "store/tree.h"

/* Puts the program in the session's store, as the first of the files. It blocks. */
bool self_submit_stage(const struct words *arguments, const struct session *session,
                       struct tree *files, struct error *error);
/* variable is NAME=value. */
void self_submit_post(const struct words *arguments, const struct tree *files, char *variable,
                      uint32_t tasks, bool together, struct job_sender *job_sender);
