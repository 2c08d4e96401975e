/* `muster sim batch` predicts a past job's time on other machines, or runs a drawn mix of jobs. */
#include "base/text.h"
#include "base/units.h"
#include "core/coordinator/coordinator.h"
#include "ledger/query.h"
#include "ledger/task_reader.h"
#include "sim/commands/command.h"
#include "sim/trials/job_mix.h"
#include "sim/trials/replay.h"
#include "wire/proto.h"
#include "wire/validate.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>

enum { MAX_NODES = 100000, MAX_TASKS = 100000000, MAX_LATENCY_US = 1000000 };

static const char usage[] =
    "Usage: muster sim batch --replay LEDGER --nodes N [OPTION]...\n"
    "       muster sim batch --mix JOBS --nodes N [OPTION]...\n"
    "\n"
    "Says how long a past job would take on N machines. Muster's own scheduler runs the job's\n"
    "tasks on virtual time, each for as long as the ledger says that it took. With --mix, it says\n"
    "how busy the scheduler keeps the machines with jobs of many kinds.\n"
    "\n"
    "  --replay LEDGER   the file of `muster run --ledger`, or one that `status --json` names\n"
    "  --mix JOBS        draw that many jobs, and machines of four shapes, in place of a replay\n"
    "  --seed N          which mix to draw (default 1)\n"
    "  --nodes N         machines, up to 100000\n"
    "  --slots N         tasks at once on each (default 1)\n"
    "  --job N           which of a pool's jobs (default: the last)\n"
    "  --latency N       microseconds that a message takes (default 100)\n"
    "  --json            print the answer as JSON\n"
    "\n"
    "Example: muster sim batch --replay sweep.db --nodes 20 --slots 8\n";

struct recording {
    uint64_t *runtimes_us;
    uint64_t count;
    uint64_t unfinished;
    uint64_t work_us;
    uint64_t longest_us;
    uint64_t delay_ms;
};

struct reading {
    struct sql *sql;
    uint64_t job;
    struct recording *recording;
    size_t capacity;
    bool too_large;
};

/* The tries of one task count as one long task. */
static bool add_runtime(void *context, const struct task_row *row)
{
    struct reading *reading = context;
    struct recording *recording = reading->recording;
    if (!row->result)
        return true;
    const uint64_t runtime_us = MAX(
        row->result->runtime_us,
        sql_number(reading->sql, "SELECT sum(runtime_us) FROM attempt WHERE job = ? AND task = ?",
                   SQL_WITH(SQL_INT(reading->job), SQL_INT(row->task->id))));
    reading->too_large =
        recording->count == MAX_TASKS || runtime_us > UNITS_MAX - recording->work_us;
    if (reading->too_large)
        return false;
    if (recording->count == reading->capacity) {
        reading->capacity = 2 * reading->capacity + 1024;
        recording->runtimes_us =
            alloc_resize(recording->runtimes_us, reading->capacity, sizeof runtime_us);
    }
    recording->runtimes_us[recording->count++] = runtime_us;
    recording->work_us += runtime_us;
    recording->longest_us = MAX(recording->longest_us, runtime_us);
    return true;
}

static bool read_runtimes(struct sql *sql, uint64_t job, struct recording *recording,
                          struct error *error)
{
    struct reading reading = {sql, job, recording, 0, false};
    task_reader_run(sql, &(struct task_reader){job, .wants_results = true, .context = &reading,
                                               .visit = add_runtime});
    return sql_check(sql, error) &&
           (!reading.too_large ||
            fail(error, "the job has over %d tasks, or over 285 years of work", MAX_TASKS));
}

/* A wanted job of 0 is the last. */
static bool read_job(struct ledger *ledger, uint64_t wanted, struct recording *recording,
                     struct error *error)
{
    struct query_job job;
    if (!query_job_before(ledger, wanted ? wanted + 1 : INT64_MAX, &job))
        return sql_check(&ledger->sql, error) &&
               fail(error, "%s has no %sjob", ledger->sql.name, wanted ? "such " : "");
    recording->delay_ms = job.spec->delay_ms;
    proto_free(job.spec);
    if (wanted && job.id != wanted)
        return fail(error, "%s has no such job", ledger->sql.name);
    if (!read_runtimes(&ledger->sql, job.id, recording, error))
        return false;
    recording->unfinished = job.total - MIN(recording->count, job.total);
    return recording->count || fail(error, "no task of that job has finished, so it has no times");
}

static bool load(const char *path, uint64_t job, struct recording *recording, struct error *error)
{
    struct ledger *ledger = ledger_open(path, LEDGER_READ, error);
    const bool loaded = ledger && read_job(ledger, job, recording, error);
    ledger_close(ledger);
    return loaded;
}

static void print_time(const char *label, uint64_t time_us)
{
    struct buffer text = {0};
    if (time_us >= 100000000)
        text_add_duration(&text, time_us / 1000000);
    else
        buffer_format(&text, "%.3fs", (double)time_us / 1e6);
    printf("%-13s %s\n", label, text.data);
    buffer_free(&text);
}

