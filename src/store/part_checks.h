/* What a pull judges its helpers' parts by. A part's check is the start of the SHA-256 of the blob
 * from its first byte to that part's last. A receiver computes that hash anyway, so checking costs
 * it nothing. The checks come from the source, a page at a time, so no helper vouches for itself.
 *
 * All pages are asked for ahead of their parts, so a source that leaves in mid-transfer is not
 * missed. Parts for which it has given none pass without them while it is away. The hash of the
 * whole is checked in any case. Only the blob transfer's own files call this. */
#pragma once

#include "store/blob_transfer_state.h"
#include "store/partial_blob.h"

enum { PART_CHECKS_PAGE = 256 };

/* A zeroed one has none, and is ready. */
struct part_checks {
    uint64_t first; /* the part that the list begins with */
    struct buffer list;
    const struct transfer_peer *asked; /* the source, while it owes a page */
    uint32_t ticks;                    /* for which it has */
    bool given_up;
};

/* Asks for the next page that it lacks, from the part next on. */
void part_checks_advance(struct part_checks *checks, struct blob_transfer *blob_transfer,
                         const struct blob *blob, uint64_t next);
/* Takes a CHECKS. */
void part_checks_receive(struct part_checks *checks, const struct transfer_peer *peer,
                         const Wire__Transfer *transfer);
/* Gives the part its check, if there is one. False if it should wait for one. */
bool part_checks_apply(const struct part_checks *checks, uint64_t index, struct blob_part *part);
void part_checks_tick(struct part_checks *checks);
void part_checks_free(struct part_checks *checks);
