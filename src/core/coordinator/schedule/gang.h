/* Orders the gangs, which are jobs whose tasks start together, for lend.c. None is lent until each
 * can have a slot, so two such jobs never hold a part of the pool each. The first in line keeps
 * freed slots from jobs of no higher priority, or it would never find enough of them free at once.
 */
#pragma once

#include <stdbool.h>

struct coordinator;
struct job;

/* Of each job, whether or not it is a gang. */
struct gang {
    bool held_back; /* it is lent nothing, because it or another job waits to start whole */
};

/* Sets which jobs are held back. Returns the gang that has room to start now, or NULL. */
struct job *gang_arrange(const struct coordinator *coordinator);

/* Lets that gang be lent, until the next gang_arrange(). */
void gang_admit(struct gang *gang);
