/* Small helpers for text that people type or read: escapes, durations and plurals. None does
 * I/O. */
#pragma once

#include "base/buffer.h"

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

/* Appends text with its control characters spelled out, so that none can steer a terminal.
 * Past max_bytes it is cut, and ends in "...". */
void text_add_printable(struct buffer *buffer, const char *text, size_t max_bytes);
/* Appends text with \t, \n, \r and octal escapes resolved. Other backslashes stay, since the text
 * may hold a regular expression. */
void text_add_unescaped(struct buffer *buffer, const char *text);
/* As 45s, 3m20s, 1h05m or 2d03h. */
void text_add_duration(struct buffer *buffer, uint64_t seconds);

/* Whether a Unicode character could steer a terminal, or reverse the direction of text. */
static inline bool text_is_control(uint32_t code)
{
    return code < 0x20 || (code >= 0x7f && code < 0xa0) || (code >= 0x2028 && code <= 0x202e) ||
           (code >= 0x2066 && code <= 0x2069);
}

static inline const char *text_plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}

/* The whole number behind the first such label, as in the files of /proc; 0 if there is none, or
 * if text is NULL. */
static inline uint64_t text_number_after(const char *text, const char *label)
{
    const char *found = text ? strstr(text, label) : NULL;
    return found ? strtoull(found + strlen(label), NULL, 10) : 0;
}

static inline bool text_begins(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}
