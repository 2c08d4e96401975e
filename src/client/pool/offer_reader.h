/* Reads the tasks of one stage of a job, an offer at a time, for a submitter that waits for each
 * offer to be stored. A task's id is its number. Reading may block. */
#pragma once

#include "client/input/packer.h"
#include "client/input/source.h"
#include "wire/message.h"

/* The next tasks, less those up to skip. The last offer has the seal. NULL after a failure. */
Wire__Offer *offer_reader_read(struct source *source, struct packer *packer, uint64_t job,
                               uint64_t skip, struct error *error);
/* Unpins its blobs too. Takes NULL. */
void offer_reader_free(Wire__Offer *offer, struct store *store);
