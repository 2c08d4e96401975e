#include "sim/cluster/clone.h"

#include "sim/cluster/sim_link.h"

#include <string.h>

/* With no other fault, the hub has refused a clone by then. It never hears of one whose only
 * neighbours reach it through the original. */
enum { REFUSAL_MS = 20000 };

struct computer *clone_add(struct computer *original)
{
    struct sim *sim = original->sim;
    struct computer *clone = sim_alloc(sim, 1, sizeof *clone);
    *clone = (struct computer){.sim = sim,
                               .node = original->node,
                               .slots = original->slots,
                               .cpus = original->cpus,
                               .memory = original->memory,
                               .gpus = original->gpus,
                               .original = original,
                               .cloned_until_ms = NEVER,
                               .routed_ms = NEVER,
                               .view.absent_step = NEVER};
    memcpy(clone->name, original->name, sizeof clone->name);
    computer_copy_kept(clone, original);
    deque_push_back(&sim->clones, clone);
    return clone;
}

static void expire(void *subject)
{
    struct computer *clone = subject;
    struct sim *sim = clone->sim;
    audit_demand(sim,
                 !clone->core || !clone->was_routed ||
                     sim->now_ms - clone->booted_ms < REFUSAL_MS ||
                     sim->audit.faults > sim->audit.clones,
                 "identity: a copy of %s is never refused", clone->name);
    computer_stop(clone, COMPUTER_IS_KILLED);
}

void clone_start(struct computer *clone, uint64_t lifetime_ms)
{
    struct sim *sim = clone->sim;
    struct computer *original = clone->original;
    transcript_tell(sim, clone->name, "is cloned");
    /* A clone that is first to reach the hub has every right to be there. */
    sim->audit.faults++;
    sim->audit.clones +=
        original->view.present && sim_link_in_touch_ms(original) && audit_links_are_quick(sim);
    original->live_clones++;
    original->cloned_until_ms = NEVER;
    computer_boot(clone);
    sim_after(sim, lifetime_ms, expire, clone);
}

void clone_stopped(struct computer *clone)
{
    struct sim *sim = clone->sim;
    struct computer *original = clone->original;
    transcript_tell(sim, clone->name, "that was its clone");
    sim->audit.losses++;
    if (--original->live_clones == 0)
        original->cloned_until_ms = sim->now_ms;
}

void clone_audit_refusal(const struct computer *computer)
{
    struct sim *sim = computer->sim;
    audit_demand(sim,
                 computer->original ||
                     (computer->cloned_until_ms && sim->audit.faults > sim->audit.clones),
                 "identity: %s is taken for a copy of itself", computer->name);
}
