#include "input/sources/label.h"

#include <ctype.h>
#include <string.h>

static const char no_break_space[] = "\xc2\xa0";

const char *label_trim(const char *label, size_t *size)
{
    while (isspace((unsigned char)*label) || strncmp(label, no_break_space, 2) == 0)
        label += *label == no_break_space[0] ? 2 : 1;
    for (*size = strlen(label); *size > 0;) {
        if (isspace((unsigned char)label[*size - 1]))
            *size -= 1;
        else if (*size >= 2 && memcmp(label + *size - 2, no_break_space, 2) == 0)
            *size -= 2;
        else
            break;
    }
    return label;
}

static int fold(char byte)
{
    return byte == ' ' || byte == '-' ? '_' : tolower((unsigned char)byte);
}

bool label_matches(const char *label, const char *name, size_t size)
{
    size_t label_size = 0;
    label = label_trim(label, &label_size);
    size_t same = 0;
    while (same < size && same < label_size && fold(label[same]) == fold(name[same]))
        same++;
    return same == size && same == label_size;
}
