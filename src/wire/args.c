#include "wire/args.h"

#include <string.h>

void args_add(struct buffer *args, const char *value, size_t size, bool starts_record)
{
    buffer_add_byte(args, starts_record ? 'r' : 'c');
    buffer_add(args, value, size);
    buffer_add_byte(args, '\0');
}

static const char *take(struct args *rest)
{
    if (rest->size < 2)
        return NULL;
    const char *value = rest->data + 1;
    const char *end = memchr(value, '\0', rest->size - 1);
    if (!end)
        return NULL;
    rest->size -= (size_t)(end + 1 - rest->data);
    rest->data = end + 1;
    return value;
}

const char *args_next_value(struct args *rest)
{
    return rest->size && rest->data[0] != 'd' ? take(rest) : NULL;
}

const char *args_next_data(struct args *rest)
{
    while (args_next_value(rest)) {
    }
    return take(rest);
}

bool args_next_record(struct args *rest, struct args *record)
{
    const struct args before = *rest;
    if (!args_next_value(rest))
        return false;
    while (rest->size > 0 && rest->data[0] == 'c' && args_next_value(rest)) {
    }
    *record = (struct args){before.data, before.size - rest->size};
    return true;
}

size_t args_count_values(struct args args)
{
    size_t count = 0;
    while (args_next_value(&args))
        count++;
    return count;
}

void args_join(struct args args, struct buffer *text)
{
    const char *separator = "";
    for (const char *value; (value = args_next_value(&args)); separator = " ") {
        buffer_add_text(text, separator);
        buffer_add_text(text, value);
    }
}
