#include "sim/graph/bound.h"

#include "core/graph/cover_build.h"

#include <math.h>

struct bounds bounds_of(const struct trial *trial)
{
    const double n = trial->topology->nodes, m = trial->topology->edges;
    const double r = trial->radius, d = trial->depth;
    const double flood = 2 * m - n + 1, merges = floor(5 * n * log2(n));
    const double l = cover_build_span(trial->topology->nodes);
    const double t = cover_build_levels(trial->topology->nodes, trial->radius);
    const double clustered = (double)trial->setup_messages + 2 * flood +
                             (double)trial->messages_of[GRAPH_ALGO_JOIN] * (2 * r + 3);
    const struct bound radius = {"r", "O(D)", r};
    const struct {
        const struct graph_algo_algorithm *algorithm;
        struct bounds bounds;
    } table[] = {
        {&graph_algo_flood, {{"2m - n + 1", "O(m)", flood}, radius}},
        {&graph_algo_convergecast, {{"n - 1", "O(n)", n - 1}, {"d", "O(d)", d}}},
        {&graph_algo_echo, {{"2m", "O(m)", 2 * m}, {"r + d + 1", "O(D + d)", r + d + 1}}},
        {&graph_algo_dijkstra,
         {{"2(2m - n + 1) + 2(n - 1)r", "O(m + nD)", 2 * flood + 2 * (n - 1) * r},
          {"r^2", "O(D^2)", r * r}}},
        {&graph_algo_bellman_ford, {{"2m(n - 1)", "O(mn)", 2 * m * (n - 1)}, radius}},
        {&graph_algo_synchronizer,
         {{"2m - n + 1 + 2m(r + 1)", "O(mD)", flood + 2 * m * (r + 1)}, radius}},
        {&graph_algo_beta,
         {{"3(2m - n + 1) + 2(n - 1)(r + 1)", "O(m + nD)", 3 * flood + 2 * (n - 1) * (r + 1)},
          {"r + 2nr", "O(nD)", r + 2 * n * r}}},
        {&graph_algo_gamma,
         {{"s + 2(2m - n + 1) + c(2r + 3)", "O(m log n + nD) on average", clustered},
          {"l + 2(l + 1)(r + 1)", "O(D log n)", l + 2 * (l + 1) * (r + 1)}}},
        {&graph_algo_covers,
         {{"s + 2(2m - n + 1) + c(2r + 3)",
           "O(m log n + nD log D) on average; skipped rounds make it O(m log n + n log^4 n)",
           clustered},
          {"l + 2(lt + 1)(r + 1)", "O(D log^2 n)", l + 2 * (l * t + 1) * (r + 1)}}},
        {&graph_algo_min_id, {{"2mn", "O(mn)", 2 * m * n}, radius}},
        {&graph_algo_extinction,
         {{"2mn + n - 1", "O(mn)", 2 * m * n + n - 1}, {"r + 2d + 1", "O(D + d)", r + 2 * d + 1}}},
        {&graph_algo_merge,
         {{"2m + 5n log2 n + 2n", "O(m + n log n)", 2 * m + merges + 2 * n},
          {"5n log2 n + 2n", "O(n log n)", merges + 2 * n}}},
    };
    size_t row = 0;
    while (row + 1 < COUNT_OF(table) && table[row].algorithm != trial->algorithm)
        row++;
    return table[row].bounds;
}
