/* The set of stored files that a ledger names, as a bitmap of bounded size. It holds all of them,
 * and by chance a few others. A standby that is too full to follow the log sweeps its store by the
 * leader's set, since it would never come to the commit that removes a job. */
#pragma once

#include "base/buffer.h"
#include "store/store.h"

struct named_files {
    uint64_t index;     /* of the ledger's last commit, or 0 if it could not be read */
    struct buffer bits; /* the owner frees it */
};

/* It blocks. */
void named_files_read(struct named_files *named, const char *ledger_path);
bool named_files_has(const struct named_files *named, const uint8_t hash[STORE_HASH_BYTES]);
