#include "input/template/quote_context.h"

#include <ctype.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

void armor_add(struct armor *armor, enum armor_kind kind, enum quote_dialect dialect,
               const char *delimiter)
{
    armor->layers = alloc_resize(armor->layers, armor->count + 1, sizeof *armor->layers);
    armor->layers[armor->count++] =
        (struct armor_layer){kind, dialect, delimiter ? alloc_string(delimiter) : NULL};
}

bool armor_is_unquoted(const struct armor *armor)
{
    return armor->count == 1 && armor->layers[0].kind == ARMOR_WORD;
}

bool armor_has(const struct armor *armor, enum armor_kind kind)
{
    for (size_t i = 0; i < armor->count; i++) {
        if (armor->layers[i].kind == kind)
            return true;
    }
    return false;
}

bool armor_allows_nothing(const struct armor *armor)
{
    return !armor_has(armor, ARMOR_PLAIN_ONLY);
}

/* Whether the layer is one of ARMOR_BARE_*, and lets this value through. */
static bool leaves_bare(enum armor_kind kind, const char *value)
{
    if (kind != ARMOR_BARE_IF_WORD && kind != ARMOR_BARE_IF_PATTERN && kind != ARMOR_BARE_IF_PHRASE)
        return false;
    for (const char *at = value; *at; at++) {
        const unsigned char byte = (unsigned char)*at;
        const bool is_word = byte > SCHAR_MAX || isalnum(byte) || strchr("+-./_:=,@%^", byte);
        const bool is_pattern =
            strchr("*?[]{}~#!", byte) || (byte == '$' && strchr(" +./:=,%^]~", at[1]));
        if (!is_word && !(is_pattern && kind != ARMOR_BARE_IF_WORD) &&
            !(isblank(byte) && kind == ARMOR_BARE_IF_PHRASE))
            return false;
    }
    return *value || kind != ARMOR_BARE_IF_WORD;
}

static void add_replacing(struct buffer *text, const char *value, char byte, const char *instead)
{
    for (const char *found; (found = strchr(value, byte)); value = found + 1) {
        buffer_add(text, value, (size_t)(found - value));
        buffer_add_text(text, instead);
    }
    buffer_add_text(text, value);
}

/* csh and fish have their own rules inside quotes, so the value goes between two strings. */
static void add_outside_quotes(const struct armor_layer *layer, const char *value,
                               struct buffer *text)
{
    const char quote = layer->kind == ARMOR_SINGLE ? '\'' : '"';
    buffer_add_byte(text, quote);
    quote_word_in(layer->dialect, text, value);
    buffer_add_byte(text, quote);
}

/* Not \' for an apostrophe: that would end the string in a shell that lacks $'...'. */
static void add_in_dollar_single(const char *value, struct buffer *text)
{
    struct buffer escaped = {0};
    quote_escape(&escaped, value, "\\");
    add_replacing(text, buffer_text(&escaped), '\'', "'\"'\"$'");
    buffer_free(&escaped);
}

static void add_escaped(const struct armor_layer *layer, const char *value, struct buffer *text)
{
    switch (layer->kind) {
    case ARMOR_SINGLE:
    case ARMOR_DOUBLE:
        if (layer->dialect != QUOTE_POSIX)
            add_outside_quotes(layer, value, text);
        else if (layer->kind == ARMOR_SINGLE)
            add_replacing(text, value, '\'', "'\"'\"'");
        else
            quote_escape(text, value, "\\$`\"");
        break;
    case ARMOR_DOLLAR_SINGLE:
        add_in_dollar_single(value, text);
        break;
    case ARMOR_BACKTICKS:
        quote_escape(text, value, "\\`");
        break;
    case ARMOR_COMMENT:
        add_replacing(text, value, '\n', " ");
        break;
    case ARMOR_DOCUMENT:
        quote_escape(text, value, "\\$`");
        break;
    default:
        quote_word_in(layer->dialect, text, value);
    }
}

static bool apply_layer(const struct armor_layer *layer, bool is_off, struct buffer *text,
                        size_t offset)
{
    const char *value = buffer_text(text) + offset;
    switch (layer->kind) {
    case ARMOR_BARE_IF_WORD:
    case ARMOR_BARE_IF_PATTERN:
    case ARMOR_BARE_IF_PHRASE:
        return true;
    case ARMOR_PLAIN_ONLY:
        return is_off || (*value && quote_is_plain(value));
    case ARMOR_ONE_LINE:
        return !strchr(value, '\n');
    case ARMOR_NOT_DELIMITER:
        return strcmp(layer->delimiter, value) != 0;
    case ARMOR_NOT_IN_DELIMITER:
        return !strstr(layer->delimiter, value);
    default:
        break;
    }
    if (is_off || (*value && quote_is_plain(value)))
        return true;
    char *copy = alloc_string(value);
    buffer_resize(text, offset);
    add_escaped(layer, copy, text);
    free(copy);
    return true;
}

bool armor_apply(const struct armor *armor, struct buffer *text, size_t offset)
{
    size_t active = 0;
    while (active < armor->count &&
           !leaves_bare(armor->layers[active].kind, buffer_text(text) + offset))
        active++;
    for (size_t i = armor->count; i > 0; i--) {
        if (!apply_layer(&armor->layers[i - 1], i > active, text, offset))
            return false;
    }
    return true;
}

void armor_free(struct armor *armor)
{
    if (!armor)
        return;
    for (size_t i = 0; i < armor->count; i++)
        free(armor->layers[i].delimiter);
    free(armor->layers);
    *armor = (struct armor){0};
}
