/* A growing list of strings, such as a command's arguments or an environment. The list owns its
 * strings. A zeroed list is empty and ready. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct words {
    char **items; /* once there is an item, a NULL follows the last, as in argv */
    size_t count;
    size_t capacity;
};

void words_add(struct words *words, const char *text);
/* Takes ownership of text, which came from malloc. */
void words_adopt(struct words *words, char *text);
bool words_contain(const struct words *words, const char *text);
void words_free(struct words *words);
