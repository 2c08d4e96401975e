/* What --json needs beyond Jansson. The strings made here hold any bytes, which Jansson's own
 * writer refuses, so only the two functions at the end may write a value that has them. */
#pragma once

#include "base/buffer.h"

#include <jansson.h>

json_t *json_of_bytes(const char *text);
json_t *json_of_data(const void *bytes, size_t size);
json_t *json_of_list(char *const *texts, size_t count);
/* Appends the value on one line, and releases it. Strings are as base/json_text.h describes. */
void json_add_compact(json_t *value, struct buffer *text);
/* The same, but indented, and with a newline at the end. */
void json_add_line(json_t *value, struct buffer *text);
