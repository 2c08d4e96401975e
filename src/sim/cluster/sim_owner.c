#include "sim/cluster/sim_owner.h"

#include "sim/cluster/computer.h"

enum { LOOK_MS = 500, PATIENCE_MS = 1500, STOP_MS = 2000, MAX_WAIT_MS = 100000 };

static void tell(struct computer *computer, const struct sight *sight)
{
    const struct landlord *landlord = &computer->landlord;
    const struct owner_news news = {landlord->policy,
                                    landlord->present && landlord->way == LANDLORD_PAUSES, sight};
    computer_step(computer, &(struct event){EVENT_OWNER, .owner = &news});
}

/* Only around a change, since a look twice a second would never let the pool rest. */
static void look(void *subject)
{
    struct computer *computer = subject;
    struct landlord *landlord = &computer->landlord;
    struct sight sight = {.span_ms = LOOK_MS};
    if (landlord->present) {
        sight.terminal = landlord->way == LANDLORD_TYPES;
        sight.others_cores = landlord->way == LANDLORD_COMPUTES;
        sight.memory_used = landlord->way == LANDLORD_FILLS_MEMORY;
        sight.good_for_ms = landlord->way == LANDLORD_HANGS_PROBE ? PATIENCE_MS : 0;
        landlord->took_memory = landlord->took_memory || sight.memory_used > 0;
    }
    tell(computer, &sight);
}

static bool has_stayed(const struct computer *computer, uint64_t duration_ms)
{
    const struct landlord *landlord = &computer->landlord;
    /* Calls that a freeze has held back run together, the checks among them. */
    return landlord->present && computer->thaw_ms <= landlord->noticeable_ms &&
           computer->sim->now_ms >= landlord->noticeable_ms + duration_ms;
}

static void demand_stop(void *subject)
{
    const struct computer *computer = subject;
    audit_demand(computer->sim,
                 !has_stayed(computer, STOP_MS) || (computer->paused && !computer->queued.count),
                 "owner: %s works on, or keeps unstarted tasks", computer->name);
}

static uint64_t vacate_ms(const struct landlord *landlord)
{
    return AUDIT_NEWS_MS +
           (landlord->way == LANDLORD_FILLS_MEMORY ? 0 : landlord->policy.evict_after_ms);
}

static void demand_vacancy(void *subject)
{
    const struct computer *computer = subject;
    audit_demand(computer->sim,
                 !has_stayed(computer, vacate_ms(&computer->landlord)) || !computer->runs.count,
                 "owner: %s never evicts its tasks", computer->name);
}

static void be_noticed(struct computer *computer)
{
    struct landlord *landlord = &computer->landlord;
    landlord->noticeable_ms = computer->sim->now_ms;
    computer_after(computer, 0, look, computer);
    if (landlord->way == LANDLORD_COMPUTES)
        computer_after(computer, LOOK_MS, look, computer);
    computer_after(computer, STOP_MS, demand_stop, computer);
    computer_after(computer, vacate_ms(landlord), demand_vacancy, computer);
}

static void leave(void *subject)
{
    struct computer *computer = subject;
    struct landlord *landlord = &computer->landlord;
    story_tell(computer->sim, computer->name, "is left by its owner");
    if (landlord->way != LANDLORD_PAUSES && has_stayed(computer, STOP_MS) &&
        computer_is_awake(computer))
        landlord->seen_ms = computer->sim->now_ms;
    landlord->present = false;
    if (computer->core)
        computer_after(computer, 0, look, computer);
}

void landlord_visit(struct computer *computer, enum landlord_way way, uint64_t duration_ms)
{
    static const char *const deeds[] = {"types", "computes", "fills the memory", "hangs a probe",
                                        "pauses it"};
    struct sim *sim = computer->sim;
    struct landlord *landlord = &computer->landlord;
    if (landlord->present)
        return;
    if (!landlord->policy.when_idle) {
        landlord->policy = (struct owner_policy){.when_idle = true,
                                                 .busy_cores = 0.5,
                                                 .idle_cores = 0.3,
                                                 .busy_memory = 0.95,
                                                 .idle_memory = 0.9,
                                                 .busy_after_ms = 2 * (uint64_t)LOOK_MS};
        landlord->policy.idle_after_ms = dice_scale(&sim->dice, MAX_WAIT_MS);
        landlord->policy.evict_after_ms = dice_scale(&sim->dice, MAX_WAIT_MS);
    }
    story_tell(sim, computer->name, "has an owner who %s", deeds[way]);
    sim->audit.faults++;
    landlord->present = true;
    landlord->way = way;
    sim_after(sim, duration_ms, leave, computer);
    if (computer->core)
        be_noticed(computer);
}

void landlord_boot(struct computer *computer)
{
    computer->paused = false;
    if (!computer->landlord.policy.when_idle)
        return;
    computer->landlord.seen_ms = computer->sim->now_ms;
    tell(computer, NULL);
    be_noticed(computer);
}

bool landlord_may_evict(const struct computer *computer)
{
    const struct landlord *landlord = &computer->landlord;
    return computer->paused &&
           (landlord->took_memory ||
            computer->sim->now_ms >= computer->paused_since_ms + landlord->policy.evict_after_ms);
}

void landlord_audit_resume(const struct computer *computer)
{
    const struct landlord *landlord = &computer->landlord;
    audit_demand(computer->sim,
                 !has_stayed(computer, STOP_MS) &&
                     (!landlord->seen_ms ||
                      computer->sim->now_ms >= landlord->seen_ms + landlord->policy.idle_after_ms),
                 "owner: %s resumes too soon", computer->name);
}
