#include "base/background.h"

#include <errno.h>
#include <signal.h>

bool background_start(pthread_t *thread, void *(*body)(void *context), void *context,
                      struct error *error)
{
    sigset_t all, old;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &old);
    const int code = pthread_create(thread, NULL, body, context);
    pthread_sigmask(SIG_SETMASK, &old, NULL);
    errno = code;
    return code == 0 || fail_errno(error, "cannot start a thread");
}
