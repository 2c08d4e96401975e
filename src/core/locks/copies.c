#include "core/locks/copies.h"

#include "wire/proto.h"

#include <string.h>

enum {
    /* Writes that add to this are refused. All the values of a roster must fit in one message. */
    FULL_BYTES = 1 << 20,
    /* Room for the writes that were under way, and for what other voters took. */
    MAX_BYTES = 12 << 20,
    OVERHEAD_BYTES = 32,
};

static size_t weight_of(const Wire__Value *value)
{
    return value ? strlen(value->name) + value->data.len + OVERHEAD_BYTES : 0;
}

bool copies_are_full(const struct copies *copies)
{
    return copies->bytes >= FULL_BYTES;
}

bool copies_merge(struct copies *copies, const Wire__Value *value)
{
    const Wire__Value *old = names_get(&copies->values, value->name);
    const size_t bytes = copies->bytes - weight_of(old) + weight_of(value);
    if (lock_request_compare_values(value, old) <= 0 || bytes > MAX_BYTES)
        return false;
    proto_free(names_take(&copies->values, value->name));
    Wire__Value *copy = proto_copy(value);
    names_put(&copies->values, copy->name, copy);
    copies->bytes = bytes;
    return true;
}

Wire__Value **copies_list(const struct copies *copies)
{
    Wire__Value **list = alloc_zeroed(copies->values.count, sizeof(Wire__Value *));
    for (size_t i = 0; i < copies->values.count; i++)
        list[i] = copies->values.entries[i].item;
    return list;
}

void copies_free(struct copies *copies)
{
    names_free(&copies->values, proto_free);
}
