#include "tree.h"

/* EVP's calls take several times as long, and a slow hash would hide the cost of scheduling. */
#define OPENSSL_SUPPRESS_DEPRECATED
#include <openssl/sha.h>

#include <arpa/inet.h>
#include <math.h>
#include <string.h>

enum { MAX_GEOMETRIC_CHILDREN = 100 };

bool uts_find(const char *name, struct uts_tree *tree)
{
    static const struct {
        const char *name;
        struct uts_tree tree;
    } published[] = {
        {"T1", {UTS_FIXED, 19, 4, 10, 0, 0}},
        {"T2", {UTS_CYCLIC, 502, 6, 16, 0, 0}},
        {"T3", {UTS_BINOMIAL, 42, 2000, 0, 0.124875, 8}},
        {"T4", {UTS_HYBRID, 1, 6, 16, 0.234375, 4}},
        {"T5", {UTS_LINEAR, 34, 4, 20, 0, 0}},
        {"T1L", {UTS_FIXED, 29, 4, 13, 0, 0}},
        {"T3L", {UTS_BINOMIAL, 7, 2000, 0, 0.200014, 5}},
    };
    for (size_t i = 0; i < sizeof published / sizeof *published; i++) {
        if (strcmp(name, published[i].name) == 0) {
            *tree = published[i].tree;
            return true;
        }
    }
    return false;
}

static void hash(const uint8_t *bytes, size_t size, uint32_t number, uint8_t *digest)
{
    const uint32_t big_endian = htonl(number);
    SHA_CTX context;
    SHA1_Init(&context);
    SHA1_Update(&context, bytes, size);
    SHA1_Update(&context, &big_endian, sizeof big_endian);
    SHA1_Final(digest, &context);
}

struct uts_node uts_root(const struct uts_tree *tree)
{
    struct uts_node root = {0};
    hash((const uint8_t[16]){0}, 16, tree->seed, root.state);
    return root;
}

void uts_child(const struct uts_node *parent, uint32_t index, struct uts_node *child)
{
    child->depth = parent->depth + 1;
    hash(parent->state, sizeof parent->state, index, child->state);
}

static double expected_children(const struct uts_tree *tree, double depth)
{
    if (depth == 0)
        return tree->breadth;
    if (tree->shape == UTS_FIXED)
        return depth < tree->depth ? tree->breadth : 0;
    if (tree->shape != UTS_CYCLIC)
        return tree->breadth * (1 - depth / tree->depth);
    return depth > 5 * tree->depth ? 0 : pow(tree->breadth, sin(2 * M_PI * depth / tree->depth));
}

uint32_t uts_children(const struct uts_tree *tree, const struct uts_node *node)
{
    uint32_t last;
    memcpy(&last, node->state + sizeof node->state - sizeof last, sizeof last);
    const double draw = (ntohl(last) & 0x7fffffff) / 2147483648.0;
    if (tree->shape == UTS_BINOMIAL && node->depth == 0)
        return (uint32_t)tree->breadth;
    if (tree->shape == UTS_BINOMIAL ||
        (tree->shape == UTS_HYBRID && node->depth >= tree->depth / 2))
        return draw < tree->chance ? (uint32_t)tree->brood : 0;
    const double expected = expected_children(tree, node->depth);
    if (expected <= 0)
        return 0;
    const double children = log(1 - draw) / log(1 - 1 / (1 + expected));
    return children < MAX_GEOMETRIC_CHILDREN ? (uint32_t)children : MAX_GEOMETRIC_CHILDREN;
}
