#include "sim/search/search_world.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/param.h>

enum {
    MAX_HELPERS = 8,
    RECENT_PROCESSES = 2 * MAX_HELPERS, /* among which a fault strikes */
    MAX_FAULT_MS = 40000,               /* longer than anybody's patience */
    FAULTY_MS = 90000,
    HEALED_MS = 600000,
    MAX_STEP_MS = 1000,
    /* For an audit to go down the loans and come back. */
    AUDIT_MS = 3000,
    EXIT_MS = (SEARCH_PEERS_PATIENCE_TICKS + 3) * WINDOW_TICK_MS,
};

/* Which faults a seed has. */
enum weather {
    WEATHER_GENTLE,  /* those that may cost no work: restarts of the coordinator, and suspensions */
    WEATHER_ORPHANS, /* the coordinator goes for good, and all processes can reach each other */
    WEATHER_ROUGH,
};

struct search_trial {
    struct search_world world;
    enum weather weather;
    uint32_t slots;
    uint64_t first_fault_ms;
};

void search_world_tell(const struct search_world *world, const char *format, ...)
{
    if (!world->trace)
        return;
    va_list arguments;
    va_start(arguments, format);
    fprintf(world->trace, "%8" PRIu64 " ", world->event_queue.now_tick);
    vfprintf(world->trace, format, arguments);
    fputc('\n', world->trace);
    va_end(arguments);
}

void search_world_schedule(struct search_world *world, uint64_t delay_ms, action *act,
                           void *subject)
{
    event_queue_add(&world->event_queue,
                    (struct scheduled_call){world->event_queue.now_tick + delay_ms, .act = act,
                                            .subject = subject});
}

void search_world_expect(struct search_world *world, bool holds, const char *otherwise)
{
    if (!holds && !world->failed)
        world->failed = !fail(world->error, "%s", otherwise);
}

void search_world_note_run(struct search_world *world, uint32_t number)
{
    search_world_expect(world, world->excused || !world->has_run[number],
                        "lost work: a subtask runs again, though no fault calls for that");
    ++*(world->has_run[number] ? &world->report->repeats : &world->report->subtasks);
    world->has_run[number] = true;
}

static uint64_t cubes_below(uint64_t number)
{
    const uint64_t sum = number * (number - 1) / 2;
    return sum * sum;
}

/* Whether each number is in it once, in the total or in a subtask. */
static bool is_whole(const struct search_world *world, const struct work_set *work_set)
{
    struct number_tally tally =
        work_set->total ? *(const struct number_tally *)work_set->total : (struct number_tally){0};
    for (size_t i = 0; i < work_set->count; i++) {
        const struct number_range range = ((const struct number_range *)work_set->subtasks)[i];
        tally.count += range.high - range.low;
        tally.cubes += cubes_below(range.high) - cubes_below(range.low);
    }
    return tally.count == world->numbers && tally.cubes == cubes_below(world->numbers) &&
           tally.stops == work_set->stopped;
}

void search_world_save(struct search_world *world, const struct work_set *work_set)
{
    search_world_tell(world, "the checkpoint has %zu subtasks", work_set->count);
    search_world_expect(world, is_whole(world, work_set),
                        "wrong checkpoint: it loses or repeats a subtask");
    work_set_clear(&world->checkpoint);
    work_set_add(&world->terms.kind, &world->checkpoint, work_set);
    world->saved_ms = world->event_queue.now_tick;
    world->report->checkpoints++;
}

void search_world_conclude(struct search_world *world, const struct work_set *work_set)
{
    search_world_expect(world, is_whole(world, work_set),
                        "wrong total: it loses or repeats a subtask");
    world->ended = !work_set->count || work_set->stopped;
    search_world_expect(world, world->ended || world->leader->root_lender.suspended,
                        "wrong total: the search ends with subtasks left");
}

static struct search_process *draw_process(struct search_world *world)
{
    const size_t recent = MIN(world->processes.count, RECENT_PROCESSES);
    return deque_at(&world->processes,
                    world->processes.count - rng_between(&world->rng, 1, recent));
}

static void stop_coordinator(struct search_world *world, uint64_t until_ms)
{
    search_world_tell(world, "the coordinator is away until %" PRIu64, until_ms);
    world->outage_ms = until_ms;
    for (size_t i = 0; i < world->processes.count; i++) {
        struct search_process *process = deque_at(&world->processes, i);
        /* Each finds it again in its own time. */
        process->away_ms = MAX(process->away_ms, until_ms + rng_scale(&world->rng, 2000));
        search_team_leave(process);
    }
}

static void harm(struct search_world *world, uint64_t until_ms)
{
    struct search_process *process = draw_process(world);
    const uint64_t fault = rng_between(&world->rng, 0, 5);
    static const char *const words[] = {"is killed",    "is isolated",  "loses the coordinator",
                                        "loses a link", "loses a link", "changes the rate of loss"};
    search_world_tell(world, "process %u %s", process->index, words[fault]);
    world->excused = true;
    if (fault == 0) {
        search_process_exit(process);
    } else if (fault <= 2) {
        process->away_ms = until_ms;
        search_team_leave(process);
    } else if (fault <= 4) {
        search_team_unlink(process, draw_process(world));
    } else {
        world->lossy = !world->lossy;
    }
    if (fault == 1) {
        process->isolated_ms = until_ms;
        search_team_unlink_all(process);
    }
}

