#include "sim/cluster/sim.h"

#include "sim/cluster/sim_link.h"
#include "sim/cluster/user.h"

#include <stdlib.h>

/* Fifty times what the largest seeds take. */
enum { MAX_CALLS = 5000000 };

struct sim *sim_new(uint64_t seed, uint32_t hub_slots)
{
    struct sim *sim = alloc_zeroed(1, sizeof *sim);
    sim->dice.state = seed;
    sim->max_calls = MAX_CALLS;
    clerk_open(sim);
    sim->hub = computer_add(sim, hub_slots);
    return sim;
}

void *sim_alloc(struct sim *sim, size_t count, size_t size)
{
    void *memory = alloc_zeroed(count, size);
    deque_push_back(&sim->memory, memory);
    return memory;
}

void sim_after(struct sim *sim, uint64_t delay_ms, action *act, void *subject)
{
    agenda_add(&sim->agenda, (struct call){sim->now_ms + delay_ms, .act = act, .subject = subject});
}

uint64_t sim_latency_ms(struct sim *sim)
{
    return 1 + dice_scale(&sim->dice, sim->jitter_ms);
}

void sim_run(struct sim *sim, uint64_t duration_ms)
{
    const uint64_t until_ms = sim->now_ms + duration_ms;
    for (struct call call; !sim->audit.failed && agenda_take(&sim->agenda, until_ms, &call);) {
        sim->now_ms = call.at_tick;
        if (call.computer && call.computer->life != call.life)
            continue;
        if (call.computer && call.computer->thaw_ms > sim->now_ms) {
            call.at_tick = call.computer->thaw_ms;
            agenda_add(&sim->agenda, call);
            continue;
        }
        call.act(call.subject);
        audit_watch(sim);
        audit_demand(sim, sim->vast || sim->agenda.added < sim->max_calls,
                     "promise 5: the pool never comes to rest");
    }
    if (!sim->audit.failed)
        sim->now_ms = until_ms;
}

void sim_free(struct sim *sim)
{
    if (!sim)
        return;
    deque_free(&sim->nodes, computer_release);
    deque_free(&sim->clones, computer_release);
    backup_free(&sim->backup);
    deque_free(&sim->cables, cable_release);
    for (struct user *user; (user = deque_pop_front(&sim->users));)
        computer_release(&user->computer);
    deque_free(&sim->users, NULL);
    deque_free(&sim->runs, NULL);
    suitors_free(&sim->suitors);
    clerk_close(&sim->clerk);
    audit_free(&sim->audit);
    agenda_free(&sim->agenda);
    buffer_free(&sim->story.text);
    deque_free(&sim->memory, free);
    free(sim);
}
