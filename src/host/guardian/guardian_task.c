#include "host/guardian/guardian_task.h"

#include "wire/proto.h"

#include <assert.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void guardian_task_marker(uint64_t id, char *marker, size_t size)
{
    snprintf(marker, size, "MUSTER_WARD=%" PRIu64, id);
}

size_t guardian_task_fill_slot(const Wire__Order *order, uint32_t slot, char *bytes, size_t size)
{
    const size_t mark_size = strlen(order->slot_mark);
    if (!mark_size)
        return size;
    char number[16];
    const size_t number_size = (size_t)snprintf(number, sizeof number, "%" PRIu32, slot);
    assert(number_size <= mark_size);
    char *written = bytes;
    for (const char *rest = bytes, *end = bytes + size; rest < end;) {
        const char *mark = memmem(rest, (size_t)(end - rest), order->slot_mark, mark_size);
        const size_t kept = (size_t)((mark ? mark : end) - rest);
        memmove(written, rest, kept);
        written += kept;
        rest += kept + (mark ? mark_size : 0);
        if (mark)
            written = mempcpy(written, number, number_size);
    }
    return (size_t)(written - bytes);
}

void guardian_task_free(struct guardian_task *task)
{
    proto_free(task->order);
    proto_free(task->kill);
    free(task);
}
