#include "ledger/ledger_lock.h"

#include "base/background.h"
#include "base/file.h"
#include "base/hash.h"
#include "base/lock.h"
#include "host/kernel/descriptor.h"
#include "host/kernel/file_system.h"
#include "host/kernel/wakeup.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum {
    /* After kill -9, the guardian holds the lock until the tasks are gone. */
    WAIT_MS = 3000,
    RETRY_MS = 10,
    HEARTBEAT_MS = 1000,
    HEARTBEAT_RETRY_MS = 250,
    IDENTITY_BYTES = HOST_NAME_MAX + 32,
};

struct ledger_lock {
    int ledger;        /* borrowed */
    int lock;          /* the ledger, a local substitute, or -1 if nothing can be locked */
    struct flock byte; /* of lock */
    /* The rest is for a shared ledger. */
    char *heartbeat_path;
    char identity[IDENTITY_BYTES]; /* whoever has the same contends for the same lock */
    int heartbeat;
    int stop; /* an eventfd that ends the thread */
    pthread_t thread;
    bool beating;
};

/* What a LEDGER-owner file shows. */
struct heartbeat {
    char identity[IDENTITY_BYTES];
    time_t touched;
};

/* An unknown kind counts as shared, which costs a little speed and risks nothing. */
bool ledger_lock_is_shared(int fd)
{
    return file_system_kind(fd) == FILE_SYSTEM_UNKNOWN || !lock_is_possible(fd);
}

/* The ledger's first byte is one that SQLite's own locks leave alone. All ledgers share one
 * substitute, in which each has the byte that its name hashes to. */
static struct ledger_lock *locate(int fd)
{
    struct ledger_lock *ledger_lock = alloc_zeroed(1, sizeof *ledger_lock);
    *ledger_lock =
        (struct ledger_lock){fd, fd, {.l_type = F_WRLCK, .l_len = 1}, .heartbeat = -1, .stop = -1};
    if (!ledger_lock_is_shared(fd))
        return ledger_lock;
    char *path = file_path_of(fd);
    ledger_lock->heartbeat_path = alloc_format("%s-owner", path);
    if (!lock_is_possible(fd)) {
        ledger_lock->lock = lock_open_substitute("ledgers");
        ledger_lock->byte.l_start = (off_t)(hash_add(HASH_START, path, strlen(path)) >> 2);
        if (ledger_lock->lock >= 0 && !lock_is_possible(ledger_lock->lock))
            file_close(&ledger_lock->lock);
    }
    free(path);
    char host[HOST_NAME_MAX + 1] = "";
    struct stat status = {0};
    gethostname(host, sizeof host - 1);
    fstat(ledger_lock->lock, &status);
    snprintf(ledger_lock->identity, sizeof ledger_lock->identity, "%s %ju\n", host,
             (uintmax_t)status.st_ino);
    return ledger_lock;
}

/* By the clock that dates the file, which on NFS is the server's. */
static time_t now_beside(const char *path)
{
    char *directory = file_parent(path);
    struct stat status;
    const bool touched =
        utimensat(AT_FDCWD, directory, NULL, 0) == 0 && stat(directory, &status) == 0;
    free(directory);
    return touched ? status.st_mtime : time(NULL);
}

/* Whether the file shows a live owner whom our lock would not meet. */
static bool hears_other(const struct ledger_lock *ledger_lock, struct heartbeat *heard)
{
    int fd =
        ledger_lock->heartbeat_path ? open(ledger_lock->heartbeat_path, O_RDONLY | O_CLOEXEC) : -1;
    struct stat status;
    *heard = (struct heartbeat){0};
    const bool found = fd >= 0 && fstat(fd, &status) == 0 &&
                       read(fd, heard->identity, sizeof heard->identity - 1) >= 0;
    file_close(&fd);
    if (!found || (ledger_lock->lock >= 0 && strcmp(heard->identity, ledger_lock->identity) == 0))
        return false;
    heard->touched = status.st_mtime;
    return now_beside(ledger_lock->heartbeat_path) - heard->touched <= LEDGER_LOCK_SILENCE_S;
}

bool ledger_lock_exists(int fd)
{
    struct ledger_lock *probe = locate(fd);
    struct heartbeat heard;
    const bool exists =
        descriptor_is_locked_by_other(probe->lock, probe->byte) || hears_other(probe, &heard);
    ledger_lock_release(probe);
    return exists;
}

