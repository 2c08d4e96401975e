#include "workspace.h"

#include "ledger/ledger.h"
#include "ledger/run_catalog.h"

#include <utime.h>

enum { DAY_S = 86400, NOW_S = 1800000000 };

static const uint64_t now_us = UINT64_C(1000000) * NOW_S;

struct past {
    uint64_t key; /* a higher one is a later run */
    bool open;
    time_t idle_days;
    off_t megabytes;
};

static void add(struct past past)
{
    const struct run_catalog run_catalog = {.directory = "runs"};
    struct run_catalog_run run;
    struct error error;
    assert_true(run_catalog_add(&run_catalog, past.key, now_us + past.key * 1000, &run, &error));
    run_catalog_mark(&run_catalog, &run, past.open);
    char *path = run_catalog_path(&run_catalog, &run);
    const time_t written = NOW_S - past.idle_days * DAY_S;
    assert_int_equal(truncate(path, past.megabytes << 20), 0);
    assert_int_equal(utime(path, &(struct utimbuf){written, written}), 0);
    free(path);
}

static struct run_catalog prune(void)
{
    struct run_catalog run_catalog;
    run_catalog_read(&run_catalog, ".");
    run_catalog_prune(&run_catalog, now_us);
    run_catalog_free(&run_catalog);
    run_catalog_read(&run_catalog, ".");
    return run_catalog;
}

static void expect_pruning_to_leave(const char *keys)
{
    struct run_catalog run_catalog = prune();
    struct buffer left = {0};
    for (size_t i = 0; i < run_catalog.count; i++)
        buffer_format(&left, "%s%d", i ? " " : "", (int)run_catalog.runs[i].key);
    assert_string_equal(buffer_text(&left), keys);
    buffer_free(&left);
    run_catalog_free(&run_catalog);
}

static void each_kind_of_run_has_its_own_age(void **state)
{
    (void)state;
    add((struct past){.key = 1, .open = true, .idle_days = RUN_CATALOG_OPEN_DAYS + 1});
    add((struct past){.key = 2, .open = true, .idle_days = RUN_CATALOG_OPEN_DAYS});
    add((struct past){.key = 3, .idle_days = RUN_CATALOG_SUCCEEDED_DAYS + 1});
    add((struct past){.key = 4, .idle_days = RUN_CATALOG_SUCCEEDED_DAYS});
    add((struct past){.key = 5});
    expect_pruning_to_leave("5 4 2");
}

static void each_kind_is_counted_alone_and_leaves_room_for_one_more(void **state)
{
    (void)state;
    const uint64_t each = RUN_CATALOG_OPEN_RUNS + 5;
    for (uint64_t key = 1; key <= 2 * each; key++)
        add((struct past){.key = key, .open = key <= each});
    struct run_catalog run_catalog = prune();
    assert_int_equal(run_catalog.count, RUN_CATALOG_SUCCEEDED_RUNS - 1 + RUN_CATALOG_OPEN_RUNS - 1);
    for (size_t i = 0; i < RUN_CATALOG_SUCCEEDED_RUNS - 1; i++)
        assert_int_equal(run_catalog.runs[i].key, 2 * each - i);
    for (size_t i = 0; i < RUN_CATALOG_OPEN_RUNS - 1; i++)
        assert_int_equal(run_catalog.runs[RUN_CATALOG_SUCCEEDED_RUNS - 1 + i].key, each - i);
    run_catalog_free(&run_catalog);
}

static void a_large_array_keeps_all_its_runs_until_they_are_old(void **state)
{
    (void)state;
    enum { ELEMENTS = RUN_CATALOG_SUCCEEDED_RUNS + 50 };
    struct run_catalog run_catalog = {.directory = "runs"};
    for (uint64_t i = 0; i < ELEMENTS; i++) {
        char *element = alloc_format("element %d", (int)i);
        struct run_catalog_run run;
        struct error error;
        assert_true(run_catalog_add(&run_catalog, run_catalog_element_key(1, element),
                                    now_us + i * 10, &run, &error));
        free(element);
    }
    run_catalog = prune();
    assert_int_equal(run_catalog.count, ELEMENTS);
    run_catalog_prune(&run_catalog,
                      now_us + UINT64_C(1000000) * DAY_S * (RUN_CATALOG_ELEMENT_DAYS + 1));
    run_catalog_free(&run_catalog);
    run_catalog_read(&run_catalog, ".");
    assert_in_range(run_catalog.count, 1, RUN_CATALOG_SUCCEEDED_RUNS);
    run_catalog_free(&run_catalog);
}

