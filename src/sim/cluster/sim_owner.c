#include "sim/cluster/sim_owner.h"

#include "sim/cluster/computer.h"

enum { LOOK_MS = 500, PATIENCE_MS = 1500, STOP_MS = 2000, MAX_WAIT_MS = 100000 };

static void tell(struct computer *computer, const struct sight *sight)
{
    const struct sim_owner *sim_owner = &computer->sim_owner;
    const struct owner_news news = {
        sim_owner->policy, sim_owner->present && sim_owner->way == SIM_OWNER_PAUSES, sight};
    computer_step(computer, &(struct event){EVENT_OWNER, .owner = &news});
}

/* Only around a change, since a look twice a second would never let the pool rest. */
static void look(void *subject)
{
    struct computer *computer = subject;
    struct sim_owner *sim_owner = &computer->sim_owner;
    struct sight sight = {.span_ms = LOOK_MS};
    if (sim_owner->present) {
        sight.terminal = sim_owner->way == SIM_OWNER_TYPES;
        sight.others_cores = sim_owner->way == SIM_OWNER_COMPUTES;
        sight.memory_used = sim_owner->way == SIM_OWNER_FILLS_MEMORY;
        sight.good_for_ms = sim_owner->way == SIM_OWNER_HANGS_PROBE ? PATIENCE_MS : 0;
        sim_owner->took_memory = sim_owner->took_memory || sight.memory_used > 0;
    }
    tell(computer, &sight);
}

/* For another owner who has come since, it would count as a probe that has just answered. */
static void look_at_load(void *subject)
{
    const struct computer *computer = subject;
    if (computer->sim_owner.way == SIM_OWNER_COMPUTES)
        look(subject);
}

static bool has_stayed(const struct computer *computer, uint64_t duration_ms)
{
    const struct sim_owner *sim_owner = &computer->sim_owner;
    /* Calls that a freeze has held back run together, the checks among them. */
    return sim_owner->present && computer->thaw_ms <= sim_owner->noticeable_ms &&
           computer->sim->now_ms >= sim_owner->noticeable_ms + duration_ms;
}

static void demand_stop(void *subject)
{
    const struct computer *computer = subject;
    audit_demand(computer->sim,
                 !has_stayed(computer, STOP_MS) || (computer->paused && !computer->queued.count),
                 "owner: %s works on, or keeps unstarted tasks", computer->name);
}

static uint64_t vacate_ms(const struct sim_owner *sim_owner)
{
    return AUDIT_NEWS_MS +
           (sim_owner->way == SIM_OWNER_FILLS_MEMORY ? 0 : sim_owner->policy.evict_after_ms);
}

static void demand_vacancy(void *subject)
{
    const struct computer *computer = subject;
    audit_demand(computer->sim,
                 !has_stayed(computer, vacate_ms(&computer->sim_owner)) || !computer->runs.count,
                 "owner: %s never evicts its tasks", computer->name);
}

static void be_noticed(struct computer *computer)
{
    struct sim_owner *sim_owner = &computer->sim_owner;
    sim_owner->noticeable_ms = computer->sim->now_ms;
    computer_after(computer, 0, look, computer);
    if (sim_owner->way == SIM_OWNER_COMPUTES)
        computer_after(computer, LOOK_MS, look_at_load, computer);
    computer_after(computer, STOP_MS, demand_stop, computer);
    computer_after(computer, vacate_ms(sim_owner), demand_vacancy, computer);
}

static void leave(void *subject)
{
    struct computer *computer = subject;
    struct sim_owner *sim_owner = &computer->sim_owner;
    transcript_tell(computer->sim, computer->name, "is left by its owner");
    if (sim_owner->way != SIM_OWNER_PAUSES && has_stayed(computer, STOP_MS) &&
        computer_is_awake(computer))
        sim_owner->seen_ms = computer->sim->now_ms;
    sim_owner->present = false;
    if (computer->core)
        computer_after(computer, 0, look, computer);
}

void sim_owner_visit(struct computer *computer, enum sim_owner_way way, uint64_t duration_ms)
{
    static const char *const deeds[] = {"types", "computes", "fills the memory", "hangs a probe",
                                        "pauses it"};
    struct sim *sim = computer->sim;
    struct sim_owner *sim_owner = &computer->sim_owner;
    if (sim_owner->present)
        return;
    if (!sim_owner->policy.when_idle) {
        sim_owner->policy = (struct owner_policy){.when_idle = true,
                                                  .busy_cores = 0.5,
                                                  .idle_cores = 0.3,
                                                  .busy_memory = 0.95,
                                                  .idle_memory = 0.9,
                                                  .busy_after_ms = 2 * (uint64_t)LOOK_MS};
        sim_owner->policy.idle_after_ms = rng_scale(&sim->rng, MAX_WAIT_MS);
        sim_owner->policy.evict_after_ms = rng_scale(&sim->rng, MAX_WAIT_MS);
    }
    transcript_tell(sim, computer->name, "has an owner who %s", deeds[way]);
    sim->audit.faults++;
    sim_owner->present = true;
    sim_owner->way = way;
    sim_after(sim, duration_ms, leave, computer);
    if (computer->core)
        be_noticed(computer);
}

void sim_owner_boot(struct computer *computer)
{
    computer->paused = false;
    if (!computer->sim_owner.policy.when_idle)
        return;
    computer->sim_owner.seen_ms = computer->sim->now_ms;
    tell(computer, NULL);
    be_noticed(computer);
}

bool sim_owner_may_evict(const struct computer *computer)
{
    const struct sim_owner *sim_owner = &computer->sim_owner;
    return computer->paused &&
           (sim_owner->took_memory ||
            computer->sim->now_ms >= computer->paused_since_ms + sim_owner->policy.evict_after_ms);
}

void sim_owner_audit_resume(const struct computer *computer)
{
    const struct sim_owner *sim_owner = &computer->sim_owner;
    audit_demand(
        computer->sim,
        !has_stayed(computer, STOP_MS) &&
            (!sim_owner->seen_ms ||
             computer->sim->now_ms >= sim_owner->seen_ms + sim_owner->policy.idle_after_ms),
        "owner: %s resumes too soon", computer->name);
}
