/* Reads a search's options, from the program's arguments or from muster_search_set(). */
#include "api/search/search.h"
#include "base/units.h"

#include <stdlib.h>
#include <string.h>

enum option {
    BALANCE,
    SLOTS,
    POOL,
    CHECKPOINT,
    CHECKPOINT_EVERY,
    CHECKPOINT_TRUST,
    CHECKPOINT_VERSION,
    TIME_LIMIT,
    OPTIONS
};

static const char *const names[] = {"balance",
                                    "slots",
                                    "pool",
                                    "checkpoint",
                                    "checkpoint-every",
                                    "checkpoint-trust",
                                    "checkpoint-version",
                                    "time-limit"};

const char *muster_search_usage(void)
{
    return "  --balance POLICY      whom an idle thread asks: " VICTIM_NAMES "\n"
           "  --slots N             threads (default: one for each core, or for each rank of "
           "MPI);\n"
           "                        with --pool, the most slots to take (default: all)\n"
           "  --pool                run on this home's pool\n"
           "  --checkpoint FILE     save the search there, and resume it from there\n"
           "  --checkpoint-every T  how often to save it (default: 60s)\n"
           "  --checkpoint-trust    resume it though the program's build or arguments differ\n"
           "  --checkpoint-version TEXT\n"
           "                        builds that give the same text resume each other's\n"
           "  --time-limit T        suspend the search after this long\n";
}

static enum option find(const char *name, size_t size)
{
    enum option option = 0;
    while (option < OPTIONS &&
           (strlen(names[option]) != size || memcmp(names[option], name, size) != 0))
        option++;
    return option;
}

static bool is_switch(enum option option)
{
    return option == POOL || option == CHECKPOINT_TRUST;
}

static bool take_duration(const char *value, uint64_t *duration_ms, struct error *error)
{
    return units_duration_ms(value, duration_ms, error) &&
           (*duration_ms || fail(error, "it must be more than 0"));
}

static bool take_value(struct search_options *options, enum option option, const char *value,
                       struct error *error)
{
    uint64_t slots;
    switch (option) {
    case BALANCE:
        return victim_parse(value, &options->policy, error);
    case SLOTS:
        if (!units_count(value, SEARCH_MAX_SLOTS, &slots, error) || !slots)
            return fail(error, "it takes a number from 1 to %d", SEARCH_MAX_SLOTS);
        options->slots = (uint32_t)slots;
        return true;
    case CHECKPOINT:
    case CHECKPOINT_VERSION: {
        char **text = option == CHECKPOINT ? &options->checkpoint : &options->checkpoint_version;
        free(*text);
        *text = alloc_string(value);
        return true;
    }
    default:
        return take_duration(
            value, option == TIME_LIMIT ? &options->limit_ms : &options->checkpoint_ms, error);
    }
}

bool search_set_option(struct search_options *options, const char *name, const char *value,
                       struct error *error)
{
    const enum option option = find(name, strlen(name));
    if (option == OPTIONS)
        return fail(error, "a search has no option --%s", name);
    if (is_switch(option)) {
        *(option == POOL ? &options->pool : &options->checkpoint_trust) = true;
        return !value || fail(error, "--%s takes no value", name);
    }
    if (!value || !*value)
        return fail(error, "--%s needs a value", name);
    struct error why;
    return take_value(options, option, value, &why) || fail(error, "--%s: %s", name, why.text);
}

bool search_take_options(struct search_options *options, int *argc, char **argv,
                         struct error *error)
{
    int kept = *argc > 0;
    bool ended = false;
    for (int i = kept; i < *argc; i++) {
        ended |= strcmp(argv[i], "--") == 0;
        const char *name = !ended && strncmp(argv[i], "--", 2) == 0 ? argv[i] + 2 : "";
        const size_t size = strcspn(name, "=");
        const enum option option = find(name, size);
        if (option == OPTIONS) {
            argv[kept++] = argv[i];
            continue;
        }
        const char *value = name[size] ? name + size + 1 : NULL;
        if (!value && !is_switch(option) && i + 1 < *argc)
            value = argv[++i];
        if (!search_set_option(options, names[option], value, error))
            return false;
    }
    if (kept < *argc)
        argv[kept] = NULL;
    *argc = kept;
    return true;
}
