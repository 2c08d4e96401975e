#include "api/job_row.h"

#include "base/alloc.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

static char *skip_punctuation(char *at)
{
    return at + strspn(at, " ,:{");
}

/* Writes the bytes that an escape of base/json_text.h stands for, and returns their end. */
static char *put_code(char *end, unsigned long code)
{
    if (code < 0x80 || code >> 8 == 0xdc) {
        *end++ = (char)code;
        return end;
    }
    if (code >= 0x800)
        *end++ = (char)(0xe0 | code >> 12);
    *end++ = (char)((code >= 0x800 ? 0x80 : 0xc0) | (code >> 6 & 0x3f));
    *end++ = (char)(0x80 | (code & 0x3f));
    return end;
}

/* Undoes the escapes in place. NULL if *cursor is at no whole string. */
static const char *take_string(char **cursor, size_t *size)
{
    char *at = *cursor, *start = at, *end = at;
    if (*at++ != '"')
        return NULL;
    for (; *at != '"'; at++) {
        if (strncmp(at, "\\u", 2) == 0 && strspn(at + 2, "0123456789abcdef") >= 4) {
            end = put_code(end, strtoul((char[]){at[2], at[3], at[4], at[5], '\0'}, NULL, 16));
            at += 5;
            continue;
        }
        at += *at == '\\';
        if (!*at)
            return NULL;
        *end++ = *at;
    }
    *end = '\0';
    *size = (size_t)(end - start);
    *cursor = skip_punctuation(at + 1);
    return start;
}

static bool take_values(struct job_row *row, char **cursor)
{
    *cursor = skip_punctuation(*cursor + 1);
    size_t size;
    const char *value;
    do {
        value = take_string(cursor, &size);
        row->values = alloc_resize(row->values, row->value_count + 1, sizeof *row->values);
        row->values[row->value_count++] = value;
    } while (value);
    row->result.values = row->values;
    if (**cursor != ']')
        return false;
    *cursor = skip_punctuation(*cursor + 1);
    return true;
}

static bool take_text(struct muster_result *result, const char *key, char **cursor)
{
    size_t size = 0;
    const char *text = take_string(cursor, &size);
    if (strcmp(key, "Host") == 0) {
        result->node = text;
    } else if (strcmp(key, "Stdout") == 0) {
        result->out = text;
        result->out_size = size;
    } else if (strcmp(key, "Stderr") == 0) {
        result->err = text;
        result->err_size = size;
    }
    return text;
}

/* Not by strtod(), since the program's locale may have a decimal comma. */
static void take_number(struct muster_result *result, const char *key, char **cursor)
{
    const long long whole = strtoll(*cursor, cursor, 10);
    const long long thousandths = **cursor == '.' ? strtoll(*cursor + 1, cursor, 10) : 0;
    if (strcmp(key, "Seq") == 0)
        result->seq = (uint64_t)whole;
    else if (strcmp(key, "Exitval") == 0)
        result->exit_code = (int)whole;
    else if (strcmp(key, "Signal") == 0)
        result->signal = (int)whole;
    else if (strcmp(key, "JobRuntime") == 0)
        result->seconds = (double)whole + (double)thousandths / 1000;
    *cursor = skip_punctuation(*cursor);
}

bool job_row_parse(struct job_row *row, char *line)
{
    struct muster_result *result = &row->result;
    *result = (struct muster_result){0};
    row->value_count = 0;
    char *cursor = skip_punctuation(line);
    size_t size;
    for (const char *key; (key = take_string(&cursor, &size));) {
        if (*cursor != '[' && *cursor != '"')
            take_number(result, key, &cursor);
        else if (!(*cursor == '[' ? take_values(row, &cursor) : take_text(result, key, &cursor)))
            return false;
    }
    return *cursor == '}' && result->values && result->node && result->out && result->err;
}
