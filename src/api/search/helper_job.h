/* A search in a pool gets its helpers from an ordinary job, each of whose tasks runs this very
 * program. The search's leader (pool_leader.c) stages the job's files once, and posts a new job
 * whenever it needs helpers. */
#pragma once

#include "api/search/channel.h"
#include "client/pool/session.h"
#include "protocol/job_sender.h"
#include "store/tree.h"

/* In the directory of a helper's task. */
#define HELPER_JOB_SHARED_FILE "shared.data"

/* Puts the program and the shared data in the session's store. It blocks. */
bool helper_job_stage(const muster_search *search, const struct session *session,
                      struct tree *files, struct error *error);
void helper_job_post(const muster_search *search, const struct tree *files, uint64_t room,
                     uint32_t tasks, struct job_sender *job_sender);
