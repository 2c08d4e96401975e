#include "sim/trials/balance_report.h"

#include "sim/commands/command.h"

#include <inttypes.h>
#include <math.h>

struct balance_row balance_measure(const struct balance_trial *trial, uint64_t seed, uint64_t runs)
{
    struct balance_row row = {*trial, runs, .best_s = INFINITY, .worst_efficiency = INFINITY};
    const double count = (double)runs;
    for (uint64_t run = 0; run < runs; run++) {
        const struct balance_result result = balance_play(trial, seed + run);
        const double time_s = (double)result.time_ns / 1e9;
        const double efficiency = (double)result.work_ns / (double)result.time_ns / trial->nodes;
        row.tasks = result.tasks;
        row.best_s = fmin(row.best_s, time_s);
        row.mean_s += time_s / count;
        row.worst_s = fmax(row.worst_s, time_s);
        row.best_efficiency = fmax(row.best_efficiency, efficiency);
        row.efficiency += efficiency / count;
        row.worst_efficiency = fmin(row.worst_efficiency, efficiency);
        row.requests += (double)result.requests / count;
        row.messages += (double)result.messages / count;
        row.spread_s += result.spread ? (double)result.spread_ns / 1e9 / count : NAN;
    }
    return row;
}

void balance_print_heading(void)
{
    printf("%6s  %-11s %-8s %11s %11s %11s %10s %11s %13s\n", "nodes", "workload", "policy",
           "best ms", "mean ms", "worst ms", "efficiency", "requests", "all busy ms");
}

void balance_print_row(const struct balance_row *row)
{
    printf("%6" PRIu32 "  %-11s %-8s %11.2f %11.2f %11.2f %9.1f%% %11.0f ", row->trial.nodes,
           row->trial.load->name, victim_name(row->trial.policy), row->best_s * 1e3,
           row->mean_s * 1e3, row->worst_s * 1e3, row->efficiency * 100, row->requests);
    if (isnan(row->spread_s))
        printf("%13s\n", "never");
    else
        printf("%13.2f\n", row->spread_s * 1e3);
    fflush(stdout);
}

static json_t *row_json(const struct balance_row *row)
{
    const struct balance_trial *trial = &row->trial;
    return json_pack("{sI ss ss sI sf sI sf sf sf sf sf sf so?}", "nodes", (json_int_t)trial->nodes,
                     "workload", trial->load->name, "policy", victim_name(trial->policy), "tasks",
                     (json_int_t)row->tasks, "task_us", (double)trial->load->task_ns / 1e3, "runs",
                     (json_int_t)row->runs, "best_s", row->best_s, "mean_s", row->mean_s, "worst_s",
                     row->worst_s, "efficiency", row->efficiency, "requests", row->requests,
                     "messages", row->messages, "all_busy_s", json_real(row->spread_s));
}

void balance_print_json(const struct balance_report *report)
{
    const struct balance_model *model = &report->rows[0].trial.model;
    json_t *results = json_array();
    for (size_t i = 0; i < report->sizes * report->loads * report->policies; i++)
        json_array_append_new(results, row_json(&report->rows[i]));
    sim_command_print_json(json_pack("{sf sf sb so}", "link_us", (double)model->link_ns / 1e3,
                                     "message_us", (double)model->message_ns / 1e3, "between_tasks",
                                     model->between_tasks, "results", results));
}
