#include "base/words.h"

#include "base/alloc.h"

#include <stdlib.h>
#include <string.h>

void words_add(struct words *words, const char *text)
{
    words_adopt(words, alloc_string(text));
}

void words_adopt(struct words *words, char *text)
{
    if (words->count + 2 > words->capacity) {
        words->capacity = words->capacity ? words->capacity * 2 : 8;
        words->items = alloc_resize(words->items, words->capacity, sizeof *words->items);
    }
    words->items[words->count++] = text;
    words->items[words->count] = NULL;
}

bool words_contain(const struct words *words, const char *text)
{
    for (size_t i = 0; i < words->count; i++)
        if (strcmp(words->items[i], text) == 0)
            return true;
    return false;
}

void words_free(struct words *words)
{
    for (size_t i = 0; i < words->count; i++)
        free(words->items[i]);
    free(words->items);
    *words = (struct words){0};
}
