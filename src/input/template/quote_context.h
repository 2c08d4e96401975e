/* Quotes a value so that it stays data at one place in a command. scan.h finds the context of
 * each place once, and template_expand() applies it for each task.
 *
 * There is a layer for each construct around the place, outermost first. The {} of `sh -c "ls
 * {}"` has QUOTE_CONTEXT_DOUBLE, for the task's shell, and QUOTE_CONTEXT_WORD, for the nested
 * one. */
#pragma once

#include "input/template/quote.h"

enum quote_context_kind {
    QUOTE_CONTEXT_WORD,          /* outside quotes */
    QUOTE_CONTEXT_SINGLE,        /* '...' */
    QUOTE_CONTEXT_DOUBLE,        /* "..." */
    QUOTE_CONTEXT_DOLLAR_SINGLE, /* $'...' */
    QUOTE_CONTEXT_BACKTICKS,
    QUOTE_CONTEXT_COMMENT,
    QUOTE_CONTEXT_DOCUMENT, /* a here-document that is expanded */
    /* These three stand around the layers for a shell that might read a string. They turn those
     * layers off for a value in which that shell would find nothing to run. */
    QUOTE_CONTEXT_BARE_IF_WORD, /* it is one word as it stands: rate=1, al@lab, or with an accent */
    QUOTE_CONTEXT_BARE_IF_PATTERN, /* or it is empty, or at worst expands to file names: 2*3 */
    QUOTE_CONTEXT_BARE_IF_PHRASE,  /* or it is several such words */
    /* The rest change nothing. They refuse the values that no quoting would make safe. */
    QUOTE_CONTEXT_PLAIN_ONLY,
    QUOTE_CONTEXT_ONE_LINE,
    QUOTE_CONTEXT_NOT_DELIMITER,
    QUOTE_CONTEXT_NOT_IN_DELIMITER,
};

struct quote_context_layer {
    enum quote_context_kind kind;
    enum quote_dialect dialect;
    char *delimiter; /* of a here-document */
};

/* A zeroed quote context lets values through as they are. */
struct quote_context {
    struct quote_context_layer *layers;
    size_t count;
};

/* Adds an innermost layer. The delimiter, which may be NULL, is copied. */
void quote_context_add(struct quote_context *context, enum quote_context_kind kind,
                       enum quote_dialect dialect, const char *delimiter);
bool quote_context_has(const struct quote_context *context, enum quote_context_kind kind);
bool quote_context_is_unquoted(const struct quote_context *context);
/* False if putting nothing in this place would change how the rest is read. */
bool quote_context_allows_nothing(const struct quote_context *context);
/* Rewrites text from offset on. False if the value there is refused. */
bool quote_context_apply(const struct quote_context *context, struct buffer *text, size_t offset);
void quote_context_free(struct quote_context *context);