static void inject_fault(struct search_trial *trial)
{
    struct search_world *world = &trial->world;
    const uint64_t now_ms = world->event_queue.now_tick;
    const uint64_t until_ms =
        now_ms + 1 + rng_between(&world->rng, 0, rng_one_in(&world->rng, 4) ? MAX_FAULT_MS : 2000);
    trial->first_fault_ms = MIN(trial->first_fault_ms, now_ms);
    world->report->faults++;
    if (trial->weather == WEATHER_ORPHANS) {
        stop_coordinator(world, 2 * (uint64_t)HEALED_MS);
    } else if (trial->weather == WEATHER_ROUGH && !rng_one_in(&world->rng, 4)) {
        harm(world, until_ms);
    } else if (!rng_one_in(&world->rng, 3)) {
        stop_coordinator(world, until_ms);
    } else if (world->leader->alive && !world->leader->root_lender.suspended) {
        search_world_tell(world, "the search is suspended");
        root_lender_suspend(&world->leader->root_lender);
    }
}

/* The user runs the program again, and the pool starts spare tasks in its free slots. */
static void replenish(struct search_trial *trial)
{
    struct search_world *world = &trial->world;
    if (world->event_queue.now_tick < world->outage_ms)
        return;
    const bool walls = trial->weather != WEATHER_ORPHANS;
    if (!world->leader || !world->leader->alive) {
        world->report->resumes += world->leader != NULL;
        search_process_start(world, true, walls && rng_one_in(&world->rng, 2));
    }
    uint32_t taken = 0;
    for (size_t i = 0; i < world->processes.count; i++) {
        const struct search_process *process = deque_at(&world->processes, i);
        taken += process->alive && process != process->leader;
    }
    for (; taken < trial->slots && !rng_one_in(&world->rng, 4); taken++)
        search_process_start(world, false, walls && rng_one_in(&world->rng, 2));
}

/* A helper that has only just come may need the relay to get its start. */
static bool have_all_started(const struct search_trial *trial)
{
    const struct deque *processes = &trial->world.processes;
    for (size_t i = 1; i < processes->count; i++)
        if (!((const struct search_process *)deque_at(processes, i))->stealer)
            return false;
    return processes->count > 1;
}

static void step(struct search_trial *trial)
{
    struct search_world *world = &trial->world;
    const uint64_t now_ms = world->event_queue.now_tick;
    if (now_ms < trial->first_fault_ms && world->leader &&
        world->leader->root_lender.borrower != VICTIM_NONE)
        search_world_expect(world, now_ms < world->saved_ms + 2 * world->save_every_ms + AUDIT_MS,
                            "late checkpoint: none is saved, though nothing has failed");
    if (now_ms >= FAULTY_MS)
        world->lossy = false;
    else if (world->leader && rng_one_in(&world->rng, trial->weather == WEATHER_ROUGH ? 3 : 12) &&
             (trial->weather != WEATHER_ORPHANS || (!world->outage_ms && have_all_started(trial))))
        inject_fault(trial);
    replenish(trial);
}

static void run_for(struct search_world *world, uint64_t duration_ms)
{
    const uint64_t until_ms = world->event_queue.now_tick + duration_ms;
    event_queue_run(&world->event_queue, until_ms, &world->failed);
    world->event_queue.now_tick = until_ms;
}

static void check_end(struct search_world *world)
{
    search_world_expect(world, world->ended, "no progress: the search never ends");
    search_world_expect(world, !world->checkpoint.count || world->checkpoint.stopped,
                        "wrong checkpoint: it is not that of the ended search");
    world->outage_ms = 0;
    for (size_t i = 0; i < world->processes.count; i++)
        ((struct search_process *)deque_at(&world->processes, i))->away_ms = 0;
    run_for(world, EXIT_MS);
    for (size_t i = 0; i < world->processes.count; i++)
        search_world_expect(world,
                            !((const struct search_process *)deque_at(&world->processes, i))->alive,
                            "idle helper: it keeps its slot after the search has ended");
}

bool search_trial_play(uint64_t seed, FILE *trace, struct search_trial_report *report,
                       struct error *error)
{
    struct search_trial trial = {{.rng = {seed}, .trace = trace, .report = report, .error = error},
                                 .first_fault_ms = UINT64_MAX};
    struct search_world *world = &trial.world;
    struct rng *rng = &world->rng;
    const uint64_t weather = rng_between(rng, 0, 4);
    trial.weather = (enum weather)MIN(weather, WEATHER_ROUGH);
    trial.slots = (uint32_t)rng_between(rng, 1, MAX_HELPERS);
    world->terms =
        search_process_terms((enum victim_policy)rng_between(rng, 0, VICTIM_POLICIES - 1), seed);
    world->numbers = trial.slots * (uint32_t)rng_between(rng, 30, 300);
    world->stop_at = (uint32_t)rng_between(rng, 0, 5 * (uint64_t)world->numbers);
    world->save_every_ms = rng_between(rng, 100, 3000);
    world->part_bytes = 16 + rng_scale(rng, 4096);
    world->has_run = alloc_zeroed(world->numbers, sizeof *world->has_run);
    work_set_add(&world->terms.kind, &world->checkpoint,
                 &(struct work_set){(char *)&(struct number_range){0, world->numbers}, .count = 1});
    search_world_tell(world, "%u numbers, %u slots, %s", world->numbers, trial.slots,
                      victim_name(world->terms.policy));

    while (!world->ended && !world->failed && world->event_queue.now_tick < HEALED_MS) {
        step(&trial);
        run_for(world, rng_between(rng, 1, MAX_STEP_MS));
    }
    check_end(world);

    event_queue_free(&world->event_queue);
    deque_free(&world->processes, search_process_free);
    work_set_clear(&world->checkpoint);
    free(world->has_run);
    return !world->failed;
}
