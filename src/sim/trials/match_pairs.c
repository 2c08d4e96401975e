#include "sim/trials/match_pairs.h"

#include "base/alloc.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <sys/param.h>

enum { SERVER, CLIENT, PARTIES };

bool match_pairs_read(struct match_pairs *pairs, const char *weights, const char *repeats,
                      struct error *error)
{
    if ((weights && !pair_matrix_read(&pairs->weights, weights, MATCH_MAX_WEIGHT, false, error)) ||
        (repeats && !pair_matrix_read(&pairs->repeats, repeats, MATCH_MAX_REPEATS, true, error)))
        return false;
    pairs->rows = MAX(pairs->weights.rows, pairs->repeats.rows);
    pairs->columns = MAX(pairs->weights.columns, pairs->repeats.columns);
    return !weights || !repeats ||
           (pairs->weights.rows == pairs->repeats.rows &&
            pairs->weights.columns == pairs->repeats.columns) ||
           fail(error, "%s and %s need as many rows and columns as each other", weights, repeats);
}

/* The nodes that a row or a column stands for. */
static uint32_t count_nodes(const struct match_pairs *pairs, uint32_t index, uint32_t period)
{
    return (pairs->spec.nodes - index + period - 1) / period;
}

/* The paper's N: what a server of each row, and a client of each column, sends to one member of its
 * set in all its matches with the rows from first to last; and its sum over each party. */
static void sum_weights(const struct match_pairs *pairs, uint32_t first, uint32_t last,
                        double each[PARTIES][PAIR_MATRIX_MAX_SIDE], double sums[PARTIES])
{
    for (uint32_t row = first; row <= last; row++)
        for (uint32_t column = 0; column < pairs->columns; column++)
            for (uint32_t party = 0; party < PARTIES; party++) {
                const double servers = count_nodes(pairs, row, pairs->rows);
                const double clients = count_nodes(pairs, column, pairs->columns);
                const double weight = pairs->spec.weights[party] * pairs->spec.repeats[party] *
                                      pair_matrix_at(&pairs->weights, row, column, party) *
                                      pair_matrix_at(&pairs->repeats, row, column, party);
                each[party][party == SERVER ? row : column] +=
                    weight * (party == SERVER ? clients : servers);
                sums[party] += weight * servers * clients;
            }
}

/* All rows of a grid have one size, and so have its columns. Only the sums decide its sides. */
static void choose_shape(const struct match_pairs *pairs, uint32_t first, uint32_t last,
                         struct strategy *shape)
{
    double each[PARTIES][PAIR_MATRIX_MAX_SIDE] = {{0}}, sums[PARTIES] = {0};
    sum_weights(pairs, first, last, each, sums);
    strategy_init(shape,
                  &(struct strategy_spec){
                      STRATEGY_WEIGHTED_GRID, pairs->spec.nodes, PARTIES, pairs->spec.survives,
                      .weights = {fmax(sums[SERVER], DBL_MIN), fmax(sums[CLIENT], DBL_MIN)}});
}

uint64_t match_pairs_lay_out(struct match_pairs *pairs, const struct strategy_spec *spec)
{
    uint64_t messages = 0;
    pairs->spec = *spec;
    pairs->shapes = alloc_zeroed(pairs->rows, sizeof *pairs->shapes);
    choose_shape(pairs, 0, pairs->rows - 1, &pairs->single);
    for (uint32_t row = 0; row < pairs->rows; row++) {
        choose_shape(pairs, row, row, &pairs->shapes[row]);
        const uint32_t *sides = pairs->shapes[row].sides;
        messages += (uint64_t)sides[CLIENT] * count_nodes(pairs, row, pairs->rows) +
                    (uint64_t)(sides[SERVER] + spec->nodes / 64) * spec->nodes;
    }
    return messages * (spec->survives + 1);
}

/* Adds the part of the rows from first to last, which all use that shape. */
static void assess(const struct match_pairs *pairs, uint32_t first, uint32_t last,
                   const struct strategy *shape, struct match_figures *figures)
{
    const uint32_t nodes = pairs->spec.nodes;
    const double matches = (double)nodes * nodes;
    double each[PARTIES][PAIR_MATRIX_MAX_SIDE] = {{0}}, sums[PARTIES] = {0}, servers = 0;
    sum_weights(pairs, first, last, each, sums);
    double(*received)[PARTIES] = alloc_zeroed(nodes, sizeof *received);
    uint32_t *set = alloc_zeroed(nodes, sizeof *set);
    for (uint32_t party = 0; party < PARTIES; party++)
        for (uint32_t node = 0; node < nodes; node++) {
            const uint32_t index = node % (party == SERVER ? pairs->rows : pairs->columns);
            if (party == SERVER && (index < first || index > last))
                continue;
            const uint32_t size = strategy_set(shape, party, node, set);
            for (uint32_t i = 0; i < size; i++)
                received[set[i]][party] += each[party][index];
            servers += party == SERVER;
            figures->sizes[party] += size * (party == SERVER ? nodes : servers) / matches;
        }
    for (uint32_t node = 0; node < nodes; node++) {
        const double load = (received[node][SERVER] + received[node][CLIENT]) / matches;
        figures->loads[node] += load;
        figures->cost += load;
        figures->bound += 2 * sqrt(received[node][SERVER] * received[node][CLIENT]) / matches;
    }
    figures->even_bound +=
        2 * sqrt(sums[SERVER] * sums[CLIENT] * nodes * (pairs->spec.survives + 1)) / matches;
    free(received);
    free(set);
}

struct match_figures match_pairs_assess(const struct match_pairs *pairs, bool single)
{
    struct match_figures figures = {.loads = alloc_zeroed(pairs->spec.nodes, sizeof(double))};
    if (single)
        assess(pairs, 0, pairs->rows - 1, &pairs->single, &figures);
    for (uint32_t row = 0; !single && row < pairs->rows; row++)
        assess(pairs, row, row, &pairs->shapes[row], &figures);
    return figures;
}

void match_pairs_free(struct match_pairs *pairs)
{
    for (uint32_t row = 0; pairs->shapes && row < pairs->rows; row++)
        strategy_free(&pairs->shapes[row]);
    free(pairs->shapes);
    strategy_free(&pairs->single);
    pair_matrix_free(&pairs->weights);
    pair_matrix_free(&pairs->repeats);
}
