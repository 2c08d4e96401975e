#include "unit.h"

#include "client/output/progress.h"

/* One task has ended every ten seconds. */
static const struct progress halfway = {
    .ended = 5, .total = 10, .total_known = true, .elapsed_ms = 50500, .last_end_ms = 50000};

static void expect(const struct progress *progress, bool with_bar, size_t width, const char *text)
{
    struct buffer line = {0};
    progress_describe(progress, with_bar, width, &line);
    assert_string_equal(buffer_text(&line), text);
    buffer_free(&line);
}

static void the_estimate_counts_down_between_ends(void **state)
{
    (void)state;
    struct progress progress = halfway;
    expect(&progress, false, 80, "5/10 tasks (50%) in 50s, ETA 50s");
    progress.elapsed_ms += 7000;
    expect(&progress, false, 80, "5/10 tasks (50%) in 57s, ETA 43s");
    progress.elapsed_ms += 600000;
    expect(&progress, false, 80, "5/10 tasks (50%) in 10m57s, ETA 1s");
}

static void skipped_tasks_count_as_finished_but_not_in_the_rate(void **state)
{
    (void)state;
    struct progress progress = halfway;
    progress.skipped = 90;
    progress.total = 100;
    progress.failed = 2;
    expect(&progress, false, 80, "95/100 tasks (95%), 2 failed in 50s, ETA 50s");
}

static void an_estimate_needs_a_total_an_end_and_work_left(void **state)
{
    (void)state;
    expect(&(struct progress){.ended = 3, .total = 8}, true, 80, "3/8+ tasks in 0s");
    expect(&(struct progress){.total = 8, .total_known = true}, false, 80, "0/8 tasks (0%) in 0s");
    expect(&(struct progress){.total_known = true}, false, 80, "0/0 tasks (100%) in 0s");
}

static void the_line_fits_any_width(void **state)
{
    (void)state;
    expect(&halfway, true, 45, "[#####.....] 5/10 tasks (50%) in 50s, ETA 50s");
    expect(&halfway, true, 44, "5/10 tasks (50%) in 50s, ETA 50s");
    for (size_t width = 0; width < 200; width++) {
        struct buffer line = {0};
        progress_describe(&halfway, true, width, &line);
        assert_true(line.size <= width);
        buffer_free(&line);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_estimate_counts_down_between_ends),
        cmocka_unit_test(skipped_tasks_count_as_finished_but_not_in_the_rate),
        cmocka_unit_test(an_estimate_needs_a_total_an_end_and_work_left),
        cmocka_unit_test(the_line_fits_any_width),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