static void runs_that_can_be_resumed_get_the_space_first(void **state)
{
    (void)state;
    const off_t over_half = RUN_CATALOG_MAX_MEGABYTES / 2 + 1;
    add((struct past){.key = 1, .open = true, .megabytes = over_half});
    add((struct past){.key = 2, .open = true, .megabytes = over_half});
    add((struct past){.key = 3, .megabytes = over_half});
    add((struct past){.key = 4});
    expect_pruning_to_leave("4 2");
}

static void the_newest_run_and_one_in_use_always_stay(void **state)
{
    (void)state;
    for (uint64_t key = 1; key <= 3; key++)
        add((struct past){.key = key, .idle_days = RUN_CATALOG_OPEN_DAYS + 1});
    struct run_catalog run_catalog;
    struct error error;
    run_catalog_read(&run_catalog, ".");
    char *path = run_catalog_path(&run_catalog, run_catalog_latest(&run_catalog, 1));
    struct ledger *ledger = ledger_open(path, LEDGER_OWN, &error);
    assert_non_null(ledger);
    assert_int_equal(utime(path, &(struct utimbuf){0}), 0);
    expect_pruning_to_leave("3 1");
    ledger_close(ledger);
    assert_int_equal(utime(path, &(struct utimbuf){0}), 0);
    expect_pruning_to_leave("3");
    free(path);
    run_catalog_free(&run_catalog);
}

static void a_run_goes_with_its_side_files_and_no_others(void **state)
{
    (void)state;
    static const char *const ours[] = {"runs/0000000001-0000000000000001.db",
                                       "runs/0000000001-0000000000000001.db-wal",
                                       "runs/0000000001-0000000000000001.open"};
    static const char *const others[] = {"runs/mine.db", "runs/0000000001-0000000000000001.db.bak"};
    for (size_t i = 0; i < COUNT_OF(ours); i++)
        workspace_write(ours[i], "");
    for (size_t i = 0; i < COUNT_OF(others); i++)
        workspace_write(others[i], "kept");
    assert_int_equal(utime(ours[0], &(struct utimbuf){0}), 0);
    add((struct past){.key = 2});
    expect_pruning_to_leave("2");
    for (size_t i = 0; i < COUNT_OF(ours); i++)
        assert_int_equal(access(ours[i], F_OK), -1);
    for (size_t i = 0; i < COUNT_OF(others); i++)
        workspace_expect(others[i], "kept");
}

static void a_new_run_is_the_newest_though_the_clock_went_back(void **state)
{
    (void)state;
    add((struct past){.key = 1});
    struct run_catalog run_catalog;
    struct run_catalog_run run;
    struct error error;
    run_catalog_read(&run_catalog, ".");
    assert_true(run_catalog_add(&run_catalog, 2, now_us / 2, &run, &error));
    assert_true(strcmp(run.id, run_catalog.runs[0].id) > 0);
    run_catalog_free(&run_catalog);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        WORKSPACE_TEST(each_kind_of_run_has_its_own_age),
        WORKSPACE_TEST(each_kind_is_counted_alone_and_leaves_room_for_one_more),
        WORKSPACE_TEST(a_large_array_keeps_all_its_runs_until_they_are_old),
        WORKSPACE_TEST(runs_that_can_be_resumed_get_the_space_first),
        WORKSPACE_TEST(the_newest_run_and_one_in_use_always_stay),
        WORKSPACE_TEST(a_run_goes_with_its_side_files_and_no_others),
        WORKSPACE_TEST(a_new_run_is_the_newest_though_the_clock_went_back),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
