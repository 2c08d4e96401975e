#include "input/template/computed.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

void computed_add_heading(struct buffer *args, const char *spelling, size_t count, uint32_t slots)
{
    buffer_format(args, "d%zu %" PRIu32 "%s", count, slots, spelling);
    buffer_add_byte(args, '\0');
}

void computed_add_result(struct buffer *args, const char *text, size_t size, bool unquoted)
{
    buffer_add_text(args, unquoted ? "du" : "dq");
    buffer_add(args, text, size);
    buffer_add_byte(args, '\0');
}

struct args computed_strip(struct args args)
{
    struct args rest = args;
    while (args_next_value(&rest)) {
    }
    return (struct args){args.data, args.size - rest.size};
}

struct computed computed_index(struct args args)
{
    size_t count = 0;
    for (struct args rest = args; args_next_data(&rest);)
        count++;
    const struct computed computed = {alloc_zeroed(count + 1, sizeof(char *)), count};
    for (size_t i = 0; i < count; i++)
        computed.items[i] = args_next_data(&args);
    return computed;
}

/* The data may come from a peer, so no number in it is trusted. */
const char *computed_find(const struct computed *computed, const char *spelling, size_t size,
                          size_t index, uint32_t slot, bool *unquoted)
{
    for (size_t at = 0; at < computed->count;) {
        char *rest;
        const size_t count = strtoul(computed->items[at++], &rest, 10);
        const size_t slots = strtoul(rest, &rest, 10), rows = slots ? slots : 1;
        if (count > (computed->count - at) / rows)
            return NULL;
        if (strncmp(rest, spelling, size) == 0 && !rest[size]) {
            const size_t row = slots && slot ? slot - 1 : 0;
            const char *result =
                row < rows && index < count ? computed->items[at + row * count + index] : "";
            *unquoted = result[0] == 'u';
            return result[0] ? result + 1 : NULL;
        }
        at += rows * count;
    }
    return NULL;
}

void computed_free(struct computed *computed)
{
    free(computed->items);
}
