/* Holds what `muster sim balance` has measured, and prints it in each of its three forms. */
#pragma once

#include "sim/trials/balance.h"

#include <stdio.h>

/* Over the runs of one trial. What is not a best or a worst is a mean. */
struct balance_row {
    struct balance_trial trial;
    uint64_t runs;
    uint64_t tasks;
    double best_s, mean_s, worst_s;
    double best_efficiency, efficiency, worst_efficiency;
    double requests, messages;
    double spread_s; /* NAN if in some run a node never had work */
};

/* The rows go by nodes, then by workload, then by policy. */
struct balance_report {
    struct balance_row *rows;
    size_t sizes, loads, policies;
};

struct balance_row balance_measure(const struct balance_trial *trial, uint64_t seed, uint64_t runs);
void balance_print_heading(void);
void balance_print_row(const struct balance_row *row);
void balance_print_json(const struct balance_report *report);
void balance_draw(const struct balance_report *report, FILE *svg);
