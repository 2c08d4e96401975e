/* Reads the groups that items name after an @, for --hostgroups. Each host offers a label for each
 * of its groups (wire/amount.h), and a task needs one of those of its first item. The groups travel
 * with the task's arguments as a computed value, so a task that runs again has them too. */
#pragma once

#include "base/error.h"
#include "base/words.h"
#include "wire/args.h"
#include "wire/task.pb-c.h"

/* A zeroed one is not in use. */
struct host_groups {
    struct words names; /* of all groups that have a host */
    struct buffer scratch;
    Wire__TaskSpec spec;
    Wire__Amount need, *needs;
};

/* Takes the groups off the values. It fails if none of them has a host. */
bool host_groups_take(struct host_groups *groups, struct buffer *args, struct error *error);
/* What a task with those arguments needs, until the next call; NULL if any host will do. */
Wire__TaskSpec *host_groups_spec(struct host_groups *groups, struct args args);
void host_groups_free(struct host_groups *groups);
