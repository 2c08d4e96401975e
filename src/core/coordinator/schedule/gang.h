/* Starts the gangs, which are jobs whose tasks start together, for lend.c. None is lent until each
 * can have a slot, so two such jobs never hold a part of the pool each. The first in line keeps
 * freed slots from other jobs, or it would never find enough of them free at once. */
#pragma once

#include <stdbool.h>

struct coordinator;
struct job;
struct rank;

/* Whether all of its tasks wait in memory. */
bool gang_is_whole(const struct job *job);
/* Whether it has started, and lends again a task that it has lost. That goes before all else, since
 * the gang holds slots that only its end will free. */
bool gang_goes_on(const struct job *job);
/* The first in line among those that the pool is large enough for, or NULL. */
struct job *gang_find_first(const struct coordinator *coordinator);
/* Whether it keeps freed slots from a job of that rank. gang is the first in line, or NULL. */
bool gang_holds_back(const struct job *gang, const struct rank *rank);
/* Lends all of its tasks, unless there is no room for them yet. */
bool gang_start(struct coordinator *coordinator, struct job *job);
