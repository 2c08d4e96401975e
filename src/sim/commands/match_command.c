/* `muster sim match` sizes the sets of nodes that post and query. */
#include "base/units.h"
#include "sim/commands/command.h"
#include "sim/rng.h"
#include "sim/trials/match_pairs.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum { MAX_NODES = 100000, MAX_MESSAGES = 500000000 };

#define ROUNDING 1e-9

static const char usage[] =
    "Usage: muster sim match --nodes N [OPTION]...\n"
    "\n"
    "Plays N matches, in which each node takes each party's place once, and counts the messages.\n"
    "Prints the cost of a match, its lower bounds, and the load of each node.\n"
    "\n"
    "  --nodes N          at most 100000\n"
    "  --strategy S       central, broadcast, grid, weighted-grid (the default), hypercube or\n"
    "                     projective\n"
    "  --ways N           parties to a match, from 2 to 6; 2, or as many as there are weights\n"
    "  --weights A,B...   how often each party acts: 1,9 is nine queries for each post\n"
    "  --repeats A,B...   how often each party sends each message\n"
    "  --weight-matrix FILE, --repeat-matrix FILE\n"
    "                     the same for each pair: a row for each server, a column for each "
    "client,\n"
    "                     and cells such as 9 or 1:9. Each row gets a shape of its own\n"
    "  --survive F        choose sets that still meet when any F nodes are dead\n"
    "  --dead N           kill so many nodes, at random\n"
    "  --loss P           lose each message with this probability\n"
    "  --seed S           1 by default\n"
    "  --json             print an object\n"
    "\n"
    "Example: muster sim match --nodes 144 --strategy weighted-grid --weights 1,9\n";

static const char *const kinds[] = {"central",       "broadcast", "grid",
                                    "weighted-grid", "hypercube", "projective"};

struct match_trial {
    struct strategy strategy;
    struct match_pairs pairs; /* with no rows, unless there is a matrix */
    uint64_t dead_count;
    double loss;
    struct rng rng;
    uint32_t *reach; /* see strategy_bound() */
    uint64_t sizes[STRATEGY_MAX_WAYS];
    uint64_t messages;
    uint32_t met;
};

static void shuffle(struct rng *rng, uint32_t *order, uint32_t count)
{
    for (uint32_t i = 0; i < count; i++) {
        const uint64_t other = rng_between(rng, 0, i);
        order[i] = order[other];
        order[other] = i;
    }
}

static bool arrives(struct match_trial *trial, uint32_t repeats)
{
    bool arrived = trial->loss == 0;
    for (uint32_t i = 0; i < repeats && !arrived; i++)
        arrived = (double)rng_between(&trial->rng, 0, UNITS_MAX - 1) / UNITS_MAX >= trial->loss;
    return arrived;
}

static void play(struct match_trial *trial)
{
    const struct strategy_spec *spec = &trial->strategy.spec;
    const size_t nodes = spec->nodes, ways = spec->ways;
    uint32_t *set = alloc_zeroed(nodes, sizeof *set);
    uint32_t *players = alloc_zeroed(nodes * ways, sizeof *players);
    uint32_t *fates = alloc_zeroed(nodes, sizeof *fates); /* the lowest are dead */
    /* Each node's last turn, if it has heard every earlier party of that turn's match too. */
    size_t *heard = alloc_zeroed(nodes, sizeof *heard);
    trial->reach = alloc_zeroed(nodes * ways, sizeof *trial->reach);
    shuffle(&trial->rng, fates, spec->nodes);
    for (size_t party = 0; party < ways; party++)
        shuffle(&trial->rng, players + party * nodes, spec->nodes);
    for (size_t turn = 0; turn < nodes * ways; turn++) {
        const uint32_t party = (uint32_t)(turn % ways);
        const uint32_t *match = players + turn / ways;
        const struct match_pairs *pairs = &trial->pairs;
        const uint32_t size =
            strategy_set(pairs->rows ? &pairs->shapes[match[0] % pairs->rows] : &trial->strategy,
                         party, match[party * nodes], set);
        const uint32_t repeats =
            spec->repeats[party] *
            (uint32_t)pair_matrix_at(&pairs->repeats, match[0], match[nodes], party);
        bool met = false;
        for (uint32_t i = 0; i < size; i++) {
            trial->reach[set[i] * ways + party]++;
            if (fates[set[i]] >= trial->dead_count && (party == 0 || heard[set[i]] == turn) &&
                arrives(trial, repeats)) {
                heard[set[i]] = turn + 1;
                met = party + 1 == ways;
            }
        }
        trial->sizes[party] += size;
        trial->messages += (uint64_t)size * repeats;
        trial->met += met;
    }
    free(set);
    free(players);
    free(fates);
    free(heard);
}

