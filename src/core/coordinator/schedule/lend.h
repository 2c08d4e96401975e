/* Decides which task goes to which worker. coordinator.c calls it once in each step. A free slot
 * goes to the job of the highest priority, and among equals to the one that holds the fewest. A
 * job of short tasks that runs alone is also lent ahead of the slots. */
#pragma once

struct coordinator;

/* Gives every worker what it has room for, and recalls what would run sooner elsewhere. */
void lend_all(struct coordinator *coordinator);
