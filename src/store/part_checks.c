#include "store/part_checks.h"

#include <string.h>

/* Fewer than a helper may be silent for, since that helper may be waiting for its checks too. */
enum { PATIENCE_TICKS = 10 };

static uint64_t end_of(const struct part_checks *checks)
{
    return checks->first + checks->list.size / sizeof(struct part_check);
}

void part_checks_advance(struct part_checks *checks, struct blob_transfer *blob_transfer,
                         const struct blob *blob, uint64_t next)
{
    if (next < checks->first || next > end_of(checks)) {
        buffer_clear(&checks->list);
        checks->asked = NULL;
        checks->first = next;
    }
    const struct blob_transfer_options *options = &blob_transfer->options;
    const struct transfer_peer *source = map_get(&blob_transfer->peers, options->source);
    const uint64_t offset = end_of(checks) * BLOB_TRANSFER_PART_BYTES;
    const bool needs_page = !checks->given_up && offset < blob->size;
    if (needs_page && source && source != checks->asked) {
        const Wire__Transfer want =
            blob_transfer_message(WIRE__TRANSFER__KIND__WANT_CHECKS, blob, offset);
        options->send(options->context, source->id, &want, false);
        checks->ticks = 0;
    }
    checks->asked = needs_page ? source : NULL;
}

void part_checks_receive(struct part_checks *checks, const struct transfer_peer *peer,
                         const Wire__Transfer *transfer)
{
    if (peer != checks->asked || transfer->offset != end_of(checks) * BLOB_TRANSFER_PART_BYTES)
        return;
    checks->asked = NULL;
    checks->given_up = !transfer->data.len || transfer->data.len % sizeof(struct part_check);
    if (!checks->given_up)
        buffer_add(&checks->list, transfer->data.data, transfer->data.len);
}

bool part_checks_apply(const struct part_checks *checks, uint64_t index, struct blob_part *part)
{
    part->has_check = index >= checks->first && index < end_of(checks);
    if (part->has_check)
        memcpy(&part->check, checks->list.data + (index - checks->first) * sizeof part->check,
               sizeof part->check);
    return part->has_check || !checks->asked;
}

void part_checks_tick(struct part_checks *checks)
{
    checks->given_up = checks->given_up || (checks->asked && ++checks->ticks > PATIENCE_TICKS);
}

void part_checks_free(struct part_checks *checks)
{
    buffer_free(&checks->list);
}
