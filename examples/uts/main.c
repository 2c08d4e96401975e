/* Counts the nodes of an unbalanced tree, with one subtask for each. */
#include "tree.h"

#include <muster/search.h>

#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MISUSED = 2, SUSPENDED = 3, MAX_CHILDREN = 1000000, SERIAL_STACK_BYTES = 1 << 30 };

static const char usage[] =
    "Usage: muster-example-uts TREE [OPTION]...\n"
    "       muster-example-uts --binomial B,Q,M [--seed R] [OPTION]...\n"
    "\n"
    "Counts the nodes of a tree of Unbalanced Tree Search: " UTS_NAMES ".\n"
    "It runs alone, under mpirun, or with --pool. It exits with 3 if it was suspended.\n"
    "\n"
    "  --binomial B,Q,M      the root has B children; any other node has M, with the chance Q\n"
    "  --seed R              of the root\n"
    "  --serial              count by plain recursion, without Muster\n";

struct request {
    struct uts_tree tree;
    bool serial;
    bool help;
    uint64_t nodes;
};

static void visit(muster_subtask *self, const void *node)
{
    ++*(uint64_t *)muster_total(self);
    const uint32_t children = uts_children(muster_shared(self, NULL), node);
    for (uint32_t i = 0; i < children; i++) {
        struct uts_node child;
        uts_child(node, i, &child);
        muster_spawn_or_run(self, &child);
    }
}

// NOLINTNEXTLINE(misc-no-recursion): it is the yardstick
static uint64_t count(const struct uts_tree *tree, const struct uts_node *node)
{
    uint64_t nodes = 1;
    const uint32_t children = uts_children(tree, node);
    for (uint32_t i = 0; i < children; i++) {
        struct uts_node child;
        uts_child(node, i, &child);
        nodes += count(tree, &child);
    }
    return nodes;
}

static void *count_all(void *context)
{
    struct request *request = context;
    const struct uts_node root = uts_root(&request->tree);
    request->nodes = count(&request->tree, &root);
    return NULL;
}

/* On a thread, for the sake of a stack as deep as a binomial tree. */
static bool count_serially(struct request *request)
{
    pthread_attr_t attributes;
    pthread_t thread;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, SERIAL_STACK_BYTES);
    const bool started = pthread_create(&thread, &attributes, count_all, request) == 0;
    pthread_attr_destroy(&attributes);
    return started && pthread_join(thread, NULL) == 0;
}

/* Takes a number up to most, and the character after it. */
static bool take(const char **text, char after, double most, double *number)
{
    char *end;
    *number = strtod(*text, &end);
    const bool sound = end != *text && *end == after && *number >= 0 && *number <= most;
    *text = end + 1;
    return sound && (most == 1 || *number == (uint32_t)*number);
}

static bool parse(int argc, char **argv, struct request *request)
{
    struct uts_tree *tree = &request->tree;
    int trees = 0;
    double seed = -1;
    for (int i = 1; i < argc; i++) {
        const char *word = argv[i], *value = i + 1 < argc ? argv[i + 1] : "";
        bool sound = true;
        if (strcmp(word, "--serial") == 0) {
            request->serial = true;
        } else if (strcmp(word, "--help") == 0) {
            request->help = true;
        } else if (strcmp(word, "--seed") == 0) {
            sound = take(&value, '\0', UINT32_MAX, &seed);
            i++;
        } else if (strcmp(word, "--binomial") == 0) {
            sound = take(&value, ',', MAX_CHILDREN, &tree->breadth) &&
                    take(&value, ',', 1, &tree->chance) &&
                    take(&value, '\0', MAX_CHILDREN, &tree->brood);
            i++, trees++;
        } else {
            sound = uts_find(word, tree);
            trees++;
        }
        if (!sound) {
            fprintf(stderr, "muster-example-uts: %s is unknown, or its value is wrong\n", word);
            return false;
        }
    }
    if (seed >= 0)
        tree->seed = (uint32_t)seed;
    return trees == 1 && !request->help;
}

static int complain(int status, const char *text)
{
    fprintf(stderr, "muster-example-uts: %s\n", text);
    return status;
}

static int run(muster_search *search, int argc, char **argv)
{
    struct request request = {0};
    if (!parse(argc, argv, &request)) {
        fprintf(request.help ? stdout : stderr,
                "%s%s\nExample: muster-example-uts T3 --balance rp\n", usage,
                muster_search_usage());
        return request.help ? 0 : MISUSED;
    }
    if (request.serial && !count_serially(&request))
        return complain(1, "there is no memory for a deep stack");
    if (!request.serial) {
        const struct uts_node root = uts_root(&request.tree);
        muster_search_share(search, &request.tree, sizeof request.tree);
        const int outcome = muster_search_run(search, &root, &request.nodes);
        if (outcome != MUSTER_SEARCH_COMPLETE)
            return complain(outcome == MUSTER_SEARCH_SUSPENDED ? SUSPENDED : 1, muster_error());
    }
    printf("nodes %" PRIu64 "\n", request.nodes);
    return fflush(stdout) != 0;
}

int main(int argc, char **argv)
{
    muster_search *search = muster_search_open(&argc, argv, visit, sizeof(struct uts_node), NULL);
    const int status = search ? run(search, argc, argv) : complain(MISUSED, muster_error());
    muster_search_close(search);
    return status;
}
