/* The job that brings helpers to a search in a pool. Each task runs this very program. */
#pragma once

#include "api/search/room.h"
#include "protocol/job_sender.h"
#include "store/tree.h"

/* Puts the program and the shared data in the session's store. It blocks. */
bool helper_job_stage(const muster_search *search, const struct session *session,
                      struct tree *files, struct error *error);
void helper_job_post(const muster_search *search, const struct tree *files, uint64_t room,
                     uint32_t tasks, struct job_sender *job_sender);
