/* A roster's changes on disk, in slots of one size, so that a crash can tear only the last. */
#pragma once

#include "base/error.h"
#include "wire/link.pb-c.h"

struct journal {
    int fd;
    char *path;
    size_t count;
};

/* Replays every change through apply, which returns false for one that makes no sense. Close the
 * journal after a failure too. */
bool journal_open(struct journal *journal, const char *directory,
                  bool (*apply)(void *user, const Wire__RosterChange *change), void *user,
                  struct error *error);
/* Once this returns, the change survives power loss. */
bool journal_append(struct journal *journal, const Wire__RosterChange *change, struct error *error);
void journal_close(struct journal *journal);