static void print(const struct replay_plan *plan, const struct recording *recording,
                  const struct replay_outcome *outcome, bool json)
{
    const uint32_t slots = plan->shapes[0].slots;
    const double efficiency = outcome->efficiency;
    if (json) {
        sim_command_print_json(json_pack(
            "{sI sI sI sI sf sf sf sf sI}", "nodes", (json_int_t)plan->nodes, "slots",
            (json_int_t)slots, "tasks", (json_int_t)recording->count, "unfinished",
            (json_int_t)recording->unfinished, "time", (double)outcome->time_us / 1e6, "work",
            (double)recording->work_us / 1e6, "longest_task", (double)recording->longest_us / 1e6,
            "efficiency", efficiency, "messages", (json_int_t)outcome->messages));
        return;
    }
    printf("%" PRIu64 " task%s on %" PRIu32 " node%s of %" PRIu32 " slot%s\n", recording->count,
           text_plural(recording->count), plan->nodes, text_plural(plan->nodes), slots,
           text_plural(slots));
    print_time("time", outcome->time_us);
    print_time("work", recording->work_us);
    print_time("longest task", recording->longest_us);
    printf("efficiency    %.1f%%\n", efficiency * 100);
    if (recording->unfinished)
        printf("left out      %" PRIu64 " unfinished task%s\n", recording->unfinished,
               text_plural(recording->unfinished));
}

static void print_mix(const struct replay_plan *plan, const struct replay_outcome *outcome,
                      bool json)
{
    uint64_t tasks = 0;
    for (size_t i = 0; i < plan->job_count; i++)
        tasks += plan->jobs[i].task_count;
    if (json) {
        sim_command_print_json(json_pack(
            "{sI sI sI sI sf sf sf sf sf sI}", "nodes", (json_int_t)plan->nodes, "total_slots",
            (json_int_t)outcome->slots, "jobs", (json_int_t)plan->job_count, "tasks",
            (json_int_t)tasks, "time", (double)outcome->time_us / 1e6, "last_start",
            (double)outcome->last_start_us / 1e6, "busy", outcome->busy, "usable_busy",
            outcome->usable_busy, "efficiency", outcome->efficiency, "messages",
            (json_int_t)outcome->messages));
        return;
    }
    printf("%" PRIu64 " task%s of %zu job%s on %" PRIu32 " node%s with %" PRIu64 " slots\n", tasks,
           text_plural(tasks), plan->job_count, text_plural(plan->job_count), plan->nodes,
           text_plural(plan->nodes), outcome->slots);
    print_time("time", outcome->time_us);
    print_time("last start", outcome->last_start_us);
    printf("busy          %.1f%% until the last start\n", outcome->busy * 100);
    printf("              %.1f%% where a waiting task would fit\n", outcome->usable_busy * 100);
    printf("efficiency    %.1f%%\n", outcome->efficiency * 100);
}

static bool run_mix(struct replay_plan plan, uint64_t seed, bool json, struct error *error)
{
    job_mix_draw(&plan, seed);
    struct replay_outcome outcome;
    const bool ran = replay_run(&plan, &outcome, error);
    if (ran)
        print_mix(&plan, &outcome, json);
    job_mix_free(&plan);
    return ran;
}

static bool run_recording(struct replay_plan plan, const char *path, uint64_t job, bool json,
                          struct error *error)
{
    struct recording recording = {0};
    struct replay_outcome outcome;
    bool ran = load(path, job, &recording, error);
    plan.jobs = &(struct replay_job){.runtimes_us = recording.runtimes_us,
                                     .task_count = recording.count,
                                     .delay_ms = recording.delay_ms};
    plan.job_count = 1;
    ran = ran && replay_run(&plan, &outcome, error);
    if (ran)
        print(&plan, &recording, &outcome, json);
    free(recording.runtimes_us);
    return ran;
}

int sim_command_batch(int argc, char **argv)
{
    const char *path = NULL, *mix = NULL, *seed = NULL, *nodes = NULL, *slots = NULL, *job = NULL,
               *latency = NULL;
    bool json = false;
    const struct sim_option options[] = {
        {"replay", .value = &path},     {"mix", .value = &mix},     {"seed", .value = &seed},
        {"nodes", .value = &nodes},     {"slots", .value = &slots}, {"job", .value = &job},
        {"latency", .value = &latency}, {"json", .given = &json},   {0}};
    int status;
    if (!sim_command_parse(argc, argv, usage, options, &status))
        return status;
    struct error error;
    uint64_t job_count = 0, seed_number = 1, node_count = 0, slot_count = 1, job_id = 0,
             latency_us = 100;
    if (!((!path != !mix && nodes) ||
          fail(&error, "sim batch needs --nodes, and either --replay or --mix")) ||
        !(path || !(slots || job) || fail(&error, "--slots and --job go only with --replay")) ||
        !(mix || !seed || fail(&error, "--seed goes only with --mix")) ||
        !sim_command_count("mix", mix, 1, COORDINATOR_MAX_JOBS, &job_count, &error) ||
        !sim_command_count("seed", seed, 0, UNITS_MAX, &seed_number, &error) ||
        !sim_command_count("nodes", nodes, 1, MAX_NODES, &node_count, &error) ||
        !sim_command_count("slots", slots, 1, VALIDATE_MAX_SLOTS, &slot_count, &error) ||
        !sim_command_count("latency", latency, 0, MAX_LATENCY_US, &latency_us, &error) ||
        !sim_command_count("job", job, 1, UNITS_MAX, &job_id, &error))
        return sim_command_misused(argv[0], &error);

    const struct replay_plan plan = {.job_count = job_count,
                                     .shapes =
                                         &(struct replay_shape){.slots = (uint32_t)slot_count},
                                     .shape_count = 1,
                                     .nodes = (uint32_t)node_count,
                                     .latency_us = latency_us};
    const bool ran = mix ? run_mix(plan, seed_number, json, &error)
                         : run_recording(plan, path, job_id, json, &error);
    return ran ? 0 : sim_command_fail(&error);
}
