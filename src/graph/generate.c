/* Generates the graphs that have names such as ring:100 or grid:8x8. */
#include "graph/graph.h"
#include "sim/rng.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_DIMENSIONS = 32 };

enum shape { RING, PATH, STAR, TREE, COMPLETE, HYPERCUBE, GRID, TORUS, BAND, RANDOM, SHAPES };

static const char *const forms[SHAPES] = {
    [RING] = "ring:N",           [PATH] = "path:N",         [STAR] = "star:N",
    [TREE] = "tree:N",           [COMPLETE] = "complete:N", [HYPERCUBE] = "hypercube:D",
    [GRID] = "grid:AxB",         [TORUS] = "torus:AxB",     [BAND] = "band:N:WIDTH",
    [RANDOM] = "random:N:DEGREE"};

struct graph_generator {
    enum shape shape;
    igraph_integer_t first;
    igraph_integer_t second;
};

static bool take_number(const char **text, char ending, igraph_integer_t *number)
{
    const size_t digits = strspn(*text, "0123456789");
    *number = strtoll(*text, NULL, 10);
    *text += digits;
    return digits && *(*text)++ == ending;
}

static bool parse(const char *source, struct graph_generator *generator, struct error *error)
{
    const size_t prefix = strcspn(source, ":") + 1;
    while (generator->shape < SHAPES && strncmp(source, forms[generator->shape], prefix) != 0)
        generator->shape++;
    if (generator->shape == SHAPES)
        return fail(error,
                    "%s is neither a file nor a generator: ring, path, star, tree, complete, "
                    "hypercube, grid, torus, band or random",
                    source);
    const char *form = forms[generator->shape], *rest = source + prefix;
    const char between = form[prefix + 1];
    return (take_number(&rest, between, &generator->first) &&
            (!between || take_number(&rest, '\0', &generator->second))) ||
           fail(error, "%s is malformed: the form is %s, with whole numbers", source, form);
}

static bool check_size(const char *source, const struct graph_generator *generator,
                       struct error *error)
{
    const double first = (double)generator->first, second = (double)generator->second;
    double nodes = first, degree = 2;
    if (generator->shape == HYPERCUBE) {
        nodes = exp2(first);
        degree = first;
    } else if (generator->shape == GRID || generator->shape == TORUS) {
        nodes = first * second;
        degree = 4;
    } else if (generator->shape == BAND) {
        degree = 2 * second;
    } else if (generator->shape == COMPLETE || generator->shape == RANDOM) {
        degree = generator->shape == RANDOM ? second : first - 1;
    }
    if (nodes < 1)
        return fail(error, "%s has no nodes", source);
    if (generator->shape == BAND && (second < 1 || degree >= nodes))
        return fail(
            error,
            "%s is impossible: the width must be at least 1, and below half the number of nodes",
            source);
    if (generator->shape == RANDOM && degree >= nodes)
        return fail(error, "%s is impossible: the degree must be below the number of nodes",
                    source);
    if (generator->shape == RANDOM && nodes * degree / 2 < nodes - 1)
        return fail(error, "%s is disconnected: it needs a degree of at least 2", source);
    return (nodes <= GRAPH_MAX_NODES && nodes * degree / 2 <= GRAPH_MAX_EDGES) ||
           fail(error, "%s has more than %d nodes or %d edges", source, GRAPH_MAX_NODES,
                GRAPH_MAX_EDGES);
}

static igraph_error_t make_lattice(const struct graph_generator *generator, igraph_t *made)
{
    const bool cube = generator->shape == HYPERCUBE;
    const igraph_integer_t dimensions = cube ? generator->first : 2;
    igraph_integer_t sides[MAX_DIMENSIONS] = {generator->second, generator->first};
    igraph_bool_t wraps[MAX_DIMENSIONS] = {generator->shape == TORUS, generator->shape == TORUS};
    for (igraph_integer_t i = 0; cube && i < dimensions; i++)
        sides[i] = 2;
    igraph_vector_int_t side_view = {0};
    igraph_vector_bool_t wrap_view = {0};
    return igraph_square_lattice(made, igraph_vector_int_view(&side_view, sides, dimensions), 1,
                                 false, false,
                                 igraph_vector_bool_view(&wrap_view, wraps, dimensions));
}

static igraph_error_t make_band(const struct graph_generator *generator, igraph_t *made)
{
    igraph_vector_int_t shifts;
    IGRAPH_CHECK(igraph_vector_int_init_range(&shifts, 1, generator->second + 1));
    const igraph_error_t code = igraph_circulant(made, generator->first, &shifts, false);
    igraph_vector_int_destroy(&shifts);
    return code;
}

/* Adds a uniform choice of the spare edges that are new, until there are as many as those. */
static void top_up(struct sketch *sketch, struct sketch *spare, uint64_t seed)
{
    struct topology tree = topology_make((uint32_t)sketch->nodes, sketch->ends, sketch->edges);
    size_t fresh = 0;
    for (size_t i = 0; i < spare->edges; i++)
        if (!topology_has_edge(&tree, spare->ends[2 * i], spare->ends[2 * i + 1]))
            memmove(&spare->ends[2 * fresh++], &spare->ends[2 * i], 2 * sizeof *spare->ends);
    topology_free(&tree);
    sketch->ends = alloc_resize(sketch->ends, 2 * spare->edges + 1, sizeof *sketch->ends);
    struct rng rng = {~seed};
    for (size_t i = 0; i < fresh; i++)
        if (rng_between(&rng, 1, fresh - i) <= spare->edges - sketch->edges)
            memcpy(&sketch->ends[2 * sketch->edges++], &spare->ends[2 * i],
                   2 * sizeof *spare->ends);
}

static igraph_error_t make(const struct graph_generator *generator, igraph_t *made)
{
    switch (generator->shape) {
    case RING:
    case PATH:
        return igraph_ring(made, generator->first, false, false, generator->shape == RING);
    case STAR:
    case TREE:
        return igraph_kary_tree(made, generator->first,
                                generator->shape == TREE ? 2 : generator->first,
                                IGRAPH_TREE_UNDIRECTED);
    case COMPLETE:
        return igraph_full(made, generator->first, false, false);
    case BAND:
        return make_band(generator, made);
    case RANDOM:
        return igraph_tree_game(made, generator->first, false, IGRAPH_RANDOM_TREE_PRUFER);
    default:
        return make_lattice(generator, made);
    }
}

bool graph_generate(const char *source, uint64_t seed, struct sketch *sketch, struct error *error)
{
    struct graph_generator generator = {0};
    igraph_t made;
    igraph_rng_seed(igraph_rng_default(), seed + 1); /* it takes 0 for another seed */
    if (!parse(source, &generator, error) || !check_size(source, &generator, error) ||
        !graph_check(make(&generator, &made), source, error))
        return false;
    graph_sketch(&made, sketch);
    if (generator.shape != RANDOM)
        return true;
    /* A sparse G(n, m) is almost never connected, so its edges are added to a random tree. */
    const igraph_integer_t edges = generator.first * generator.second / 2;
    if (!graph_check(igraph_erdos_renyi_game_gnm(&made, generator.first, edges, false, false),
                     source, error))
        return false;
    struct sketch spare;
    graph_sketch(&made, &spare);
    top_up(sketch, &spare, seed);
    free(spare.ends);
    return true;
}