static struct match_figures assess(const struct match_trial *trial)
{
    const struct strategy *strategy = &trial->strategy;
    const struct strategy_spec *spec = &strategy->spec;
    struct match_figures figures = {.bound = strategy_bound(strategy, trial->reach),
                                    .even_bound = strategy_even_bound(strategy),
                                    .loads = alloc_zeroed(spec->nodes, sizeof(double))};
    for (uint32_t party = 0; party < spec->ways; party++) {
        const double weight = strategy_weight(strategy, party);
        figures.sizes[party] = (double)trial->sizes[party] / spec->nodes;
        figures.cost += figures.sizes[party] * weight;
        for (size_t node = 0; node < spec->nodes; node++)
            figures.loads[node] += trial->reach[node * spec->ways + party] * weight / spec->nodes;
    }
    return figures;
}

/* Theorem 1's other inequality, on the product of the mean sizes of the sets. It has no weights. */
static json_t *describe_product(const struct match_trial *trial)
{
    struct strategy plain = trial->strategy;
    const uint32_t ways = plain.spec.ways;
    double product = 1;
    for (uint32_t party = 0; party < ways; party++) {
        product *= (double)trial->sizes[party] / plain.spec.nodes;
        plain.spec.weights[party] = plain.spec.repeats[party] = 1;
    }
    return json_pack("{sf sf}", "product", product, "product_bound",
                     pow(strategy_bound(&plain, trial->reach) / ways, ways));
}

static json_t *array_of(const double *numbers, size_t count)
{
    json_t *array = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(array, json_real(numbers[i]));
    return array;
}

static double max_load_of(const struct match_figures *figures, size_t nodes)
{
    double most = 0;
    for (size_t node = 0; node < nodes; node++)
        most = fmax(most, figures->loads[node]);
    return most;
}

static json_t *describe_figures(const struct strategy_spec *spec,
                                const struct match_figures *figures)
{
    return json_pack("{sf sf sf sf so}", "cost", figures->cost, "lower_bound", figures->bound,
                     "even_bound", figures->even_bound, "max_load",
                     max_load_of(figures, spec->nodes), "set_sizes",
                     array_of(figures->sizes, spec->ways));
}

/* single has no loads unless there is a matrix. */
static json_t *describe(const struct match_trial *trial, const struct match_figures *figures,
                        const struct match_figures *single)
{
    const struct strategy_spec *spec = &trial->strategy.spec;
    json_t *report = json_pack("{ss si si}", "strategy", kinds[spec->kind], "nodes", spec->nodes,
                               "ways", spec->ways);
    json_object_update_new(report, describe_figures(spec, figures));
    if (!single->loads)
        json_object_update_new(report, describe_product(trial));
    json_object_update_new(report,
                           json_pack("{si si sI so* so}", "matches", spec->nodes, "met", trial->met,
                                     "messages", (json_int_t)trial->messages, "single_shape",
                                     single->loads ? describe_figures(spec, single) : NULL, "loads",
                                     array_of(figures->loads, spec->nodes)));
    return report;
}

