#include "cli/json.h"

#include <stdlib.h>
#include <string.h>

json_t *json_of_data(const void *bytes, size_t size)
{
    char *text = alloc_bytes(size ? bytes : "", size);
    for (size_t i = 0; i < size; i++)
        if (!text[i])
            text[i] = '?';
    json_t *value = json_string(text);
    if (!value) {
        for (size_t i = 0; i < size; i++)
            if (text[i] & 0x80)
                text[i] = '?';
        value = json_string(text);
    }
    free(text);
    return value;
}

json_t *json_of_bytes(const char *text)
{
    json_t *value = json_string(text);
    return value ? value : json_of_data(text, strlen(text));
}

json_t *json_of_list(char *const *texts, size_t count)
{
    json_t *list = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(list, json_of_bytes(texts[i]));
    return list;
}

void json_add_line(json_t *value, struct buffer *text)
{
    char *dumped = json_dumps(value, JSON_INDENT(2));
    buffer_format(text, "%s\n", dumped);
    free(dumped);
    json_decref(value);
}
