/* Whole numbers as text. Muster sends this header along with tile.c. */
#pragma once

#include <errno.h>
#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

static inline bool numbers_parse(const char *word, int64_t *number)
{
    char *end;
    errno = 0;
    *number = strtoll(word, &end, 10);
    return !errno && end != word && !*end;
}

static inline bool numbers_read(FILE *stream, int64_t *numbers, size_t count)
{
    char word[32];
    for (size_t i = 0; i < count; i++)
        if (fscanf(stream, "%31s", word) != 1 || !numbers_parse(word, &numbers[i]))
            return false;
    return true;
}