static void print_costs(const struct match_figures *figures)
{
    printf("cost         %g\nlower bound  %g for this spread of load, %g for an even one\n",
           figures->cost, figures->bound, figures->even_bound);
}

static void print(const struct match_trial *trial, const struct match_figures *figures,
                  const struct match_figures *single)
{
    const struct strategy *strategy = &trial->strategy;
    const size_t nodes = strategy->spec.nodes;
    printf("strategy     %s", kinds[strategy->spec.kind]);
    if (strategy->order)
        printf(", PG(%u,%u)", strategy->spec.ways, strategy->order);
    if (single->loads)
        fputs(", with a shape for each row", stdout);
    fputs("\nset sizes   ", stdout);
    for (uint32_t party = 0; party < strategy->spec.ways; party++)
        printf(" %g", figures->sizes[party]);
    printf("\nmatches      %u of %zu met, in %" PRIu64 " messages\n", trial->met, nodes,
           trial->messages);
    print_costs(figures);
    printf("max load     %g\n", max_load_of(figures, nodes));
    if (single->loads) {
        printf("\nWith the best single shape:\nset sizes    %g %g\n", single->sizes[0],
               single->sizes[1]);
        print_costs(single);
    }
    puts("\nNODES          LOAD (weighted messages received, a match)");
    const double *loads = figures->loads;
    for (size_t first = 0, last = 0; first < nodes; first = ++last) {
        while (last + 1 < nodes && fabs(loads[last + 1] - loads[first]) <= ROUNDING * loads[first])
            last++;
        const int width = last > first ? printf("%zu-%zu", first, last) : printf("%zu", first);
        printf("%*s%g\n", 15 - width, "", loads[first]);
    }
}

static void report(const struct match_trial *trial, bool json)
{
    const struct match_pairs *pairs = &trial->pairs;
    const struct match_figures figures =
        pairs->rows ? match_pairs_assess(pairs, false) : assess(trial);
    const struct match_figures single =
        pairs->rows ? match_pairs_assess(pairs, true) : (struct match_figures){0};
    if (json)
        sim_command_print_json(describe(trial, &figures, &single));
    else
        print(trial, &figures, &single);
    free(figures.loads);
    free(single.loads);
}

/* A list settles the number of parties, if nothing has yet. */
static bool read_list(const char *name, const char *text, uint32_t most, uint64_t *ways,
                      double *numbers, struct error *error)
{
    uint32_t count = 0;
    for (const char *rest = text; rest; rest = *rest ? rest + 1 : NULL, count++)
        if (count == STRATEGY_MAX_WAYS || !units_take_number(&rest, &numbers[count]) ||
            numbers[count] < 1.0 / most || numbers[count] > most || (*rest && *rest != ','))
            return fail(error, "--%s takes 2 to %d positive numbers up to %u, as in 1,9, not '%s'",
                        name, STRATEGY_MAX_WAYS, most, text);
    if (count > 1 && !*ways)
        *ways = count;
    return !text || count == *ways ||
           fail(error, "--%s needs one number for each party, and '%s' has %u", name, text, count);
}

struct match_texts {
    const char *nodes, *strategy, *ways, *weights, *repeats, *survive, *dead, *loss, *seed;
    const char *weight_matrix, *repeat_matrix;
};

