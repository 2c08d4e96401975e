#include "client/input/host_groups.h"

#include "input/template/computed.h"
#include "wire/amount.h"
#include "wire/validate.h"

#include <stdlib.h>
#include <string.h>

static const char spelling[] = "{agrp}";

static bool has_host(const struct host_groups *groups, const char *wanted)
{
    char *copy = alloc_string(wanted), *rest = copy;
    bool found = false;
    while (rest && !found)
        found = words_contain(&groups->names, strsep(&rest, "+"));
    free(copy);
    return found;
}

bool host_groups_take(struct host_groups *groups, struct buffer *args, struct error *error)
{
    struct buffer *bare = &groups->scratch;
    const char *label = NULL;
    buffer_clear(bare);
    for (struct args rest = args_of(args), record; args_next_record(&rest, &record);) {
        bool starts_record = true;
        for (const char *value; (value = args_next_value(&record)); starts_record = false) {
            const char *at = strchr(value, AMOUNT_LABEL_MARK);
            at = at && at[1] ? at : NULL;
            label = bare->size ? label : at;
            args_add(bare, value, at ? (size_t)(at - value) : strlen(value), starts_record);
        }
    }
    if (label && strlen(label) > VALIDATE_MAX_NAME_BYTES)
        return fail(error, "--hostgroups: an item's groups are longer than %d bytes",
                    VALIDATE_MAX_NAME_BYTES);
    if (label && !has_host(groups, label + 1))
        return fail(error,
                    "--hostgroups: no host is in a group of the item '%.300s'; add one with "
                    "-S HOST or -S @GROUP/HOST",
                    args->data + 1);
    if (label) {
        computed_add_heading(bare, spelling, 1, 0);
        computed_add_result(bare, label, strlen(label), false);
    }
    const struct buffer typed = *args;
    *args = *bare;
    *bare = typed;
    return true;
}

Wire__TaskSpec *host_groups_spec(struct host_groups *groups, struct args args)
{
    struct computed computed = computed_index(args);
    bool unquoted;
    const char *label = computed_find(&computed, spelling, strlen(spelling), 0, 0, &unquoted);
    computed_free(&computed);
    if (!label)
        return NULL;
    buffer_clear(&groups->scratch);
    buffer_add_text(&groups->scratch, label);
    wire__amount__init(&groups->need);
    groups->need.name = groups->scratch.data;
    groups->need.amount = 1;
    groups->needs = &groups->need;
    wire__task_spec__init(&groups->spec);
    groups->spec.needs = &groups->needs;
    groups->spec.n_needs = 1;
    return &groups->spec;
}

void host_groups_free(struct host_groups *groups)
{
    words_free(&groups->names);
    buffer_free(&groups->scratch);
}
