/* `muster sim match` sizes the sets of nodes that post and query. */
#include "base/units.h"
#include "core/quorum/strategy.h"
#include "sim/commands/command.h"
#include "sim/rng.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_NODES = 100000, MAX_REPEATS = 100, MAX_WEIGHT = 1000000, MAX_MESSAGES = 500000000 };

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
        const uint32_t size =
            strategy_set(&trial->strategy, party, players[party * nodes + turn / ways], set);
        bool met = false;
        for (uint32_t i = 0; i < size; i++) {
            trial->reach[set[i] * ways + party]++;
            if (fates[set[i]] >= trial->dead_count && (party == 0 || heard[set[i]] == turn) &&
                arrives(trial, spec->repeats[party])) {
                heard[set[i]] = turn + 1;
                met = party + 1 == ways;
            }
        }
        trial->sizes[party] += size;
        trial->messages += (uint64_t)size * spec->repeats[party];
        trial->met += met;
    }
    free(set);
    free(players);
    free(fates);
    free(heard);
}

static json_t *describe(const struct match_trial *trial)
{
    const struct strategy *strategy = &trial->strategy;
    const struct strategy_spec *spec = &strategy->spec;
    json_t *loads = json_array(), *sizes = json_array();
    double cost = 0, max_load = 0;
    for (uint32_t party = 0; party < spec->ways; party++) {
        json_array_append_new(sizes, json_real((double)trial->sizes[party] / spec->nodes));
        cost += (double)trial->sizes[party] * strategy_weight(strategy, party) / spec->nodes;
    }
    for (size_t node = 0; node < spec->nodes; node++) {
        double load = 0;
        for (uint32_t party = 0; party < spec->ways; party++)
            load += trial->reach[node * spec->ways + party] * strategy_weight(strategy, party);
        load /= spec->nodes;
        max_load = load > max_load ? load : max_load;
        json_array_append_new(loads, json_real(load));
    }
    return json_pack("{ss si si sf sf sf sf so si si sI so}", "strategy", kinds[spec->kind],
                     "nodes", spec->nodes, "ways", spec->ways, "cost", cost, "lower_bound",
                     strategy_bound(strategy, trial->reach), "even_bound",
                     strategy_even_bound(strategy), "max_load", max_load, "set_sizes", sizes,
                     "matches", spec->nodes, "met", trial->met, "messages",
                     (json_int_t)trial->messages, "loads", loads);
}

static void print(const struct match_trial *trial, const json_t *report)
{
    const struct strategy *strategy = &trial->strategy;
    printf("strategy     %s", kinds[strategy->spec.kind]);
    if (strategy->order)
        printf(", PG(%u,%u)", strategy->spec.ways, strategy->order);
    fputs("\nset sizes   ", stdout);
    for (uint32_t party = 0; party < strategy->spec.ways; party++)
        printf(" %g", (double)trial->sizes[party] / strategy->spec.nodes);
    printf("\nmatches      %u of %u met, in %" PRIu64 " messages\n", trial->met,
           strategy->spec.nodes, trial->messages);
    printf("cost         %g\nlower bound  %g for this spread of load, %g for an even one\n"
           "max load     %g\n\nNODES          LOAD (weighted messages received, a match)\n",
           json_real_value(json_object_get(report, "cost")),
           json_real_value(json_object_get(report, "lower_bound")), strategy_even_bound(strategy),
           json_real_value(json_object_get(report, "max_load")));
    const json_t *loads = json_object_get(report, "loads");
    for (size_t first = 0, last = 0; first < strategy->spec.nodes; first = ++last) {
        while (json_equal(json_array_get(loads, first), json_array_get(loads, last + 1)))
            last++;
        const int width = last > first ? printf("%zu-%zu", first, last) : printf("%zu", first);
        printf("%*s%g\n", 15 - width, "", json_real_value(json_array_get(loads, first)));
    }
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
};

static bool read_spec(const struct match_texts *texts, struct strategy_spec *spec,
                      struct error *error)
{
    uint64_t nodes = 0, ways = 0, survives = 0;
    double repeats[STRATEGY_MAX_WAYS] = {0};
    while (strcmp(kinds[spec->kind], texts->strategy) != 0)
        if (++spec->kind == COUNT_OF(kinds))
            return fail(error, "there is no strategy '%s'", texts->strategy);
    if (!texts->nodes)
        return fail(error, "sim match needs --nodes");
    if (!sim_command_count("nodes", texts->nodes, 1, MAX_NODES, &nodes, error) ||
        !sim_command_count("ways", texts->ways, 2, STRATEGY_MAX_WAYS, &ways, error) ||
        !sim_command_count("survive", texts->survive, 0, nodes - 1, &survives, error) ||
        !read_list("weights", texts->weights, MAX_WEIGHT, &ways, spec->weights, error) ||
        !read_list("repeats", texts->repeats, MAX_REPEATS, &ways, repeats, error))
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
    if (!read_spec(texts, &spec, error) ||
        !sim_command_count("dead", texts->dead, 0, spec.nodes, &trial->dead_count, error) ||
        !sim_command_count("seed", texts->seed, 0, UNITS_MAX, &trial->rng.state, error))
        return false;
    if (!units_take_number(&loss, &trial->loss) || *loss || trial->loss > 1)
        return fail(error, "--loss takes a number from 0 to 1, not '%s'", texts->loss);
    strategy_init(&trial->strategy, &spec);
    uint32_t *set = alloc_zeroed(spec.nodes, sizeof *set);
    uint64_t messages = 0;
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
        json_t *report = describe(&trial);
        if (json)
            sim_command_print_json(json_incref(report));
        else
            print(&trial, report);
        json_decref(report);
    } else {
        status = sim_command_misused(argv[0], &error);
    }
    free(trial.reach);
    strategy_free(&trial.strategy);
    return status;
}
