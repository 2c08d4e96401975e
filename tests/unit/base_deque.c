#include "unit.h"

#include "base/deque.h"

#include <stdlib.h>
#include <string.h>

enum { STEPS = 3000 };

struct model {
    void *items[STEPS];
    size_t count;
};

static void *model_insert(struct model *model, size_t index, void *item)
{
    memmove(model->items + index + 1, model->items + index, (model->count++ - index) * sizeof item);
    model->items[index] = item;
    return item;
}

static void *model_remove(struct model *model, size_t index)
{
    if (model->count == 0)
        return NULL;
    void *item = model->items[index];
    memmove(model->items + index, model->items + index + 1, (--model->count - index) * sizeof item);
    return item;
}

static int compare_addresses(const void *one, const void *other)
{
    const char *first = *(char *const *)one, *second = *(char *const *)other;
    return (first > second) - (first < second);
}

/* Pushes outnumber removals, so that it grows while its items wrap around. */
static void it_agrees_with_an_array(void **state)
{
    (void)state;
    unsigned short seed[3] = {1, 2, 3};
    char values[2 * STEPS], *inserted = values + STEPS;
    struct model model = {0};
    struct deque deque = {0};
    for (size_t step = 0; step < STEPS; step++) {
        const long action = nrand48(seed) % 7;
        if (action < 2)
            deque_push_front(&deque, model_insert(&model, 0, &values[step]));
        else if (action < 4)
            deque_push_back(&deque, model_insert(&model, model.count, &values[step]));
        else if (action == 4)
            assert_ptr_equal(deque_pop_front(&deque), model_remove(&model, 0));
        else if (action == 5)
            assert_ptr_equal(deque_pop_back(&deque), model_remove(&model, model.count - 1));
        else if (model.count)
            deque_remove(&deque, model_remove(&model, (size_t)nrand48(seed) % model.count));
        if (step % 13 == 0) {
            const size_t index = (size_t)nrand48(seed) % (model.count + 1);
            deque_insert(&deque, index, model_insert(&model, index, &inserted[step]));
        } else if (step % 17 == 0) {
            deque_sort(&deque, compare_addresses);
            qsort(model.items, model.count, sizeof *model.items, compare_addresses);
        }
        assert_int_equal(deque.count, model.count);
        for (size_t i = 0; i < model.count; i++)
            assert_ptr_equal(deque_at(&deque, i), model.items[i]);
    }
    deque_free(&deque, NULL);
}

static void count_visit(void *item)
{
    ++*(int *)item;
}

static void removing_takes_only_the_first_match(void **state)
{
    (void)state;
    int twice = 0, once = 0, absent = 0;
    struct deque deque = {0};
    assert_null(deque_pop_front(&deque));
    assert_null(deque_pop_back(&deque));
    deque_push_back(&deque, &twice);
    deque_push_back(&deque, &once);
    deque_push_back(&deque, &twice);
    deque_remove(&deque, &absent);
    deque_remove(&deque, &twice);
    assert_ptr_equal(deque_at(&deque, 0), &once);
    deque_free(&deque, count_visit);
    assert_int_equal(once, 1);
    assert_int_equal(twice, 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_agrees_with_an_array),
        cmocka_unit_test(removing_takes_only_the_first_match),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
