/* `muster sim vote` counts the wrong answers that votes let through. */
#include "sim/cluster/user.h"
#include "sim/commands/command.h"
#include "wire/validate.h"

#include <inttypes.h>

enum {
    MAX_NODES = 60,
    MAX_TASKS = 100000,
    MAX_RUNS = 10000,
    DEFAULT_MOST_AGREE = 4,
    MEAN_TASK_MS = 10000,
    JOIN_MS = 1000,
    MAX_CALLS_PER_ATTEMPT = 50,
    HOUR_MS = 3600 * 1000,
};

static const char usage[] =
    "Usage: muster sim vote [OPTION]...\n"
    "\n"
    "Runs jobs of 10-second tasks on a pool in which some nodes always answer wrongly, first each\n"
    "in its own way and then all alike. Prints the errors and the work for each --agree.\n"
    "\n"
    "  --nodes N    workers, with one slot each; at most 60, and 50 by default\n"
    "  --faulty N   how many of them are faulty; a tenth by default\n"
    "  --agree N    only this one, in place of 1 to 4\n"
    "  --tasks N    in a job; 1000 by default\n"
    "  --runs N     jobs, each with a seed of its own; 10 by default\n"
    "  --json       print an array of rows\n"
    "\n"
    "Example: muster sim vote --nodes 20 --faulty 4\n";

struct experiment {
    uint64_t nodes, faulty, agree, tasks, runs;
    bool json;
};

struct score {
    uint64_t wrong, undecided, attempts;
};

static bool play(const struct experiment *experiment, uint32_t agree, bool collude, uint64_t seed,
                 struct score *score, struct error *error)
{
    struct sim *sim = sim_new(seed, 0);
    sim->max_calls += MAX_CALLS_PER_ATTEMPT * experiment->tasks * experiment->nodes;
    computer_boot(sim->hub);
    /* In any order, since neighbours in the coordinator's list tend to share a task. */
    for (uint64_t i = 0; i < experiment->nodes; i++)
        sim_after(sim, rng_between(&sim->rng, 0, JOIN_MS / 2), computer_boot, computer_add(sim, 1));
    struct user *user = user_add(sim, experiment->tasks, 0);
    for (uint64_t i = 0; i < experiment->tasks; i++)
        user->sim_tasks[i].runtime_ms =
            rng_between(&sim->rng, MEAN_TASK_MS / 2, MEAN_TASK_MS * 3 / 2);
    user->spec.agree = agree;
    user->liars = (uint32_t)experiment->faulty;
    user->liars_collude = collude;
    sim_after(sim, JOIN_MS, user_submit, user);
    while (!user->record.ended && !sim->audit.failed)
        sim_run(sim, HOUR_MS);
    score->wrong += user->record.wrong;
    score->undecided += user->record.counts[LEDGER_FAILED];
    score->attempts += sim->runs.count;
    const bool sound = !sim->audit.failed || fail(error, "%s", sim->audit.error.text);
    sim_free(sim);
    return sound;
}

static bool add_row(const struct experiment *experiment, uint32_t agree, bool collude, json_t *rows,
                    struct error *error)
{
    struct score score = {0};
    for (uint64_t seed = 1; seed <= experiment->runs; seed++)
        if (!play(experiment, agree, collude, seed, &score, error))
            return false;
    const uint64_t tasks = experiment->tasks * experiment->runs;
    const char *answers = collude ? "alike" : "differ";
    const double error_rate = (double)score.wrong / (double)tasks;
    const double work = (double)score.attempts / (double)tasks;
    if (!experiment->json)
        printf("%-14s %5" PRIu32 " %8" PRIu64 " %7" PRIu64 " %9.3f%% %12" PRIu64 " %13.3f\n",
               answers, agree, tasks, score.wrong, error_rate * 100, score.undecided, work);
    json_array_append_new(rows, json_pack("{ss si sI sI sf sI sf}", "wrong_answers", answers,
                                          "agree", (int)agree, "tasks", (json_int_t)tasks, "wrong",
                                          (json_int_t)score.wrong, "error_rate", error_rate,
                                          "no_agreement", (json_int_t)score.undecided,
                                          "attempts_per_task", work));
    return true;
}

static int conduct(const struct experiment *experiment)
{
    const uint64_t last = experiment->agree ? experiment->agree : DEFAULT_MOST_AGREE;
    json_t *rows = json_array();
    struct error error;
    bool sound = true;
    if (!experiment->json)
        puts("WRONG ANSWERS  AGREE    TASKS   WRONG ERROR RATE NO AGREEMENT ATTEMPTS/TASK");
    for (int collude = 0; collude <= 1; collude++)
        for (uint64_t agree = experiment->agree ? last : 1;
             sound && agree <= last && agree <= experiment->nodes; agree++)
            sound = add_row(experiment, (uint32_t)agree, collude, rows, &error);
    if (sound && experiment->json)
        sim_command_print_json(json_incref(rows));
    json_decref(rows);
    return sound ? 0 : sim_command_fail(&error);
}

int sim_command_vote(int argc, char **argv)
{
    struct experiment experiment = {.nodes = 50, .tasks = 1000, .runs = 10};
    const char *faulty = NULL, *agree = NULL;
    const struct sim_option options[] = {{"nodes", .count = &experiment.nodes, 1, MAX_NODES},
                                         {"faulty", .value = &faulty},
                                         {"agree", .value = &agree},
                                         {"tasks", .count = &experiment.tasks, 1, MAX_TASKS},
                                         {"runs", .count = &experiment.runs, 1, MAX_RUNS},
                                         {"json", .given = &experiment.json},
                                         {0}};
    int status;
    struct error error;
    if (!sim_command_parse(argc, argv, usage, options, &status))
        return status;
    experiment.faulty = experiment.nodes / 10;
    const uint64_t most_agree =
        experiment.nodes < VALIDATE_MAX_COPIES ? experiment.nodes : VALIDATE_MAX_COPIES;
    const bool read =
        sim_command_count("faulty", faulty, 0, experiment.nodes, &experiment.faulty, &error) &&
        sim_command_count("agree", agree, 1, most_agree, &experiment.agree, &error);
    return read ? conduct(&experiment) : sim_command_misused(argv[0], &error);
}
