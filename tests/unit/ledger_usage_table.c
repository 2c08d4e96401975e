#include "unit.h"

#include "ledger/schema.h"
#include "ledger/usage_table.h"
#include "wire/proto.h"

enum { MINUTE_S = 60, HOUR_S = 60 * MINUTE_S, DAY_S = 24 * HOUR_S, YEAR_S = 365 * DAY_S };

#define START_S (UINT64_C(20000) * DAY_S)

static void add(struct sql *sql, const char *owner, uint64_t unix_s)
{
    const Wire__Usage usage = {PROTOBUF_C_MESSAGE_INIT(&wire__usage__descriptor),
                               proto_borrow(owner), .slot_us = 1, .cpu_us = 2, .gpu_us = 3};
    usage_table_add(sql, &usage, unix_s);
}

static uint64_t sum_since(struct sql *sql, char *owner, uint64_t unix_s)
{
    Wire__Usage usage = WIRE__USAGE__INIT;
    usage.owner = owner;
    usage_table_sum(sql, unix_s, &usage);
    assert_false(sql->failed);
    assert_int_equal(usage.cpu_us, 2 * usage.slot_us);
    assert_int_equal(usage.gpu_us, 3 * usage.slot_us);
    return usage.slot_us;
}

static uint64_t count_rows(struct sql *sql)
{
    return sql_number(sql, "SELECT count(*) FROM usage", NULL);
}

static void a_sum_begins_at_its_second_and_is_of_one_owner(void **state)
{
    (void)state;
    struct sql sql;
    sql_open_scratch(&sql);
    schema_update(&sql);
    for (uint64_t i = 0; i < 100; i++)
        add(&sql, "ann", START_S + i / 2);
    add(&sql, "bob", START_S);
    assert_int_equal(sum_since(&sql, "ann", 0), 100);
    assert_int_equal(sum_since(&sql, "ann", START_S + 40), 20);
    assert_int_equal(sum_since(&sql, "ann", START_S + 50), 0);
    assert_int_equal(sum_since(&sql, "bob", START_S), 1);
    sql_close(&sql);
}

static void old_rows_are_merged_and_nothing_is_lost(void **state)
{
    (void)state;
    struct sql sql;
    sql_open_scratch(&sql);
    schema_update(&sql);
    for (uint64_t i = 0; i < 1000; i++)
        add(&sql, "ann", START_S + i * 10);
    add(&sql, "ann", START_S + DAY_S);
    assert_int_equal(count_rows(&sql), 167 + 1);
    assert_int_equal(sum_since(&sql, "ann", START_S + UINT64_C(100) * MINUTE_S + 59), 400 + 1);
    add(&sql, "ann", START_S + UINT64_C(30) * DAY_S);
    assert_int_equal(count_rows(&sql), 3 + 2);
    add(&sql, "ann", START_S + YEAR_S);
    assert_int_equal(count_rows(&sql), 1 + 3);
    add(&sql, "ann", START_S + UINT64_C(20) * YEAR_S);
    assert_int_equal(count_rows(&sql), 2);
    assert_int_equal(sum_since(&sql, "ann", 0), 1004);
    assert_int_equal(sum_since(&sql, "ann", START_S + UINT64_C(19) * YEAR_S), 1);
    sql_close(&sql);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_sum_begins_at_its_second_and_is_of_one_owner),
        cmocka_unit_test(old_rows_are_merged_and_nothing_is_lost),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
