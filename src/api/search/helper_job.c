#include "api/search/helper_job.h"

#include "api/self_submit.h"
#include "base/file.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>

static bool stage_shared(const muster_search *search, const struct session *session,
                         struct tree *files, struct error *error)
{
    char *path = alloc_format("%s/" HELPER_JOB_SHARED_FILE, session->store_directory);
    const bool written = file_create(path, O_EXCL, 0600, search->shared, search->shared_size) ||
                         fail_errno(error, "cannot write %s", path);
    free(path);
    return written && tree_pack(session->store, session->store_directory, HELPER_JOB_SHARED_FILE,
                                TREE_INPUT_REFERENCE, files, error);
}

bool helper_job_stage(const muster_search *search, const struct session *session,
                      struct tree *files, struct error *error)
{
    return self_submit_stage(&search->arguments, session, files, error) &&
           stage_shared(search, session, files, error);
}

void helper_job_post(const muster_search *search, const struct tree *files, uint64_t room,
                     uint32_t tasks, struct job_sender *job_sender)
{
    char *variable = alloc_format(CHANNEL_VARIABLE "=%" PRIu64, room);
    self_submit_post(&search->arguments, files, variable, tasks, false, job_sender);
    free(variable);
}
