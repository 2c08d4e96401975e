#include "view/outline.h"

#include "base/alloc.h"

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum { MAX_DRAWN_DEPTH = 64, BRANCH_COLUMNS = 3 };

struct tree_node {
    const Wire__NodeView *view;
    struct tree_node *first_child, *next_sibling;
    size_t depth;
    bool has_parent, drawn;
};

static int compare_names(const void *left, const void *right)
{
    return strcmp((*(struct tree_node *const *)left)->view->name,
                  (*(struct tree_node *const *)right)->view->name);
}

static void link_nodes(struct tree_node *nodes, size_t count)
{
    struct tree_node **by_name = alloc_zeroed(count, sizeof(struct tree_node *));
    for (size_t i = 0; i < count; i++)
        by_name[i] = &nodes[i];
    qsort(by_name, count, sizeof(struct tree_node *), compare_names);
    for (size_t i = count; i-- > 0;) {
        const struct tree_node *key =
            &(struct tree_node){.view = &(Wire__NodeView){.name = nodes[i].view->parent}};
        struct tree_node **parent =
            bsearch(&key, by_name, count, sizeof(struct tree_node *), compare_names);
        if (!parent)
            continue;
        nodes[i].has_parent = true;
        nodes[i].next_sibling = (*parent)->first_child;
        (*parent)->first_child = &nodes[i];
    }
    free(by_name);
}

static void draw(struct tree_node *root, outline_row *row, void *context)
{
    char branches[MAX_DRAWN_DEPTH * BRANCH_COLUMNS + 1] = "";
    struct deque stack = {0};
    for (struct tree_node *node = root; node; node = deque_pop_back(&stack)) {
        if (node->drawn)
            continue;
        node->drawn = true;
        char *last = branches + (node->depth ? node->depth - 1 : 0) * BRANCH_COLUMNS;
        if (node->depth)
            memcpy(last, node->next_sibling ? "|- " : "`- ", BRANCH_COLUMNS + 1);
        row(context, node->view, branches);
        if (node->depth)
            memcpy(last, node->next_sibling ? "|  " : "   ", BRANCH_COLUMNS);
        if (node->depth && node->next_sibling) {
            node->next_sibling->depth = node->depth;
            deque_push_back(&stack, node->next_sibling);
        }
        if (node->first_child) {
            node->first_child->depth = MIN(node->depth + 1, (size_t)MAX_DRAWN_DEPTH);
            deque_push_back(&stack, node->first_child);
        }
    }
    deque_free(&stack, NULL);
}

void outline_walk(const struct deque *views, outline_row *row, void *context)
{
    struct tree_node *nodes = alloc_zeroed(views->count, sizeof *nodes);
    for (size_t i = 0; i < views->count; i++)
        nodes[i].view = deque_at(views, i);
    link_nodes(nodes, views->count);
    for (size_t i = 0; i < views->count; i++)
        if (!nodes[i].has_parent)
            draw(&nodes[i], row, context);
    /* The last known parents of lost nodes can make a ring. */
    for (size_t i = 0; i < views->count; i++)
        draw(&nodes[i], row, context);
    free(nodes);
}
