/* Graphs named as ring:100 or grid:8x8. */
#include "graph/graph.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_DIMENSIONS = 32 };

enum shape { RING, PATH, STAR, TREE, COMPLETE, HYPERCUBE, GRID, TORUS, RANDOM, SHAPES };

static const char *const forms[SHAPES] = {
    [RING] = "ring:N",   [PATH] = "path:N",         [STAR] = "star:N",
    [TREE] = "tree:N",   [COMPLETE] = "complete:N", [HYPERCUBE] = "hypercube:D",
    [GRID] = "grid:AxB", [TORUS] = "torus:AxB",     [RANDOM] = "random:N:DEGREE"};

struct recipe {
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

static bool parse(const char *source, struct recipe *recipe, struct error *error)
{
    const size_t prefix = strcspn(source, ":") + 1;
    while (recipe->shape < SHAPES && strncmp(source, forms[recipe->shape], prefix) != 0)
        recipe->shape++;
    if (recipe->shape == SHAPES)
        return fail(error,
                    "%s is neither a file nor a generator: ring, path, star, tree, complete, "
                    "hypercube, grid, torus or random",
                    source);
    const char *form = forms[recipe->shape], *rest = source + prefix;
    const char between = form[prefix + 1];
    return (take_number(&rest, between, &recipe->first) &&
            (!between || take_number(&rest, '\0', &recipe->second))) ||
           fail(error, "%s is malformed: the form is %s, with whole numbers", source, form);
}

static bool check_size(const char *source, const struct recipe *recipe, struct error *error)
{
    const double first = (double)recipe->first, second = (double)recipe->second;
    double nodes = first, degree = 2;
    if (recipe->shape == HYPERCUBE) {
        nodes = exp2(first);
        degree = first;
    } else if (recipe->shape == GRID || recipe->shape == TORUS) {
        nodes = first * second;
        degree = 4;
    } else if (recipe->shape == COMPLETE || recipe->shape == RANDOM) {
        degree = recipe->shape == RANDOM ? second : first - 1;
    }
    if (nodes < 1)
        return fail(error, "%s has no nodes", source);
    if (recipe->shape == RANDOM && degree >= nodes)
        return fail(error, "%s is impossible: the degree must be below the number of nodes",
                    source);
    if (recipe->shape == RANDOM && nodes * degree / 2 < nodes - 1)
        return fail(error, "%s is disconnected: it needs a degree of at least 2", source);
    return (nodes <= GRAPH_MAX_NODES && nodes * degree / 2 <= GRAPH_MAX_EDGES) ||
           fail(error, "%s has more than %d nodes or %d edges", source, GRAPH_MAX_NODES,
                GRAPH_MAX_EDGES);
}

static igraph_error_t make_lattice(const struct recipe *recipe, igraph_t *made)
{
    const bool cube = recipe->shape == HYPERCUBE;
    const igraph_integer_t dimensions = cube ? recipe->first : 2;
    igraph_integer_t sides[MAX_DIMENSIONS] = {recipe->second, recipe->first};
    igraph_bool_t wraps[MAX_DIMENSIONS] = {recipe->shape == TORUS, recipe->shape == TORUS};
    for (igraph_integer_t i = 0; cube && i < dimensions; i++)
        sides[i] = 2;
    igraph_vector_int_t side_view = {0};
    igraph_vector_bool_t wrap_view = {0};
    return igraph_square_lattice(made, igraph_vector_int_view(&side_view, sides, dimensions), 1,
                                 false, false,
                                 igraph_vector_bool_view(&wrap_view, wraps, dimensions));
}

/* Adds a uniform choice of the spare graph's edges that are new. */
static igraph_error_t top_up(igraph_t *made, const igraph_t *spare)
{
    igraph_integer_t wanted = igraph_ecount(spare) - igraph_ecount(made);
    igraph_vector_int_t order, ends;
    IGRAPH_CHECK(igraph_vector_int_init_range(&order, 0, igraph_ecount(spare)));
    IGRAPH_CHECK(igraph_vector_int_shuffle(&order));
    IGRAPH_CHECK(igraph_vector_int_init(&ends, 2 * wanted));
    for (igraph_integer_t i = 0; wanted; i++) {
        const igraph_integer_t from = IGRAPH_FROM(spare, VECTOR(order)[i]);
        const igraph_integer_t to = IGRAPH_TO(spare, VECTOR(order)[i]);
        igraph_integer_t known;
        IGRAPH_CHECK(igraph_get_eid(made, &known, from, to, false, false));
        if (known >= 0)
            continue;
        wanted--;
        VECTOR(ends)[2 * wanted] = from;
        VECTOR(ends)[2 * wanted + 1] = to;
    }
    const igraph_error_t code = igraph_add_edges(made, &ends, NULL);
    igraph_vector_int_destroy(&order);
    igraph_vector_int_destroy(&ends);
    return code;
}

/* A sparse G(n, m) is almost never connected, so its edges are added to a random tree. */
static igraph_error_t make_random(igraph_integer_t nodes, igraph_integer_t degree, igraph_t *made)
{
    igraph_t spare;
    IGRAPH_CHECK(igraph_tree_game(made, nodes, false, IGRAPH_RANDOM_TREE_PRUFER));
    IGRAPH_CHECK(igraph_erdos_renyi_game_gnm(&spare, nodes, nodes * degree / 2, false, false));
    const igraph_error_t code = top_up(made, &spare);
    igraph_destroy(&spare);
    return code;
}

static igraph_error_t make(const struct recipe *recipe, igraph_t *made)
{
    switch (recipe->shape) {
    case RING:
    case PATH:
        return igraph_ring(made, recipe->first, false, false, recipe->shape == RING);
    case STAR:
    case TREE:
        return igraph_kary_tree(made, recipe->first, recipe->shape == TREE ? 2 : recipe->first,
                                IGRAPH_TREE_UNDIRECTED);
    case COMPLETE:
        return igraph_full(made, recipe->first, false, false);
    case RANDOM:
        return make_random(recipe->first, recipe->second, made);
    default:
        return make_lattice(recipe, made);
    }
}

bool graph_generate(const char *source, uint64_t seed, igraph_t *made, struct error *error)
{
    struct recipe recipe = {0};
    igraph_rng_seed(igraph_rng_default(), seed + 1); /* it takes 0 for another seed */
    return parse(source, &recipe, error) && check_size(source, &recipe, error) &&
           graph_check(make(&recipe, made), source, error);
}
