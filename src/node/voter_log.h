/* Keeps a node's vows on its disk (wire/locks.proto), and syncs them off the loop. */
#pragma once

#include "node/node.h"

/* Gives the core those that are there. The file is made with the first vow. */
struct notary *notary_open(struct node *node, const char *path, struct error *error);
/* The vows of one step are committed together. A failed commit is tried again. */
void notary_record(struct notary *notary, const Wire__Vow *vow);
/* Both take NULL. The second comes after the loop's end. */
void notary_stop(struct notary *notary);
void notary_free(struct notary *notary);
