#include "base/csv.h"

bool csv_needs_quotes(const char *bytes, size_t size, char separator)
{
    for (size_t i = 0; i < size; i++) {
        const char byte = bytes[i];
        if (byte == separator || byte == '"' || byte == ' ' || byte == '\0' ||
            (byte >= '\t' && byte <= '\r'))
            return true;
    }
    return false;
}

void csv_add_escaped(struct buffer *row, const char *bytes, size_t size)
{
    size_t start = 0;
    for (size_t i = 0; i < size; i++) {
        if (bytes[i] != '"')
            continue;
        buffer_add(row, bytes + start, i + 1 - start);
        start = i;
    }
    buffer_add(row, bytes + start, size - start);
}
