/* Makes one process the owner of a ledger, and tells others whether it has one.
 *
 * The owner holds a lock, which its guardian inherits. On a file system that other hosts may share,
 * a lock may reach no further than this host, or not exist. There the owner also keeps a file
 * LEDGER-owner, which it touches every second. Another host takes the ledger over once that file
 * has been still for OWNER_SILENCE_S. */
#pragma once

#include "base/error.h"

enum { OWNER_SILENCE_S = 10 };

struct owner;

/* Whether the open file may be shared with other hosts, or cannot be locked. */
bool owner_is_shared(int fd);
/* Waits briefly for an owner that is dying. fd is the ledger, and path its name in messages. */
struct owner *owner_take(int fd, const char *path, struct error *error);
/* False if another host has taken over, as it may while this process is stopped. */
bool owner_holds(const struct owner *owner);
/* Whether anyone else owns the open ledger. */
bool owner_exists(int fd);
/* The lock lasts until the ledger's descriptor is closed too. owner may be NULL. */
void owner_release(struct owner *owner);
