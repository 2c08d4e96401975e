/* The trees of Unbalanced Tree Search (Olivier and others, 2006). A node's children follow from a
 * hash of it, so no subtree's size can be foreseen. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum uts_shape { UTS_BINOMIAL, UTS_FIXED, UTS_LINEAR, UTS_CYCLIC, UTS_HYBRID };

struct uts_tree {
    enum uts_shape shape;
    uint32_t seed;
    double breadth; /* b: at the root */
    double depth;   /* d */
    double chance;  /* q: that a binomial node has children */
    double brood;   /* m: how many it then has */
};

struct uts_node {
    uint8_t state[20];
    uint32_t depth;
};

#define UTS_NAMES "T1, T2, T3, T4, T5, T1L or T3L"

bool uts_find(const char *name, struct uts_tree *tree);
struct uts_node uts_root(const struct uts_tree *tree);
uint32_t uts_children(const struct uts_tree *tree, const struct uts_node *node);
void uts_child(const struct uts_node *parent, uint32_t index, struct uts_node *child);
