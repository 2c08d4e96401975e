/* Writes any bytes as the contents of a JSON string, in valid UTF-8 and without loss, for the
 * writers of results. A byte 0xNN that is no part of a UTF-8 character becomes \udcNN. No
 * character has that code, so a reader can tell the two apart; Python calls the convention
 * "surrogateescape". Characters that could steer a terminal are escaped too. */
#pragma once

#include "base/buffer.h"

#include <stdbool.h>

enum { JSON_TEXT_MAX_CHARACTER_BYTES = 4 };

/* Holds a character that is split between two pieces of one string. A zeroed one is ready. */
struct json_text {
    unsigned char held[JSON_TEXT_MAX_CHARACTER_BYTES];
    size_t count;
};

/* Appends a piece of the string to json, without quotes. */
void json_text_add(struct json_text *text, const char *bytes, size_t size, struct buffer *json);
/* Follows the last piece. The state is then ready for another string. */
void json_text_end(struct json_text *text, struct buffer *json);
/* Appends a whole string, with its quotes. */
void json_text_quote(const char *bytes, size_t size, struct buffer *json);