/* There are at least `fewest` nodes, which is also their default, unless it is 0. */
static bool read_spec(const struct match_texts *texts, uint32_t fewest, struct strategy_spec *spec,
                      struct error *error)
{
    uint64_t nodes = fewest, ways = 0, survives = 0;
    double repeats[STRATEGY_MAX_WAYS] = {0};
    while (strcmp(kinds[spec->kind], texts->strategy) != 0)
        if (++spec->kind == COUNT_OF(kinds))
            return fail(error, "there is no strategy '%s'", texts->strategy);
    if (!texts->nodes && !fewest)
        return fail(error, "sim match needs --nodes");
    if (!sim_command_count("nodes", texts->nodes, MAX(fewest, 1), MAX_NODES, &nodes, error) ||
        !sim_command_count("ways", texts->ways, 2, STRATEGY_MAX_WAYS, &ways, error) ||
        !sim_command_count("survive", texts->survive, 0, nodes - 1, &survives, error) ||
        !read_list("weights", texts->weights, MATCH_MAX_WEIGHT, &ways, spec->weights, error) ||
        !read_list("repeats", texts->repeats, MATCH_MAX_REPEATS, &ways, repeats, error))
        return false;
    spec->nodes = (uint32_t)nodes;
    spec->ways = ways ? (uint32_t)ways : 2;
    spec->survives = (uint32_t)survives;
    for (uint32_t party = 0; party < spec->ways; party++) {
        spec->repeats[party] = (uint32_t)repeats[party];
        if (spec->repeats[party] != repeats[party])
            return fail(error, "--repeats takes whole numbers, not '%s'", texts->repeats);
    }
    return true;
}

static bool prepare(const struct match_texts *texts, struct match_trial *trial, struct error *error)
{
    struct strategy_spec spec = {0};
    const char *loss = texts->loss;
    struct match_pairs *pairs = &trial->pairs;
    if (!match_pairs_read(pairs, texts->weight_matrix, texts->repeat_matrix, error) ||
        !read_spec(texts, MAX(pairs->rows, pairs->columns), &spec, error) ||
        !sim_command_count("dead", texts->dead, 0, spec.nodes, &trial->dead_count, error) ||
        !sim_command_count("seed", texts->seed, 0, UNITS_MAX, &trial->rng.state, error))
        return false;
    if (!units_take_number(&loss, &trial->loss) || *loss || trial->loss > 1)
        return fail(error, "--loss takes a number from 0 to 1, not '%s'", texts->loss);
    if (pairs->rows && (spec.kind != STRATEGY_WEIGHTED_GRID || spec.ways != 2))
        return fail(error, "a matrix is for the weighted grid, with two parties");
    strategy_init(&trial->strategy, &spec);
    uint32_t *set = alloc_zeroed(spec.nodes, sizeof *set);
    uint64_t messages = pairs->rows ? match_pairs_lay_out(pairs, &trial->strategy.spec) : 0;
    for (uint32_t party = 0; party < spec.ways; party++)
        messages += (uint64_t)strategy_set(&trial->strategy, party, 0, set) * spec.nodes *
                    trial->strategy.spec.repeats[party];
    free(set);
    return messages <= MAX_MESSAGES ||
           fail(error, "that would take %" PRIu64 " messages, and the limit is %d", messages,
                MAX_MESSAGES);
}

int sim_command_match(int argc, char **argv)
{
    struct match_texts texts = {.strategy = "weighted-grid", .loss = "0", .seed = "1"};
    bool json = false;
    const struct sim_option options[] = {{"nodes", .value = &texts.nodes},
                                         {"strategy", .value = &texts.strategy},
                                         {"ways", .value = &texts.ways},
                                         {"weights", .value = &texts.weights},
                                         {"repeats", .value = &texts.repeats},
                                         {"weight-matrix", .value = &texts.weight_matrix},
                                         {"repeat-matrix", .value = &texts.repeat_matrix},
                                         {"survive", .value = &texts.survive},
                                         {"dead", .value = &texts.dead},
                                         {"loss", .value = &texts.loss},
                                         {"seed", .value = &texts.seed},
                                         {"json", .given = &json},
                                         {0}};
    int status;
    if (!sim_command_parse(argc, argv, usage, options, &status))
        return status;
    struct match_trial trial = {0};
    struct error error;
    if (prepare(&texts, &trial, &error)) {
        play(&trial);
        report(&trial, json);
    } else {
        status = sim_command_misused(argv[0], &error);
    }
    free(trial.reach);
    match_pairs_free(&trial.pairs);
    strategy_free(&trial.strategy);
    return status;
}
