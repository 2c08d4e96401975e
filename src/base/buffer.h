/* A growing array of bytes, which every layer uses to build texts and messages. A zeroed buffer
 * is empty and ready. Growing it may move its data. */
#pragma once

#include "base/alloc.h"

struct buffer {
    char *data; /* NULL until first used; from then on a NUL follows the last byte */
    size_t size;
    size_t capacity;
};

/* Returns room for extra bytes at the end; buffer_resize() then takes what was written. */
NEVER_NULL char *buffer_reserve(struct buffer *buffer, size_t extra);
void buffer_resize(struct buffer *buffer, size_t size);
void buffer_add(struct buffer *buffer, const void *bytes, size_t size);
void buffer_add_byte(struct buffer *buffer, char byte);
void buffer_add_text(struct buffer *buffer, const char *text);
void buffer_format(struct buffer *buffer, const char *format, ...) PRINTF_LIKE(2);
void buffer_drop_front(struct buffer *buffer, size_t size);
void buffer_clear(struct buffer *buffer);
NEVER_NULL char *buffer_text(struct buffer *buffer);
/* Hands the bytes to the caller and leaves the buffer empty. */
NEVER_NULL char *buffer_take(struct buffer *buffer);
void buffer_free(struct buffer *buffer);
