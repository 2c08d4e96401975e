#include "client/daemon_process.h"

#include "base/console.h"
#include "base/file.h"
#include "base/lock.h"
#include "host/clock.h"
#include "host/kernel/descriptor.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

enum { LOCK_WAIT_MS = 1000, LOCK_RETRY_MS = 20, LOG_MAX_BYTES = 8 << 20 };

pid_t daemon_process_find(const char *directory)
{
    char *path = alloc_format("%s/lock", directory);
    const int fd = lock_open(path, O_RDONLY);
    free(path);
    if (fd < 0)
        return 0;
    struct flock lock = {.l_type = F_WRLCK};
    const bool held = fcntl(fd, F_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
    close(fd);
    return held ? lock.l_pid : 0;
}

static bool go_to_background(struct daemon_process *daemon_process, struct error *error)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return fail_errno(error, "cannot make a socket");
    const pid_t child = fork();
    if (child < 0)
        return fail_errno(error, "cannot start a process");
    close(ends[child == 0 ? 0 : 1]);
    char byte;
    if (child > 0)
        _exit(read(ends[0], &byte, 1) == 1 ? 0 : CONSOLE_FAILED);
    setsid();
    /* Whoever waits for the end of an inherited pipe, as ssh does, must not wait for us. */
    daemon_process->ready =
        dup3(ends[1], STDERR_FILENO + 1, O_CLOEXEC) < 0 ? ends[1] : STDERR_FILENO + 1;
    return descriptor_close_from(daemon_process->ready + 1) ||
           fail_errno(error, "cannot list " OWN_DESCRIPTORS);
}

bool daemon_process_start(struct daemon_process *daemon_process, const char *directory,
                          const char *what, bool detach, struct error *error)
{
    *daemon_process =
        (struct daemon_process){.lock = -1, .ready = -1, .log = alloc_format("%s/log", directory)};
    if (detach && !go_to_background(daemon_process, error))
        return false;
    daemon_process->lock = file_open_lock(directory);
    if (daemon_process->lock < 0)
        return fail_errno(error, "cannot lock %s", directory);
    for (int waited_ms = 0;
         fcntl(daemon_process->lock, F_SETLK, &(struct flock){.l_type = F_WRLCK}) != 0;
         waited_ms += LOCK_RETRY_MS) {
        if (lock_is_unsupported(errno))
            break;
        if (errno != EAGAIN && errno != EACCES)
            return fail_errno(error, "cannot lock %s", directory);
        if (waited_ms >= LOCK_WAIT_MS)
            return fail(error,
                        "%s already runs in this home, as process %d; another needs its own "
                        "MUSTER_HOME",
                        what, daemon_process_find(directory));
        clock_sleep_ms(LOCK_RETRY_MS);
    }
    return true;
}

static void open_log(const struct daemon_process *daemon_process)
{
    const int log = open(daemon_process->log, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    if (log < 0)
        return;
    dup2(log, STDERR_FILENO);
    close(log);
}

void daemon_process_turn_log(const struct daemon_process *daemon_process)
{
    struct stat status;
    if (!daemon_process->logs || fstat(STDERR_FILENO, &status) != 0 ||
        status.st_size <= LOG_MAX_BYTES)
        return;
    char *old = alloc_format("%s.old", daemon_process->log);
    rename(daemon_process->log, old);
    free(old);
    open_log(daemon_process);
}

void daemon_process_ready(struct daemon_process *daemon_process)
{
    if (daemon_process->ready < 0)
        return;
    const int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        dup2(nothing, fd);
    close(nothing);
    open_log(daemon_process);
    daemon_process->logs = true;
    send(daemon_process->ready, "", 1, MSG_NOSIGNAL);
    close(daemon_process->ready);
    daemon_process->ready = -1;
}

void daemon_process_free(struct daemon_process *daemon_process)
{
    if (daemon_process->lock >= 0)
        close(daemon_process->lock);
    free(daemon_process->log);
}
