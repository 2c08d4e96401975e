#include "cli/json.h"

#include <stdlib.h>

json_t *json_of_bytes(const char *text)
{
    json_t *value = json_string(text);
    if (value)
        return value;
    char *plain = alloc_string(text);
    for (char *byte = plain; *byte; byte++)
        if (*byte & 0x80)
            *byte = '?';
    value = json_string(plain);
    free(plain);
    return value;
}

void json_add_line(json_t *value, struct buffer *text)
{
    char *dumped = json_dumps(value, JSON_INDENT(2));
    buffer_format(text, "%s\n", dumped);
    free(dumped);
    json_decref(value);
}
