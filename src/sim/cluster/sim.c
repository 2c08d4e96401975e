#include "sim/cluster/sim.h"

#include "sim/cluster/sim_link.h"
#include "sim/cluster/user.h"

#include <stdlib.h>

/* Fifty times what the largest seeds take. */
enum { MAX_CALLS = 5000000 };

struct sim *sim_new(uint64_t seed, uint32_t hub_slots)
{
    struct sim *sim = alloc_zeroed(1, sizeof *sim);
    sim->rng.state = seed;
    sim->max_calls = MAX_CALLS;
    sim_ledger_writer_open(sim);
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
    event_queue_add(&sim->event_queue, (struct scheduled_call){sim->now_ms + delay_ms, .act = act,
                                                               .subject = subject});
}

uint64_t sim_latency_ms(struct sim *sim)
{
    return 1 + rng_scale(&sim->rng, sim->jitter_ms);
}

static void run(struct sim *sim, uint64_t duration_ms, uint64_t max_ranges)
{
    const uint64_t until_ms = sim->now_ms + duration_ms;
    for (struct scheduled_call call; !sim->audit.failed && sim->ranges <= max_ranges &&
                                     event_queue_take(&sim->event_queue, until_ms, &call);) {
        sim->now_ms = call.at_tick;
        if (call.computer && call.computer->life != call.life)
            continue;
        if (call.computer && call.computer->thaw_ms > sim->now_ms) {
            call.at_tick = call.computer->thaw_ms;
            event_queue_add(&sim->event_queue, call);
            continue;
        }
        call.act(call.subject);
        audit_watch(sim);
        audit_demand(sim, sim->large || sim->event_queue.added < sim->max_calls,
                     "promise 5: the pool never comes to rest");
    }
    if (!sim->audit.failed && sim->ranges <= max_ranges)
        sim->now_ms = until_ms;
}

void sim_run(struct sim *sim, uint64_t duration_ms)
{
    run(sim, duration_ms, NEVER);
}

void sim_run_to_range(struct sim *sim, uint64_t duration_ms)
{
    run(sim, duration_ms, sim->ranges);
}

void sim_free(struct sim *sim)
{
    if (!sim)
        return;
    deque_free(&sim->nodes, computer_release);
    deque_free(&sim->clones, computer_release);
    backup_free(&sim->backup);
    deque_free(&sim->sim_links, sim_link_release);
    for (struct user *user; (user = deque_pop_front(&sim->users));)
        user_release(user);
    deque_free(&sim->users, NULL);
    deque_free(&sim->runs, NULL);
    sim_lock_clients_free(&sim->sim_lock_clients);
    sim_ledger_writer_close(&sim->sim_ledger_writer);
    audit_free(&sim->audit);
    event_queue_free(&sim->event_queue);
    buffer_free(&sim->transcript.text);
    deque_free(&sim->memory, free);
    free(sim);
}
