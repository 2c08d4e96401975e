#include "input/template/quote_context.h"

#include <ctype.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

void quote_context_add(struct quote_context *context, enum quote_context_kind kind,
                       enum quote_dialect dialect, const char *delimiter)
{
    context->layers = alloc_resize(context->layers, context->count + 1, sizeof *context->layers);
    context->layers[context->count++] =
        (struct quote_context_layer){kind, dialect, delimiter ? alloc_string(delimiter) : NULL};
}

bool quote_context_is_unquoted(const struct quote_context *context)
{
    return context->count == 1 && context->layers[0].kind == QUOTE_CONTEXT_WORD;
}

bool quote_context_has(const struct quote_context *context, enum quote_context_kind kind)
{
    for (size_t i = 0; i < context->count; i++) {
        if (context->layers[i].kind == kind)
            return true;
    }
    return false;
}

bool quote_context_allows_nothing(const struct quote_context *context)
{
    return !quote_context_has(context, QUOTE_CONTEXT_PLAIN_ONLY);
}

/* Whether the layer is one of QUOTE_CONTEXT_BARE_*, and lets this value through. */
static bool leaves_bare(enum quote_context_kind kind, const char *value)
{
    if (kind != QUOTE_CONTEXT_BARE_IF_WORD && kind != QUOTE_CONTEXT_BARE_IF_PATTERN &&
        kind != QUOTE_CONTEXT_BARE_IF_PHRASE)
        return false;
    for (const char *at = value; *at; at++) {
        const unsigned char byte = (unsigned char)*at;
        const bool is_word = byte > SCHAR_MAX || isalnum(byte) || strchr("+-./_:=,@%^", byte);
        const bool is_pattern =
            strchr("*?[]{}~#!", byte) || (byte == '$' && strchr(" +./:=,%^]~", at[1]));
        if (!is_word && !(is_pattern && kind != QUOTE_CONTEXT_BARE_IF_WORD) &&
            !(isblank(byte) && kind == QUOTE_CONTEXT_BARE_IF_PHRASE))
            return false;
    }
    return *value || kind != QUOTE_CONTEXT_BARE_IF_WORD;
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
static void add_outside_quotes(const struct quote_context_layer *layer, const char *value,
                               struct buffer *text)
{
    const char quote = layer->kind == QUOTE_CONTEXT_SINGLE ? '\'' : '"';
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

static void add_escaped(const struct quote_context_layer *layer, const char *value,
                        struct buffer *text)
{
    switch (layer->kind) {
    case QUOTE_CONTEXT_SINGLE:
    case QUOTE_CONTEXT_DOUBLE:
        if (layer->dialect != QUOTE_POSIX)
            add_outside_quotes(layer, value, text);
        else if (layer->kind == QUOTE_CONTEXT_SINGLE)
            add_replacing(text, value, '\'', "'\"'\"'");
        else
            quote_escape(text, value, "\\$`\"");
        break;
    case QUOTE_CONTEXT_DOLLAR_SINGLE:
        add_in_dollar_single(value, text);
        break;
    case QUOTE_CONTEXT_BACKTICKS:
        quote_escape(text, value, "\\`");
        break;
    case QUOTE_CONTEXT_COMMENT:
        add_replacing(text, value, '\n', " ");
        break;
    case QUOTE_CONTEXT_DOCUMENT:
        quote_escape(text, value, "\\$`");
        break;
    default:
        quote_word_in(layer->dialect, text, value);
    }
}

static bool apply_layer(const struct quote_context_layer *layer, bool is_off, struct buffer *text,
                        size_t offset)
{
    const char *value = buffer_text(text) + offset;
    switch (layer->kind) {
    case QUOTE_CONTEXT_BARE_IF_WORD:
    case QUOTE_CONTEXT_BARE_IF_PATTERN:
    case QUOTE_CONTEXT_BARE_IF_PHRASE:
        return true;
    case QUOTE_CONTEXT_PLAIN_ONLY:
        return is_off || (*value && quote_is_plain(value));
    case QUOTE_CONTEXT_ONE_LINE:
        return !strchr(value, '\n');
    case QUOTE_CONTEXT_NOT_DELIMITER:
        return strcmp(layer->delimiter, value) != 0;
    case QUOTE_CONTEXT_NOT_IN_DELIMITER:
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

bool quote_context_apply(const struct quote_context *context, struct buffer *text, size_t offset)
{
    size_t active = 0;
    while (active < context->count &&
           !leaves_bare(context->layers[active].kind, buffer_text(text) + offset))
        active++;
    for (size_t i = context->count; i > 0; i--) {
        if (!apply_layer(&context->layers[i - 1], i > active, text, offset))
            return false;
    }
    return true;
}

void quote_context_free(struct quote_context *context)
{
    if (!context)
        return;
    for (size_t i = 0; i < context->count; i++)
        free(context->layers[i].delimiter);
    free(context->layers);
    *context = (struct quote_context){0};
}
