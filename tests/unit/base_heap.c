#include "unit.h"

#include "base/heap.h"

#include <stdlib.h>

enum { ITEMS = 100, STEPS = 20000 };

struct item {
    struct heap_node node;
    long key;
    bool is_in;
};

static bool is_before(const void *one, const void *other)
{
    const struct item *left = one, *right = other;
    return left->key != right->key ? left->key < right->key : left < right;
}

static bool is_multiple(const void *item, void *divisor)
{
    return ((const struct item *)item)->key % *(const long *)divisor == 0;
}

static struct item *find_by_scan(struct item *items, struct item *best, long divisor)
{
    for (struct item *item = items; item < items + ITEMS; item++)
        if (item->is_in && is_multiple(item, &divisor) && (!best || is_before(item, best)))
            best = item;
    return best;
}

static void it_agrees_with_a_scan(void **state)
{
    (void)state;
    unsigned short seed[3] = {1, 2, 3};
    struct item items[ITEMS] = {0};
    struct heap heap = {.is_before = is_before};
    size_t count = 0;
    for (size_t step = 0; step < STEPS; step++) {
        struct item *item = &items[nrand48(seed) % ITEMS];
        count -= item->is_in;
        /* It fills and empties by turns. */
        item->is_in = (size_t)nrand48(seed) % 4 < step / 1000 % 5;
        count += item->is_in;
        if (item->is_in) {
            item->key = nrand48(seed) % 200;
            heap_put(&heap, item);
        } else {
            heap_remove(&heap, item);
        }
        assert_int_equal(heap.count, count);
        assert_int_equal(item->node.place != 0, item->is_in);
        assert_ptr_equal(heap_first(&heap), find_by_scan(items, NULL, 1));
        long divisor = 1 + nrand48(seed) % 30;
        struct item *best = nrand48(seed) % 2 ? &items[nrand48(seed) % ITEMS] : NULL;
        assert_ptr_equal(heap_find(&heap, best, is_multiple, &divisor),
                         find_by_scan(items, best, divisor));
    }
    heap_free(&heap);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_agrees_with_a_scan),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
