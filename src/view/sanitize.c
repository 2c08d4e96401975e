#include "view/sanitize.h"

#include "base/alloc.h"
#include "base/text.h"
#include "wire/args.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/param.h>

/* The length of the character, or 0 if the bytes begin none. */
static size_t decode(const unsigned char *bytes, size_t size, uint32_t *code)
{
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    const unsigned char lead = bytes[0];
    *code = lead;
    if (lead < 0x80)
        return 1;
    const size_t length = lead >= 0xf0 ? 4 : lead >= 0xe0 ? 3 : 2;
    if (lead < 0xc2 || lead > 0xf4 || length > size)
        return 0;
    *code &= 0x7fU >> length;
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        *code = *code << 6 | (bytes[i] & 0x3f);
    }
    const bool surrogate = *code >= 0xd800 && *code <= 0xdfff;
    return *code < least[length] || *code > 0x10ffff || surrogate ? 0 : length;
}

void sanitize_add(struct buffer *text, const void *bytes, size_t size, bool lines)
{
    const unsigned char *all = bytes;
    for (size_t at = 0; at < size;) {
        uint32_t code;
        const size_t length = decode(all + at, size - at, &code);
        if (length && (!text_is_control(code) || (lines && (code == '\n' || code == '\t'))))
            buffer_add(text, all + at, length);
        else if (length > 1)
            buffer_format(text, "\\u%04" PRIx32, code);
        else if (all[at] == '\n')
            buffer_add_text(text, "\\n");
        else
            buffer_format(text, "\\x%02x", all[at]);
        at += MAX(length, 1);
    }
}

json_t *sanitize_json(const char *text)
{
    struct buffer shown = {0};
    sanitize_add(&shown, text, strlen(text), false);
    json_t *value = json_string(buffer_text(&shown));
    buffer_free(&shown);
    return value;
}

json_t *sanitize_json_list(char *const *texts, size_t count)
{
    json_t *list = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(list, sanitize_json(texts[i]));
    return list;
}

json_t *sanitize_json_args(ProtobufCBinaryData args)
{
    /* They may have been cut short, and a last value counts only with its NUL. */
    struct buffer whole = {0}, joined = {0};
    buffer_add(&whole, args.data, args.len);
    if (args.len && args.data[args.len - 1])
        buffer_add(&whole, "...", sizeof "...");
    args_join(args_of(&whole), &joined);
    json_t *value = sanitize_json(buffer_text(&joined));
    buffer_free(&whole);
    buffer_free(&joined);
    return value;
}

/* Of a line that a progress bar has redrawn with carriage returns, only the last version stays. */
static void add_lines(struct buffer *text, const uint8_t *at, const uint8_t *end)
{
    while (at < end) {
        const uint8_t *newline = memchr(at, '\n', (size_t)(end - at));
        const uint8_t *stop = newline ? newline : end;
        while (stop > at && stop[-1] == '\r')
            stop--;
        const uint8_t *start = stop;
        while (start > at && start[-1] != '\r')
            start--;
        sanitize_add(text, start, (size_t)(stop - start), true);
        buffer_add_text(text, newline ? "\n" : "");
        at = newline ? newline + 1 : end;
    }
}

json_t *sanitize_json_output(ProtobufCBinaryData end, uint64_t size)
{
    struct buffer text = {0};
    size_t skipped = 0;
    if (size > end.len) {
        const uint8_t *newline = end.len ? memchr(end.data, '\n', end.len - 1) : NULL;
        skipped = newline ? (size_t)(newline - end.data) + 1 : 0;
        buffer_format(&text, "[%s bytes left out]\n",
                      sanitize_count(size - end.len + skipped).text);
    }
    if (end.len)
        add_lines(&text, end.data + skipped, end.data + end.len);
    json_t *value = json_string(buffer_text(&text));
    buffer_free(&text);
    return value;
}

char *sanitize_shorten(const char *name, size_t max_bytes)
{
    const size_t size = strlen(name);
    if (size <= max_bytes)
        return alloc_string(name);
    size_t head = max_bytes / 4, tail = size - (max_bytes - head - strlen(".."));
    while (head && (name[head] & 0xc0) == 0x80)
        head--;
    while ((name[tail] & 0xc0) == 0x80)
        tail++;
    return alloc_format("%.*s..%s", (int)head, name, name + tail);
}

struct figure sanitize_count(uint64_t count)
{
    char digits[24];
    const int length = snprintf(digits, sizeof digits, "%" PRIu64, count);
    struct figure figure = {{0}};
    for (int from = 0, to = 0; from < length; from++) {
        if (from && (length - from) % 3 == 0)
            figure.text[to++] = ',';
        figure.text[to++] = digits[from];
    }
    return figure;
}

struct figure sanitize_time(double seconds)
{
    struct figure figure;
    struct buffer text = {0};
    if (seconds <= 0)
        buffer_add_text(&text, "0 s");
    else if (seconds < 999.5e-6)
        buffer_format(&text, "%.3g us", seconds * 1e6);
    else if (seconds < 0.9995)
        buffer_format(&text, "%.3g ms", seconds * 1e3);
    else if (seconds < 60)
        buffer_format(&text, "%.3g s", seconds);
    else
        text_add_duration(&text, (uint64_t)MIN(seconds, 1e15));
    snprintf(figure.text, sizeof figure.text, "%s", buffer_text(&text));
    buffer_free(&text);
    return figure;
}

const char *sanitize_text_at(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

uint64_t sanitize_count_at(const json_t *object, const char *key)
{
    return (uint64_t)json_integer_value(json_object_get(object, key));
}