static bool take_lock(const struct ledger_lock *ledger_lock, const char *path, struct error *error)
{
    for (int waited_ms = 0;
         ledger_lock->lock >= 0 && !descriptor_try_lock(ledger_lock->lock, ledger_lock->byte);
         waited_ms += RETRY_MS) {
        if (errno != EAGAIN && errno != EACCES)
            return fail_errno(error, "cannot lock %s", path);
        if (waited_ms >= WAIT_MS)
            return fail(error, "%s is in use by a run that has not ended", path);
        poll(NULL, 0, RETRY_MS);
    }
    return true;
}

/* A file that stands still for long enough is a dead owner's, whatever its date. */
static bool await_silence(const struct ledger_lock *ledger_lock, const char *path,
                          struct error *error)
{
    struct heartbeat first, heard;
    bool live = hears_other(ledger_lock, &first);
    for (int waited_ms = 0; live && waited_ms <= LEDGER_LOCK_SILENCE_S * 1000;
         waited_ms += HEARTBEAT_RETRY_MS) {
        poll(NULL, 0, HEARTBEAT_RETRY_MS);
        live = hears_other(ledger_lock, &heard);
        if (live && heard.touched != first.touched && waited_ms >= WAIT_MS)
            return fail(error, "%s is in use on %.*s, by a run that has not ended", path,
                        (int)strcspn(heard.identity, " "), heard.identity);
    }
    return true;
}

static void *beat(void *context)
{
    const struct ledger_lock *ledger_lock = context;
    while (poll(&(struct pollfd){.fd = ledger_lock->stop, .events = POLLIN}, 1, HEARTBEAT_MS) <= 0)
        futimens(ledger_lock->heartbeat, NULL);
    return NULL;
}

/* The file is a new one, so that its former owner can tell. */
static bool start_heartbeat(struct ledger_lock *ledger_lock, struct error *error)
{
    const char *path = ledger_lock->heartbeat_path;
    unlink(path);
    ledger_lock->heartbeat = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (ledger_lock->heartbeat < 0)
        return fail_errno(error, "cannot create %s", path);
    /* On a full disk the file stays empty, and others wait for its silence. */
    if (file_write_all(ledger_lock->heartbeat, ledger_lock->identity,
                       strlen(ledger_lock->identity)))
        fdatasync(ledger_lock->heartbeat);
    ledger_lock->stop = wakeup_open();
    if (ledger_lock->stop < 0)
        return fail_errno(error, "cannot start a thread");
    ledger_lock->beating = background_start(&ledger_lock->thread, beat, ledger_lock, error);
    return ledger_lock->beating;
}

struct ledger_lock *ledger_lock_take(int fd, const char *path, struct error *error)
{
    struct ledger_lock *ledger_lock = locate(fd);
    if (take_lock(ledger_lock, path, error) &&
        (!ledger_lock->heartbeat_path ||
         (await_silence(ledger_lock, path, error) && start_heartbeat(ledger_lock, error))))
        return ledger_lock;
    ledger_lock_release(ledger_lock);
    return NULL;
}

bool ledger_lock_holds(const struct ledger_lock *ledger_lock)
{
    if (ledger_lock->heartbeat < 0)
        return true;
    /* NFS may answer stat() from its cache, but not open(). */
    int fd = open(ledger_lock->heartbeat_path, O_RDONLY | O_CLOEXEC);
    struct stat named, ours;
    const bool holds = fd < 0
                           ? errno != ENOENT
                           : fstat(fd, &named) == 0 && fstat(ledger_lock->heartbeat, &ours) == 0 &&
                                 named.st_ino == ours.st_ino;
    file_close(&fd);
    return holds;
}

void ledger_lock_release(struct ledger_lock *ledger_lock)
{
    if (!ledger_lock)
        return;
    if (ledger_lock->beating) {
        wakeup_send(ledger_lock->stop);
        pthread_join(ledger_lock->thread, NULL);
    }
    const bool ours = ledger_lock->heartbeat >= 0 && ledger_lock_holds(ledger_lock);
    file_close(&ledger_lock->heartbeat);
    if (ours)
        unlink(ledger_lock->heartbeat_path);
    file_close(&ledger_lock->stop);
    if (ledger_lock->lock != ledger_lock->ledger)
        file_close(&ledger_lock->lock);
    free(ledger_lock->heartbeat_path);
    free(ledger_lock);
}
