#include "core/timeline.h"

#include "wire/proto.h"

#include <assert.h>

void timeline_recover(struct timeline *timeline, const Wire__Recovery *recovery)
{
    assert(recovery->n_starts > 0);
    timeline->start = recovery->starts[recovery->n_starts - 1]->id;
    for (size_t i = 0; i + 1 < recovery->n_starts; i++)
        if (recovery->starts[i]->id)
            map_put(&timeline->past, recovery->starts[i]->id, proto_copy(recovery->starts[i]));
}

bool timeline_includes(const struct timeline *timeline, const Wire__Message *message)
{
    if (!message->start || message->start == timeline->start)
        return true;
    const Wire__Start *past = map_get(&timeline->past, message->start);
    return past && message->writes <= past->writes;
}

void timeline_free(struct timeline *timeline)
{
    map_free(&timeline->past, proto_free);
}
