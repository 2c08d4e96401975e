#include "base/json_text.h"

#include "base/text.h"

#include <stdint.h>

enum { STRAY_BYTES = 0xdc00 };

static void add_code(struct buffer *json, uint32_t code)
{
    static const char hex[] = "0123456789abcdef";
    const char escape[] = {
        '\\', 'u', hex[code >> 12], hex[code >> 8 & 15], hex[code >> 4 & 15], hex[code & 15]};
    buffer_add(json, escape, sizeof escape);
}

/* Of the character that begins with this byte, or 0 if none does. */
static size_t length_of(unsigned char lead)
{
    return lead < 0xc2 || lead > 0xf4 ? 0 : 2 + (size_t)(lead >= 0xe0) + (size_t)(lead >= 0xf0);
}

/* The second byte rules out overlong forms, surrogates and codes past U+10FFFF. */
static bool continues(const struct json_text *text, unsigned char byte)
{
    const unsigned char lead = text->count == 1 ? text->held[0] : 0;
    const unsigned char least = lead == 0xe0 ? 0xa0 : lead == 0xf0 ? 0x90 : 0x80;
    const unsigned char most = lead == 0xed ? 0x9f : lead == 0xf4 ? 0x8f : 0xbf;
    return byte >= least && byte <= most;
}

static void add_character(struct json_text *text, struct buffer *json)
{
    uint32_t code = text->held[0] & (0x7fU >> text->count);
    for (size_t i = 1; i < text->count; i++)
        code = code << 6 | (text->held[i] & 0x3fU);
    if (text_is_control(code))
        add_code(json, code);
    else
        buffer_add(json, text->held, text->count);
    text->count = 0;
}

static void add_special(struct json_text *text, unsigned char byte, struct buffer *json)
{
    if (text->count && !continues(text, byte))
        json_text_end(text, json);
    if (text->count || length_of(byte)) {
        text->held[text->count++] = byte;
        if (text->count == length_of(text->held[0]))
            add_character(text, json);
    } else if (byte >= 0x80) {
        add_code(json, STRAY_BYTES + byte);
    } else if (byte < ' ' || byte == 0x7f) {
        add_code(json, byte);
    } else {
        buffer_add_text(json, byte == '"' || byte == '\\' ? "\\" : "");
        buffer_add_byte(json, (char)byte);
    }
}

static bool is_plain(char byte)
{
    return byte >= ' ' && byte <= '~' && byte != '"' && byte != '\\';
}

void json_text_add(struct json_text *text, const char *bytes, size_t size, struct buffer *json)
{
    for (size_t at = 0; at < size;) {
        const size_t start = at;
        while (at < size && !text->count && is_plain(bytes[at]))
            at++;
        buffer_add(json, bytes + start, at - start);
        if (at < size)
            add_special(text, (unsigned char)bytes[at++], json);
    }
}

void json_text_end(struct json_text *text, struct buffer *json)
{
    for (size_t i = 0; i < text->count; i++)
        add_code(json, STRAY_BYTES + text->held[i]);
    text->count = 0;
}

void json_text_quote(const char *bytes, size_t size, struct buffer *json)
{
    struct json_text text = {0};
    buffer_add_byte(json, '"');
    json_text_add(&text, bytes, size, json);
    json_text_end(&text, json);
    buffer_add_byte(json, '"');
}
