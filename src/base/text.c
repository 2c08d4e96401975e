#include "base/text.h"

#include <inttypes.h>
#include <string.h>

void text_add_printable(struct buffer *buffer, const char *text, size_t max_bytes)
{
    const unsigned char *bytes = (const unsigned char *)text;
    for (size_t i = 0, following = 0; bytes[i]; i++) {
        const unsigned char byte = bytes[i];
        const int continues = following && (byte & 0xc0) == 0x80;
        if (i >= max_bytes && !continues) {
            buffer_add_text(buffer, "...");
            return;
        }
        /* 0x80 to 0x9f are controls too, alone or behind UTF-8's 0xc2. */
        const int high_control =
            byte >= 0x80 && byte < 0xa0 && (!continues || bytes[i - 1] == 0xc2);
        if (byte == '\n')
            buffer_add_text(buffer, "\\n");
        else if (byte < 0x20 || byte == 0x7f || high_control)
            buffer_format(buffer, "\\x%02x", byte);
        else
            buffer_add_byte(buffer, (char)byte);
        following =
            continues ? following - 1 : (size_t)((byte >= 0xc2) + (byte >= 0xe0) + (byte >= 0xf0));
    }
}

void text_add_unescaped(struct buffer *buffer, const char *text)
{
    static const char letters[] = "nrt";
    while (*text) {
        char byte = *text++;
        const char *letter = byte == '\\' && *text ? strchr(letters, *text) : NULL;
        if (letter) {
            byte = "\n\r\t"[letter - letters];
            text++;
        } else if (byte == '\\' && *text >= '0' && *text <= '7') {
            int code = 0;
            for (int digits = 0; digits < 3 && *text >= '0' && *text <= '7'; digits++)
                code = code * 8 + (*text++ - '0');
            byte = (char)code;
        }
        buffer_add_byte(buffer, byte);
    }
}

void text_add_duration(struct buffer *buffer, uint64_t seconds)
{
    const uint64_t minutes = seconds / 60, hours = minutes / 60;
    if (minutes == 0)
        buffer_format(buffer, "%" PRIu64 "s", seconds);
    else if (hours == 0)
        buffer_format(buffer, "%" PRIu64 "m%02" PRIu64 "s", minutes, seconds % 60);
    else if (hours < 24)
        buffer_format(buffer, "%" PRIu64 "h%02" PRIu64 "m", hours, minutes % 60);
    else
        buffer_format(buffer, "%" PRIu64 "d%02" PRIu64 "h", hours / 24, hours % 24);
}
