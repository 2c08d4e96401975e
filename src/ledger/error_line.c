#include "ledger/error_line.h"

#include <ctype.h>
#include <string.h>
#include <sys/param.h>

enum {
    BELL = 7,
    ESCAPE = 0x1b,
    DELETE = 0x7f,
    MAX_EXTENSION_BYTES = 5,
    MIN_HEX_BYTES = 7,
    MAX_MASKED_VALUES = 16
};

/* The index of the last byte of the escape sequence that begins there. None outlasts its line. */
static size_t find_sequence_end(ProtobufCBinaryData output, size_t start)
{
    const uint8_t kind = start + 1 < output.len ? output.data[start + 1] : 0;
    size_t end = start + (kind == '[' || kind == ']');
    while (end + 1 < output.len && output.data[end + 1] != '\n' && output.data[end + 1] != '\r') {
        const uint8_t byte = output.data[++end];
        const bool ends_text = byte == BELL || (byte == '\\' && output.data[end - 1] == ESCAPE);
        if (kind == ']' ? ends_text : byte >= (kind == '[' ? '@' : '0'))
            break;
    }
    return end;
}

/* It drops no part of a character. */
static void trim(struct buffer *line)
{
    size_t size = MIN(line->size, ERROR_LINE_MAX_BYTES);
    while (size && size < line->size && ((unsigned char)line->data[size] & 0xc0) == 0x80)
        size--;
    while (size && isspace((unsigned char)line->data[size - 1]))
        size--;
    line->size = size;
}

void error_line_find(ProtobufCBinaryData output, struct buffer *line)
{
    struct buffer present = {0}, last = {0};
    bool has_returned =
        false; /* so that whatever comes next replaces the line, as a progress bar does */
    for (size_t i = 0; i <= output.len; i++) {
        const uint8_t byte = i < output.len ? output.data[i] : '\n';
        if (byte == ESCAPE) {
            i = find_sequence_end(output, i);
            if (output.data[i] == 'K' && (has_returned || output.data[i - 1] == '2'))
                buffer_clear(&present);
        } else if (byte == '\r') {
            has_returned = true;
        } else if (byte == '\n' && present.size) {
            buffer_free(&last);
            last = present;
            present = (struct buffer){0};
        } else if ((byte >= ' ' && byte != DELETE) || byte == '\t') {
            if (has_returned)
                buffer_clear(&present);
            has_returned = false;
            if (present.size || !isspace(byte))
                buffer_add_byte(&present, (char)byte);
        }
    }
    trim(&last);
    buffer_add(line, last.data, last.size);
    buffer_free(&last);
    buffer_free(&present);
}

static bool is_letter(char byte)
{
    return isalnum((unsigned char)byte) || byte == '_' || (unsigned char)byte >= 0x80;
}

/* Each of these returns the size of such a thing at the start of the text, or 0. */

static size_t measure_quoted(const char *text)
{
    const char *end = *text == '\'' || *text == '"' ? strchr(text + 1, *text) : NULL;
    return end && !is_letter(end[1]) ? (size_t)(end + 1 - text) : 0;
}

static size_t measure_value(const char *text, struct args args)
{
    const char *value;
    for (size_t i = 0; i < MAX_MASKED_VALUES && (value = args_next_value(&args)); i++) {
        const size_t size = strlen(value);
        if (size && strncmp(text, value, size) == 0 && !is_letter(text[size]))
            return size;
    }
    return 0;
}

static size_t measure_path(const char *text)
{
    size_t size = 0;
    while (is_letter(text[size]) || (text[size] && strchr("/.-+~@%", text[size])))
        size++;
    while (size && text[size - 1] == '.')
        size--;
    const char *dot = memrchr(text, '.', size);
    const size_t extension = dot ? (size_t)(text + size - dot - 1) : 0;
    return memchr(text, '/', size) ||
                   (extension && extension <= MAX_EXTENSION_BYTES && isalpha((unsigned char)dot[1]))
               ? size
               : 0;
}

static size_t measure_number(const char *text)
{
    const size_t prefix = text[0] == '0' && text[1] == 'x' ? 2 : 0;
    const size_t hex = prefix + strspn(text + prefix, "0123456789abcdefABCDEF-");
    if ((prefix || (hex >= MIN_HEX_BYTES && strcspn(text, "0123456789") < hex)) &&
        !is_letter(text[hex]))
        return hex;
    size_t size = 0;
    while (isdigit((unsigned char)text[size]) ||
           (size && text[size] == '.' && isdigit((unsigned char)text[size + 1])))
        size++;
    return size;
}

void error_line_mask(const char *line, struct args args, struct buffer *masked)
{
    for (const char *text = line; *text;) {
        const bool begins = text == line || !is_letter(text[-1]);
        size_t size = begins ? measure_quoted(text) : 0;
        size = size || !begins ? size : measure_path(text);
        /* A value that is a number counts as one, or task 2 would differ in "line 2". */
        const size_t digits =
            size || !(begins || isdigit((unsigned char)*text)) ? 0 : measure_number(text);
        size = size || !begins ? size : measure_value(text, args);
        if (digits && digits >= size) {
            buffer_add_byte(masked, 'N');
            text += digits;
        } else if (size) {
            buffer_add_byte(masked, '*');
            text += size;
        } else {
            buffer_add_byte(masked, *text++);
        }
    }
}
