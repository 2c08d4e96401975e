/* Checks that no owner is served while another has clearly had less, and holds less.
 *
 * The hub counts a slot from the loan to the result, which the audit does not follow. So it keeps
 * two bounds. At least, an owner holds the runs that the hub has surely heard of. At most, they
 * hold every task that was ever lent and is not done. */
#include "core/coordinator/schedule/share.h"
#include "sim/cluster/run.h"
#include "wire/quorum.h"

#include <inttypes.h>
#include <math.h>
#include <sys/param.h>

enum { HEARD_MS = 500, SLACK_MS = 1000 };

int32_t audit_priority_of(const struct user *user)
{
    const Wire__Overrides *changes = &user->record.steering.written;
    return changes->changed ? changes->priority : user->spec.priority;
}

static int32_t pool_priority_of(const struct user *user)
{
    return user->spec.confined ? 0 : audit_priority_of(user);
}

bool audit_outranks(const struct user *one, const struct user *other)
{
    if (pool_priority_of(one) != pool_priority_of(other))
        return pool_priority_of(one) > pool_priority_of(other);
    return one->owner == other->owner && audit_priority_of(one) > audit_priority_of(other);
}

/* A task with needs weighs more than a slot, and may start out of turn where it has reserved a
 * worker. A fault costs the hub some of its counts. */
static bool can_be_judged(const struct sim *sim)
{
    for (size_t i = 0; i < sim->users.count; i++) {
        const struct user *user = deque_at(&sim->users, i);
        if (user->gpus.amount || user->own_kinds || quorum_duplicates(&user->spec))
            return false;
    }
    return sim->has_owners && !sim->has_classes && !sim->audit.faults && !sim->audit.steers;
}

static void count_held(struct sim *sim)
{
    struct audit_share *shares = sim->audit.shares;
    uint64_t slots = 0;
    for (size_t i = 0; i < AUDIT_OWNERS; i++)
        shares[i].least_held = shares[i].most_held = 0;
    for (size_t i = 0; i < sim->nodes.count; i++) {
        const struct computer *node = deque_at(&sim->nodes, i);
        slots += node->slots;
        for (size_t k = 0; k < node->running.count; k++) {
            const struct run *run = deque_at(&node->running, k);
            shares[run->user->owner].least_held += sim->now_ms - run->start_ms > HEARD_MS;
        }
    }
    for (size_t i = 0; i < sim->users.count; i++) {
        const struct user *user = deque_at(&sim->users, i);
        shares[user->owner].most_held += user->record.ended ? 0 : MIN(user->record.lent, slots);
    }
}

void audit_shares_watch(struct sim *sim)
{
    if (!can_be_judged(sim))
        return;
    struct audit *audit = &sim->audit;
    const double life_ms = SHARE_HALF_LIFE_MS / M_LN2;
    const double decay = exp(-(double)(sim->now_ms - audit->shares_ms) / life_ms);
    audit->shares_ms = sim->now_ms;
    for (struct audit_share *share = audit->shares; share < audit->shares + AUDIT_OWNERS; share++) {
        share->least_ms =
            share->least_ms * decay + (double)share->least_held * life_ms * (1 - decay);
        share->most_ms = share->most_ms * decay + (double)share->most_held * life_ms * (1 - decay);
    }
    count_held(sim);
    for (struct audit_share *share = audit->shares; share < audit->shares + AUDIT_OWNERS; share++)
        for (size_t i = 0; i < AUDIT_OWNERS; i++)
            share->owed_ms[i] =
                audit_since_ms(sim,
                               share->most_held < audit->shares[i].least_held &&
                                   share->most_ms + SLACK_MS < audit->shares[i].least_ms,
                               share->owed_ms[i]);
}

bool audit_is_owed(const struct user *one, const struct user *other)
{
    const struct sim *sim = one->computer.sim;
    const uint64_t since_ms = sim->audit.shares[one->owner].owed_ms[other->owner];
    return since_ms && sim->now_ms - since_ms > SLACK_MS && !audit_outranks(other, one) &&
           can_be_judged(sim);
}
