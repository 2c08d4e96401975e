#include "unit.h"

#include "base/map.h"

#include <stdlib.h>

enum { KEYS = 300, STEPS = 50000 };

static void an_empty_map_holds_nothing(void **state)
{
    (void)state;
    struct map map = {0};
    size_t cursor = 0;
    assert_null(map_get(&map, 0));
    assert_null(map_take(&map, 0));
    assert_null(map_next(&map, &cursor));
    map_free(&map, free);
}

/* Keys differ in their low bits or in their high bits alone, and include 0. */
static uint64_t key_at(size_t index)
{
    return index % 2 ? (uint64_t)index << 52 : index;
}

static void it_agrees_with_an_array(void **state)
{
    (void)state;
    unsigned short seed[3] = {1, 2, 3};
    char values[STEPS];
    void *model[KEYS] = {0};
    struct map map = {0};
    size_t count = 0;
    for (size_t step = 0; step < STEPS; step++) {
        const size_t index = (size_t)nrand48(seed) % KEYS;
        assert_ptr_equal(map_get(&map, key_at(index)), model[index]);
        count -= model[index] != NULL;
        if (nrand48(seed) % 2) {
            model[index] = &values[step];
            map_put(&map, key_at(index), model[index]);
            count++;
        } else {
            assert_ptr_equal(map_take(&map, key_at(index)), model[index]);
            model[index] = NULL;
        }
        assert_int_equal(map.count, count);
    }
    map_free(&map, NULL);
}

static void count_visit(void *value)
{
    ++*(int *)value;
}

static void walking_and_freeing_each_visit_every_value_once(void **state)
{
    (void)state;
    int visits[KEYS] = {0};
    struct map map = {0};
    for (size_t i = 0; i < KEYS; i++)
        map_put(&map, key_at(i), &visits[i]);
    size_t cursor = 0;
    for (void *value; (value = map_next(&map, &cursor));)
        count_visit(value);
    map_free(&map, count_visit);
    for (size_t i = 0; i < KEYS; i++)
        assert_int_equal(visits[i], 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_empty_map_holds_nothing),
        cmocka_unit_test(it_agrees_with_an_array),
        cmocka_unit_test(walking_and_freeing_each_visit_every_value_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
