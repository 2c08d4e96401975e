#include "view/outline.h"

#include "base/alloc.h"

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum { MAX_DRAWN_DEPTH = 64, BRANCH_COLUMNS = 3 };

struct twig {
    const Wire__NodeView *view;
    struct twig *first_child, *next_sibling;
    size_t depth;
    bool has_parent, drawn;
};

static int compare_names(const void *left, const void *right)
{
    return strcmp((*(struct twig *const *)left)->view->name,
                  (*(struct twig *const *)right)->view->name);
}

static void join_twigs(struct twig *twigs, size_t count)
{
    struct twig **by_name = alloc_zeroed(count, sizeof(struct twig *));
    for (size_t i = 0; i < count; i++)
        by_name[i] = &twigs[i];
    qsort(by_name, count, sizeof(struct twig *), compare_names);
    for (size_t i = count; i-- > 0;) {
        const struct twig *key =
            &(struct twig){.view = &(Wire__NodeView){.name = twigs[i].view->parent}};
        struct twig **parent = bsearch(&key, by_name, count, sizeof(struct twig *), compare_names);
        if (!parent)
            continue;
        twigs[i].has_parent = true;
        twigs[i].next_sibling = (*parent)->first_child;
        (*parent)->first_child = &twigs[i];
    }
    free(by_name);
}

static void draw(struct twig *root, outline_row *row, void *context)
{
    char branches[MAX_DRAWN_DEPTH * BRANCH_COLUMNS + 1] = "";
    struct deque stack = {0};
    for (struct twig *twig = root; twig; twig = deque_pop_back(&stack)) {
        if (twig->drawn)
            continue;
        twig->drawn = true;
        char *last = branches + (twig->depth ? twig->depth - 1 : 0) * BRANCH_COLUMNS;
        if (twig->depth)
            memcpy(last, twig->next_sibling ? "|- " : "`- ", BRANCH_COLUMNS + 1);
        row(context, twig->view, branches);
        if (twig->depth)
            memcpy(last, twig->next_sibling ? "|  " : "   ", BRANCH_COLUMNS);
        if (twig->depth && twig->next_sibling) {
            twig->next_sibling->depth = twig->depth;
            deque_push_back(&stack, twig->next_sibling);
        }
        if (twig->first_child) {
            twig->first_child->depth = MIN(twig->depth + 1, (size_t)MAX_DRAWN_DEPTH);
            deque_push_back(&stack, twig->first_child);
        }
    }
    deque_free(&stack, NULL);
}

void outline_walk(const struct deque *views, outline_row *row, void *context)
{
    struct twig *twigs = alloc_zeroed(views->count, sizeof *twigs);
    for (size_t i = 0; i < views->count; i++)
        twigs[i].view = deque_at(views, i);
    join_twigs(twigs, views->count);
    for (size_t i = 0; i < views->count; i++)
        if (!twigs[i].has_parent)
            draw(&twigs[i], row, context);
    /* The last known parents of lost nodes can make a ring. */
    for (size_t i = 0; i < views->count; i++)
        draw(&twigs[i], row, context);
    free(twigs);
}
