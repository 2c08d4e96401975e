/* Turns a user's bytes into text that is safe to show on a terminal or in a page, and formats
 * counts and times. Every string in a view passes through here. */
#pragma once

#include "base/buffer.h"
#include "wire/message.h"

#include <jansson.h>
#include <stdbool.h>

/* Appends valid UTF-8. Stray bytes, controls and marks that turn text around are spelled out;
 * with lines, newlines and tabs stay. */
void sanitize_add(struct buffer *text, const void *bytes, size_t size, bool lines);
json_t *sanitize_json(const char *text);
json_t *sanitize_json_list(char *const *texts, size_t count);
/* The values of a task, with spaces between. */
json_t *sanitize_json_args(ProtobufCBinaryData args);

/* The end of an output that has size bytes in all. One that lacks its beginning says so, and starts
 * at a whole line if it has one. */
json_t *sanitize_json_output(ProtobufCBinaryData end, uint64_t size);
/* A name of at most max_bytes, which keeps its beginning and more of its end. The caller frees it.
 */
char *sanitize_shorten(const char *name, size_t max_bytes);

/* Each holds until the end of the statement that made it. */
struct figure {
    char text[40];
};
/* As 1,234,567. */
struct figure sanitize_count(uint64_t count);
/* As 850 us, 12.3 ms, 4.56 s or 3m20s. */
struct figure sanitize_time(double seconds);

/* A member of an object, or "" or 0. */
const char *sanitize_text_at(const json_t *object, const char *key);
uint64_t sanitize_count_at(const json_t *object, const char *key);
