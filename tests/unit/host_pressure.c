/* What --noswap and --limit "io N" make of the kernel's counters. */
#include "host/pressure.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#define DISKS(sda, sda1)                                                                           \
    "   8       0 sda 1 2 3 4 5 6 7 8 0 " #sda " 11\n   8       1 sda1 1 2 3 4 5 6 7 8 0 " #sda1   \
    " 11\n"

static void only_a_change_between_samples_counts(void **state)
{
    (void)state;
    struct pressure pressure = {0};
    pressure_update(&pressure, "pswpin 5\npswpout 7\n", DISKS(90000, 500), 1000);
    assert_false(pressure.swaps);
    assert_int_equal(pressure.disk_percent, 0);
    pressure_update(&pressure, "pswpin 9\npswpout 7\n", DISKS(90100, 1100), 3000);
    assert_false(pressure.swaps);
    assert_int_equal(pressure.disk_percent, 30);
    pressure_update(&pressure, "pswpin 10\npswpout 8\n", DISKS(91000, 0), 4000);
    assert_true(pressure.swaps);
    assert_int_equal(pressure.disk_percent, 90);
    pressure_free(&pressure);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(only_a_change_between_samples_counts)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
