/* Opens the files on which ledgers, stores and semaphores take locks by flock() or fcntl(). Some
 * file systems refuse every lock, as Lustre does unless it is mounted with flock. There the lock
 * is taken on a local substitute in /tmp, and so holds only among this user's processes on this
 * host. Failures set errno. */
#pragma once

#include <stdbool.h>

/* Whether this errno, from an attempt to lock, says that the file system has no locks. */
bool lock_is_unsupported(int code);
/* Whether locks can be taken on this open file. */
bool lock_is_possible(int fd);
/* Opens or creates the local substitute of this name. -1 on failure. */
int lock_open_substitute(const char *name);
/* As open() with mode 0600, but the descriptor is good only for locks. */
int lock_open(const char *path, int flags);
