/* The timer that wakes a stopped holder of a lock. */
#include "host/supervised_child.h"

#include "host/clock.h"

#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmocka.h>

enum { HOUR_MS = 3600000 };

static bool renews_only_in_time(void)
{
    struct error error;
    sigset_t woken;
    sigemptyset(&woken);
    sigaddset(&woken, SIGCONT);
    sigprocmask(SIG_BLOCK, &woken, NULL);
    return supervised_child_split(&error) && supervised_child_wake_at(clock_boot_ms() + HOUR_MS) &&
           supervised_child_wake_at(clock_boot_ms()) && sigwaitinfo(&woken, NULL) == SIGCONT &&
           !supervised_child_wake_at(clock_boot_ms() + HOUR_MS);
}

static void a_renewal_after_the_waking_is_too_late(void **state)
{
    (void)state;
    const pid_t child = fork();
    if (child == 0)
        _exit(!renews_only_in_time());
    int status = -1;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_renewal_after_the_waking_is_too_late)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
