/* Manages the directory of a gateway, a member or a node's local socket: its lock, its files,
 * and the Unix socket in it. Locking makes the directory private, so only its owner can read a
 * key or reach the socket. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

/* Makes the directory if need be. Returns a descriptor whose closing unlocks it, or -1. */
int socket_dir_lock(const char *directory, bool wait, struct error *error);
/* Replaces a file whole, and durably. The caller holds the lock. */
bool socket_dir_write(const char *directory, const char *name, const struct buffer *contents,
                      struct error *error);
void socket_dir_remove(const char *directory, const char *name);

/* The directory's Unix socket, however long its path. Both return a descriptor, or -1. A child that
 * is forked does not have the second's, so what a program holds of a node ends with it. */
int socket_dir_listen(const char *directory, struct error *error);
int socket_dir_connect(const char *directory, struct error *error);
void socket_dir_remove_socket(const char *directory);
