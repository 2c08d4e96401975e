/* Makes one process the owner of a ledger, and tells others whether it has one.
 *
 * The owner holds a lock, which its guardian inherits. On a file system that other hosts may share,
 * a lock may reach no further than this host, or not exist. There the owner also keeps a file
 * LEDGER-owner, which it touches every second. Another host takes the ledger over once that file
 * has been still for LEDGER_LOCK_SILENCE_S. */
#pragma once

#include "base/error.h"

enum { LEDGER_LOCK_SILENCE_S = 10 };

struct ledger_lock;

/* Whether the open file may be shared with other hosts, or cannot be locked. */
bool ledger_lock_is_shared(int fd);
/* Waits briefly for an owner that is dying. fd is the ledger, and path its name in messages. */
struct ledger_lock *ledger_lock_take(int fd, const char *path, struct error *error);
/* False if another host has taken over, as it may while this process is stopped. */
bool ledger_lock_holds(const struct ledger_lock *ledger_lock);
/* Whether anyone else owns the open ledger. */
bool ledger_lock_exists(int fd);
/* The lock lasts until the ledger's descriptor is closed too. ledger_lock may be NULL. */
void ledger_lock_release(struct ledger_lock *ledger_lock);
