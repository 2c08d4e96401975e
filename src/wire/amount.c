#include "wire/amount.h"

#include <string.h>

Wire__Amount *amount_find(Wire__Amount *const *list, size_t count, const char *name)
{
    for (size_t i = 0; i < count; i++)
        if (strcmp(list[i]->name, name) == 0)
            return list[i];
    return NULL;
}

uint64_t amount_of(Wire__Amount *const *list, size_t count, const char *name)
{
    const Wire__Amount *found = amount_find(list, count, name);
    return found ? found->amount : 0;
}

uint64_t amount_supply(Wire__Amount *const *list, size_t count, const char *name)
{
    if (*name != AMOUNT_LABEL_MARK)
        return amount_of(list, count, name);
    for (size_t size; *name++; name += size) {
        size = strcspn(name, "+");
        for (size_t i = 0; i < count; i++) {
            const char *label = list[i]->name;
            if (*label++ == AMOUNT_LABEL_MARK && strncmp(label, name, size) == 0 && !label[size])
                return list[i]->amount;
        }
    }
    return 0;
}

double amount_as_typed(const char *name, uint64_t amount)
{
    if (strcmp(name, AMOUNT_CPUS) == 0)
        return (double)amount / AMOUNT_PER_CPU;
    return strcmp(name, AMOUNT_MEMORY) == 0 ? (double)(amount >> 20) : (double)amount;
}

const char *amount_unit(const char *name)
{
    return strcmp(name, AMOUNT_MEMORY) == 0 ? "M" : "";
}
