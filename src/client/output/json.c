#include "client/output/json.h"

#include "base/json_text.h"

#include <string.h>

enum { INDENT_COLUMNS = 2, ONE_LINE = -1 };

json_t *json_of_data(const void *bytes, size_t size)
{
    return json_stringn_nocheck(size ? bytes : "", size);
}

json_t *json_of_bytes(const char *text)
{
    return json_string_nocheck(text);
}

json_t *json_of_list(char *const *texts, size_t count)
{
    json_t *list = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(list, json_of_bytes(texts[i]));
    return list;
}

static int append(const char *bytes, size_t size, void *text)
{
    buffer_add(text, bytes, size);
    return 0;
}

static void start_line(int depth, struct buffer *text)
{
    if (depth != ONE_LINE)
        buffer_format(text, "\n%*s", depth * INDENT_COLUMNS, "");
}

/* NOLINTNEXTLINE(misc-no-recursion): only Muster makes these values, a few levels deep. */
static void add_value(json_t *value, int depth, struct buffer *text)
{
    const bool keyed = json_is_object(value);
    const size_t count = keyed ? json_object_size(value) : json_array_size(value);
    if (json_is_string(value)) {
        json_text_quote(json_string_value(value), json_string_length(value), text);
        return;
    }
    if (!count) {
        json_dump_callback(value, append, text, JSON_ENCODE_ANY | JSON_REAL_PRECISION(15));
        return;
    }
    const int inner = depth == ONE_LINE ? depth : depth + 1;
    void *member = json_object_iter(value);
    buffer_add_byte(text, keyed ? '{' : '[');
    for (size_t i = 0; i < count; i++, member = json_object_iter_next(value, member)) {
        buffer_add_text(text, !i ? "" : depth == ONE_LINE ? ", " : ",");
        start_line(inner, text);
        if (keyed) {
            const char *key = json_object_iter_key(member);
            json_text_quote(key, strlen(key), text);
            buffer_add_text(text, ": ");
        }
        add_value(keyed ? json_object_iter_value(member) : json_array_get(value, i), inner, text);
    }
    start_line(depth, text);
    buffer_add_byte(text, keyed ? '}' : ']');
}

void json_add_compact(json_t *value, struct buffer *text)
{
    add_value(value, ONE_LINE, text);
    json_decref(value);
}

void json_add_line(json_t *value, struct buffer *text)
{
    add_value(value, 0, text);
    buffer_add_byte(text, '\n');
    json_decref(value);
}
