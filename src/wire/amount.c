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
