#include "host/guardian/guardian_task.h"

#include "wire/proto.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

void guardian_task_marker(uint64_t id, char *marker, size_t size)
{
    snprintf(marker, size, "MUSTER_WARD=%" PRIu64, id);
}

void guardian_task_free(struct guardian_task *task)
{
    proto_free(task->order);
    proto_free(task->kill);
    free(task);
}
