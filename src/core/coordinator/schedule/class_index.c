#include "core/coordinator/schedule/class_index.h"

#include "base/hash.h"
#include "core/coordinator/schedule/task_class.h"

#include <assert.h>

static bool is_above(const struct task_class *one, const struct task_class *other)
{
    return hash_mix(one->key) > hash_mix(other->key);
}

static int side_of(const struct task_class *task_class, const struct task_class *root)
{
    return task_class->index.memory != root->index.memory
               ? task_class->index.memory > root->index.memory
               : task_class->key > root->key;
}

static struct task_class *refresh(struct task_class *root)
{
    root->index.first = root;
    for (int side = 0; side < 2; side++) {
        const struct task_class *below = root->index.below[side];
        if (below && task_class_is_before(below->index.first, root->index.first))
            root->index.first = below->index.first;
    }
    return root;
}

/* NOLINTBEGIN(misc-no-recursion): the depth is a logarithm of the classes. */

/* This and the next two return the tree's new root. */
static struct task_class *put(struct task_class *root, struct task_class *task_class)
{
    if (!root || root == task_class)
        return refresh(task_class);
    const int side = side_of(task_class, root);
    struct task_class *below = root->index.below[side] = put(root->index.below[side], task_class);
    if (!is_above(below, root))
        return refresh(root);
    root->index.below[side] = below->index.below[!side];
    below->index.below[!side] = refresh(root);
    return refresh(below);
}

static struct task_class *join(struct task_class *less, struct task_class *more)
{
    if (!less || !more)
        return less ? less : more;
    if (is_above(less, more)) {
        less->index.below[1] = join(less->index.below[1], more);
        return refresh(less);
    }
    more->index.below[0] = join(less, more->index.below[0]);
    return refresh(more);
}

static struct task_class *cut(struct task_class *root, const struct task_class *task_class)
{
    assert(root);
    if (root == task_class)
        return join(root->index.below[0], root->index.below[1]);
    const int side = side_of(task_class, root);
    root->index.below[side] = cut(root->index.below[side], task_class);
    return refresh(root);
}

void class_index_put(struct class_index *index, struct task_class *task_class)
{
    const uint64_t family = task_class->index.family;
    map_put(&index->roots, family, put(map_get(&index->roots, family), task_class));
}

void class_index_remove(struct class_index *index, struct task_class *task_class)
{
    struct task_class *root = cut(map_take(&index->roots, task_class->index.family), task_class);
    if (root)
        map_put(&index->roots, task_class->index.family, root);
    task_class->index.below[0] = task_class->index.below[1] = NULL;
}

static bool could_win(const struct task_class *task_class, const struct class_search *search,
                      const struct ready_queue *best)
{
    const struct ready_queue *first = heap_first(&task_class->queues);
    return (!search->to_outrank || rank_outranks(&first->rank, search->to_outrank)) &&
           (!best || ready_queue_is_before(first, best));
}

static struct ready_queue *find(const struct task_class *root, const struct class_search *search,
                                struct ready_queue *best)
{
    if (!root || !could_win(root->index.first, search, best))
        return best;
    struct task_class *const *below = root->index.below;
    if (!search->fits(root, search->context))
        return find(below[0], search, best);
    /* The better side goes first, so that what it finds rules out the rest. */
    const int side = below[1] && (!below[0] || task_class_is_before(below[1]->index.first,
                                                                    below[0]->index.first));
    if (root->index.first != root)
        best = find(below[side], search, best);
    if (could_win(root, search, best))
        best = search->choose(root, best, search->context);
    if (root->index.first == root)
        best = find(below[side], search, best);
    return find(below[!side], search, best);
}

/* NOLINTEND(misc-no-recursion) */

struct ready_queue *class_index_find(const struct class_index *index,
                                     const struct class_search *search, struct ready_queue *best)
{
    size_t cursor = 0;
    for (const struct task_class *root; (root = map_next(&index->roots, &cursor));)
        best = find(root, search, best);
    return best;
}

void class_index_free(struct class_index *index)
{
    assert(!index->roots.count);
    map_free(&index->roots, NULL);
}
