/* `muster sim balance` compares the policies for stealing work. */
#include "base/units.h"
#include "sim/commands/command.h"
#include "sim/trials/balance_report.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_ITEMS = 32, MAX_NODES = 100000, MAX_RUNS = 10000, MAX_US = 10000000 };

static const char usage[] =
    "Usage: muster sim balance [--nodes N] [--policy P] [--workload W] [--runs R] [OPTION]...\n"
    "\n"
    "Runs the library's work stealing on simulated nodes, with all the work starting on one.\n"
    "N, P and W may be lists with commas, and every combination is run.\n"
    "\n"
    "  --nodes N        up to 100,000 (default: 3,11,23)\n"
    "  --policy P       " VICTIM_NAMES " (default: all)\n"
    "  --workload W     N          that many equal tasks\n"
    "                   paper      100, 200 and so on to 1000 of them (the default)\n"
    "                   flat:N     N for each node (default: 1000)\n"
    "                   uneven:N   the same, but their times are exponentially distributed\n"
    "                   uts:TREE   a task for each node of " UTS_NAMES "\n"
    "  --runs R         of each combination (default: 10)\n"
    "  --seed S         of the first run (default: 1)\n"
    "  --task-us T      a task's mean time (default: 1000; for uts, 1)\n"
    "  --link-us T      a message's time on its way (default: 50)\n"
    "  --message-us T   what it costs its sender, and again its receiver (default: 2)\n"
    "  --between-tasks  a busy node answers only between tasks\n"
    "  --json           print JSON in place of the table\n"
    "  --svg FILE       also draw a chart of the efficiency\n"
    "\n"
    "Example: muster sim balance --nodes 10,100 --policy auto,rp --workload uneven --svg "
    "chart.svg\n";

struct balance_texts {
    const char *nodes, *policies, *loads, *runs, *seed, *task, *link, *message, *svg;
};

struct balance_options {
    struct balance_model model;
    uint32_t sizes[MAX_ITEMS];
    struct balance_load loads[MAX_ITEMS];
    enum victim_policy policies[MAX_ITEMS];
    struct balance_report report;
    uint64_t runs;
    uint64_t seed;
    bool json;
};

typedef bool item_parser(const char *text, struct balance_options *request, size_t index,
                         struct error *error);

static bool parse_size(const char *text, struct balance_options *request, size_t index,
                       struct error *error)
{
    uint64_t nodes = 0;
    const bool sound = sim_command_count("nodes", text, 1, MAX_NODES, &nodes, error);
    request->sizes[index] = (uint32_t)nodes;
    return sound;
}

static bool parse_load(const char *text, struct balance_options *request, size_t index,
                       struct error *error)
{
    return balance_load_parse(text, &request->loads[index], error);
}

static bool parse_policy(const char *text, struct balance_options *request, size_t index,
                         struct error *error)
{
    return victim_parse(text, &request->policies[index], error);
}

static bool parse_list(const char *text, item_parser *parse, struct balance_options *request,
                       size_t *count, struct error *error)
{
    char *copy = alloc_string(text), *rest = copy;
    bool sound = true;
    while (sound && rest)
        sound = *count < MAX_ITEMS ? parse(strsep(&rest, ","), request, (*count)++, error)
                                   : fail(error, "a list has at most %d items", MAX_ITEMS);
    free(copy);
    return sound;
}

/* No time is 0, or else a node could poll for ever within one moment. */
static bool parse_time(const char *name, const char *text, uint64_t *time_ns, struct error *error)
{
    double time_us;
    if (!units_take_number(&text, &time_us) || *text || time_us < 0.001 || time_us > MAX_US)
        return fail(error, "--%s takes a number from 0.001 to %d", name, MAX_US);
    *time_ns = (uint64_t)(time_us * 1e3 + 1e-6);
    return true;
}

static bool parse(const struct balance_texts *texts, struct balance_options *request,
                  struct error *error)
{
    struct balance_report *report = &request->report;
    const char *loads = strcmp(texts->loads, "paper") == 0
                            ? "100,200,300,400,500,600,700,800,900,1000"
                            : texts->loads;
    if (strcmp(texts->policies, "all") == 0)
        for (; report->policies < VICTIM_POLICIES; report->policies++)
            request->policies[report->policies] = (enum victim_policy)report->policies;
    else if (!parse_list(texts->policies, parse_policy, request, &report->policies, error))
        return false;
    if (!parse_list(texts->nodes, parse_size, request, &report->sizes, error) ||
        !parse_list(loads, parse_load, request, &report->loads, error))
        return false;
    for (size_t i = 0; texts->task && i < report->loads; i++)
        if (!parse_time("task-us", texts->task, &request->loads[i].task_ns, error))
            return false;
    return sim_command_count("runs", texts->runs, 1, MAX_RUNS, &request->runs, error) &&
           sim_command_count("seed", texts->seed, 0, UNITS_MAX, &request->seed, error) &&
           parse_time("link-us", texts->link, &request->model.link_ns, error) &&
           parse_time("message-us", texts->message, &request->model.message_ns, error);
}

static void measure(struct balance_options *request)
{
    struct balance_report *report = &request->report;
    const size_t count = report->sizes * report->loads * report->policies;
    report->rows = alloc_zeroed(count, sizeof *report->rows);
    if (!request->json)
        balance_print_heading();
    for (size_t i = 0; i < count; i++) {
        const size_t point = i / report->policies;
        const struct balance_trial trial = {request->model, &request->loads[point % report->loads],
                                            request->sizes[point / report->loads],
                                            request->policies[i % report->policies]};
        report->rows[i] = balance_measure(&trial, request->seed, request->runs);
        if (!request->json)
            balance_print_row(&report->rows[i]);
    }
    if (request->json)
        balance_print_json(report);
}

static bool run(struct balance_options *request, const char *svg_path, struct error *error)
{
    FILE *svg = svg_path ? fopen(svg_path, "we") : NULL;
    if (svg_path && !svg)
        return fail_errno(error, "cannot write %s", svg_path);
    measure(request);
    if (svg)
        balance_draw(&request->report, svg);
    free(request->report.rows);
    return !svg || fclose(svg) == 0 || fail_errno(error, "cannot write %s", svg_path);
}

int sim_command_balance(int argc, char **argv)
{
    struct balance_texts texts = {"3,11,23", "all", "paper", "10", "1", NULL, "50", "2", NULL};
    struct balance_options request = {0};
    const struct sim_option options[] = {{"nodes", .value = &texts.nodes},
                                         {"policy", .value = &texts.policies},
                                         {"workload", .value = &texts.loads},
                                         {"runs", .value = &texts.runs},
                                         {"seed", .value = &texts.seed},
                                         {"task-us", .value = &texts.task},
                                         {"link-us", .value = &texts.link},
                                         {"message-us", .value = &texts.message},
                                         {"between-tasks", .given = &request.model.between_tasks},
                                         {"json", .given = &request.json},
                                         {"svg", .value = &texts.svg},
                                         {0}};
    int status;
    struct error error;
    if (!sim_command_parse(argc, argv, usage, options, &status))
        return status;
    if (!parse(&texts, &request, &error))
        return sim_command_misused(argv[0], &error);
    return run(&request, texts.svg, &error) ? 0 : sim_command_fail(&error);
}
