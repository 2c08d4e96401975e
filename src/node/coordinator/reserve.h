/* A file that holds some of the coordinator's disk back. When the disk fills, the ledger gets that
 * room a step at a time, so jobs can still be read, cancelled and removed.
 *
 * The reserve is 8 MiB, or less on a tiny disk. Each call takes its path. */
#pragma once

#include "base/error.h"

/* False if the disk lacks room for the whole reserve and as much again. It then keeps its size. */
bool reserve_fill(const char *path, struct error *error);
/* Gives up one step. False if none was left. */
bool reserve_release(const char *path);
/* Gives up one step if the disk has no room for another, as a coordinator needs to start. */
void reserve_make_room(const char *path);
