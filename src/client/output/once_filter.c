#include "client/output/once_filter.h"

#include "base/alloc.h"

#include <stdlib.h>
#include <sys/param.h>
#define XXH_STATIC_LINKING_ONLY /* for the size of a state */
#include <xxhash.h>

struct once_filter {
    bool has_begun;
    XXH64_state_t attempt_hash;
    uint64_t attempt_bytes;
    uint64_t printed_hash;
    uint64_t printed_bytes;
};

struct once_filter *once_filter_new(void)
{
    return alloc_zeroed(1, sizeof(struct once_filter));
}

bool once_filter_begin(struct once_filter *filter)
{
    const bool again = filter->has_begun;
    filter->has_begun = true;
    filter->attempt_bytes = 0;
    XXH64_reset(&filter->attempt_hash, 0);
    return again;
}

static bool refuse(struct error *error)
{
    return fail(error, "the task's new output differs from what has been printed, so that is "
                       "incomplete; with --retries 2, output comes only when the task has ended");
}

bool once_filter_take(struct once_filter *filter, const char *bytes, size_t size,
                      size_t *repeated_bytes, struct error *error)
{
    const size_t repeated = *repeated_bytes =
        MIN(size, filter->printed_bytes - filter->attempt_bytes);
    XXH64_update(&filter->attempt_hash, bytes, repeated);
    filter->attempt_bytes += size;
    if (filter->attempt_bytes < filter->printed_bytes)
        return true;
    if (repeated && XXH64_digest(&filter->attempt_hash) != filter->printed_hash)
        return refuse(error);
    XXH64_update(&filter->attempt_hash, bytes + repeated, size - repeated);
    filter->printed_hash = XXH64_digest(&filter->attempt_hash);
    filter->printed_bytes = filter->attempt_bytes;
    return true;
}

bool once_filter_end(const struct once_filter *filter, struct error *error)
{
    return filter->attempt_bytes == filter->printed_bytes || refuse(error);
}

void once_filter_free(struct once_filter *filter)
{
    free(filter);
}
