/* What --json needs beyond Jansson. */
#pragma once

#include "base/buffer.h"

#include <jansson.h>

/* JSON holds only Unicode, so in text that is not UTF-8 each high byte becomes '?'. */
json_t *json_of_bytes(const char *text);
/* The same, and so does each NUL, which many readers refuse. */
json_t *json_of_data(const void *bytes, size_t size);
json_t *json_of_list(char *const *texts, size_t count);
/* Appends the value and a newline, and releases the value. */
void json_add_line(json_t *value, struct buffer *text);
