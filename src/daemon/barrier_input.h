/* The output of the stages before a barrier, cut into the tasks of the stage behind it. The same
 * results always give the same tasks, so a restart goes on from the last. It may block. */
#pragma once

#include "client/pool/offer_reader.h"

#include <stdatomic.h>

struct gathering {
    uint64_t job;
    Wire__Job *spec; /* its own */
    const char *ledger_path;
    struct store *store;
    atomic_bool stopped; /* cuts the copying short */

    char *path; /* of the joined output */
    struct words argv;
    struct options *options;
    struct recipe recipe;
    struct source source;
    struct packer packer;
};

/* As portion_read(). */
Wire__Offer *gathering_read(struct gathering *gathering, uint64_t skip, struct error *error);
void gathering_free(struct gathering *gathering);
