/* Checks that a job starts only behind the durable end of those that it comes after, and fails for
 * them only if they have failed. */
#include "sim/cluster/run.h"
#include "sim/cluster/user.h"
#include "wire/ending.h"

#include <inttypes.h>

static bool has_ended(const struct user *head)
{
    for (const struct user *stage = head; stage; stage = stage->next)
        if (!stage->record.ended)
            return false;
    return true;
}

void audit_predecessors_end(struct user *user, const Wire__Mark *mark)
{
    const struct user *needed = user->head->predecessors[true];
    audit_demand(user->computer.sim,
                 !needed || mark->cause != WIRE__ENDED__CAUSE__BROKEN ||
                     needed->record.steering.ever_unsuccessful || needed->record.removed,
                 "after: job %" PRIu64 " fails, though the one before it has not", mark->job);
    user->record.steering.has_succeeded =
        !mark->exit_status && (!mark->cause || ending_is_halt(mark->cause));
    if (!has_ended(user->head))
        return;
    bool succeeded = true;
    for (const struct user *stage = user->head; stage; stage = stage->next)
        succeeded = succeeded && stage->record.steering.has_succeeded;
    struct audit_steering *whole = &user->head->record.steering;
    whole->ever_ended = true;
    whole->ever_succeeded |= succeeded;
    whole->ever_unsuccessful |= !succeeded;
}

void audit_predecessors_start(const struct run *run)
{
    const struct user *ending = run->user->head->predecessors[false],
                      *succeeding = run->user->head->predecessors[true];
    audit_demand(run->computer->sim,
                 (!ending || ending->record.steering.ever_ended) &&
                     (!succeeding || succeeding->record.steering.ever_succeeded),
                 "after: job %" PRIu64 " starts before one that it comes after lets it",
                 run->user->job);
}

bool audit_predecessors_are_pending(const struct user *user)
{
    for (size_t i = 0; i < COUNT_OF(user->predecessors); i++)
        if (user->head->predecessors[i] && !has_ended(user->head->predecessors[i]))
            return true;
    return false;
}
