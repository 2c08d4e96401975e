/* Reads the output of the stages before a barrier, and cuts it into the tasks of the stage after
 * it. The barrier feeder calls it on a thread that may block. The same results always give the same
 * tasks, so a restarted coordinator can skip those that it has stored. */
#pragma once

#include "client/pool/offer_reader.h"

#include <stdatomic.h>

struct barrier_input {
    uint64_t job;
    Wire__Job *spec; /* owned */
    const char *ledger_path;
    struct store *store;
    atomic_bool stopped; /* cuts the copying short */

    char *path; /* of the joined output */
    struct feed_source file;
    struct feed_options feed;
    struct blocks_options blocks;
    struct job_templates job_templates;
    struct source source;
    struct packer packer;
};

/* As offer_reader_read(). */
Wire__Offer *barrier_input_read(struct barrier_input *barrier_input, uint64_t skip,
                                struct error *error);
void barrier_input_free(struct barrier_input *barrier_input);
