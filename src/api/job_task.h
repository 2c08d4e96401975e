/* Checks a struct muster_task of <muster/job.h>, and turns it into the protocol's offer. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

#include <muster/job.h>

/* Appends the frame of the task that gets that id, or fails and appends nothing. */
bool job_task_pack(const struct muster_task *task, uint64_t id, struct buffer *scratch,
                   struct buffer *frames, struct error *error);
