/* Uses locks and values through libmuster, for locks.bats. */
#include <muster/lock.h>
#include <muster/value.h>

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { PATIENCE_S = 60 };

static void check(bool succeeded)
{
    if (succeeded)
        return;
    puts(muster_error());
    exit(1);
}

static void fill_seats(void)
{
    muster_lock *first = muster_lock_take("seats", 2, PATIENCE_S);
    muster_lock *second = muster_lock_take("seats", 2, PATIENCE_S);
    check(muster_lock_is_held(first) && muster_lock_is_held(second));
    printf("seats %" PRIu32 " %" PRIu32 ", rising %d\n", muster_lock_seat(first),
           muster_lock_seat(second), muster_lock_fence(second) > muster_lock_fence(first));
    puts(muster_lock_take("seats", 2, 0.2) ? "a third is in" : muster_error());
    check(muster_lock_release(first) == 0);
    muster_lock *third = muster_lock_take("seats", 2, PATIENCE_S);
    check(third);
    printf("seat %" PRIu32 "\n", muster_lock_seat(third));
    check(muster_lock_release(second) == 0 && muster_lock_release(third) == 0);
}

static void use_values(void)
{
    char data[MUSTER_VALUE_MAX_BYTES];
    size_t size;
    check(muster_value_get("bytes", data, &size, PATIENCE_S) == 0);
    check(muster_value_set("bytes", "a\0b", 3, PATIENCE_S) == 0);
    check(muster_value_get("bytes", data, &size, PATIENCE_S) == 1);
    printf("same %d\n", size == 3 && memcmp(data, "a\0b", 3) == 0);
    puts(muster_bound_open("bytes", MUSTER_RISING, PATIENCE_S) ? "it opens" : muster_error());
}

static void use_bound(const char *name, enum muster_direction direction)
{
    muster_bound *one = muster_bound_open(name, direction, PATIENCE_S);
    muster_bound *other = muster_bound_open(name, direction, PATIENCE_S);
    check(one && other);
    const double start = muster_bound_peek(other);
    const double offers[] = {1, -2.5, NAN, 7.5, 0};
    for (size_t i = 0; i < sizeof offers / sizeof *offers; i++)
        muster_bound_offer(one, offers[i]);
    double best;
    check(muster_bound_sync(one, &best, PATIENCE_S) == 0);
    while (muster_bound_peek(other) != best)
        usleep(1000);
    printf("%s from %g to %g\n", name, start, best);
    muster_bound_close(one);
    muster_bound_close(other);
}

int main(int argc, char **argv)
{
    fill_seats();
    if (argc > 1 && strcmp(argv[1], "values") == 0) {
        use_values();
        use_bound("low", MUSTER_FALLING);
        use_bound("high", MUSTER_RISING);
    }
    return 0;
}
