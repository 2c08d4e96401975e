#include "unit.h"

#include "workspace.h"

#include "client/pool/session.h"

static void on_hangup(int number)
{
    (void)number;
}

/* `muster top` sets its handlers while its session is open, and closes that to link again. */
static void a_deaf_session_leaves_signals_alone(void **state)
{
    setenv("MUSTER_HOME", *state, 1);
    assert_true(file_make_directories("pool/gate", 0700));
    struct session session;
    struct error error;
    assert_false(session_open_deaf(&session, &error));

    sigset_t blocked;
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGUSR2);
    sigprocmask(SIG_BLOCK, &blocked, NULL);
    signal(SIGHUP, on_hangup);
    session_close(&session);

    sigprocmask(SIG_SETMASK, NULL, &blocked);
    assert_true(sigismember(&blocked, SIGUSR2));
    assert_true(signal(SIGHUP, SIG_DFL) == on_hangup);
}

static void any_other_gives_them_back(void **state)
{
    setenv("MUSTER_HOME", *state, 1);
    assert_true(file_make_directories("pool/gate", 0700));
    signal(SIGHUP, on_hangup);
    struct session session;
    struct error error;
    assert_false(session_open(&session, &error));
    session_close(&session);

    sigset_t blocked;
    sigprocmask(SIG_SETMASK, NULL, &blocked);
    assert_false(sigismember(&blocked, SIGTERM));
    assert_true(signal(SIGHUP, SIG_DFL) == on_hangup);
}

int main(void)
{
    const struct CMUnitTest tests[] = {WORKSPACE_TEST(a_deaf_session_leaves_signals_alone),
                                       WORKSPACE_TEST(any_other_gives_them_back)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
