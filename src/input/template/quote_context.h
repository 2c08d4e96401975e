/* What a value must go through to stay data at one place in a command.
 *
 * There is a layer for each construct around the place, outermost first. The {} of
 * `sh -c "ls {}"` has ARMOR_DOUBLE, for the task's shell, and ARMOR_WORD, for the nested one. */
#pragma once

#include "input/template/quote.h"

enum armor_kind {
    ARMOR_WORD,          /* outside quotes */
    ARMOR_SINGLE,        /* '...' */
    ARMOR_DOUBLE,        /* "..." */
    ARMOR_DOLLAR_SINGLE, /* $'...' */
    ARMOR_BACKTICKS,
    ARMOR_COMMENT,
    ARMOR_DOCUMENT, /* a here-document that is expanded */
    /* These three stand around the layers for a shell that might read a string. They turn those
     * layers off for a value in which that shell would find nothing to run. */
    ARMOR_BARE_IF_WORD,    /* it is one word as it stands: rate=1, al@lab, or with an accent */
    ARMOR_BARE_IF_PATTERN, /* or it is empty, or at worst expands to file names: 2*3 */
    ARMOR_BARE_IF_PHRASE,  /* or it is several such words */
    /* The rest change nothing. They refuse the values that no quoting would make safe. */
    ARMOR_PLAIN_ONLY,
    ARMOR_ONE_LINE,
    ARMOR_NOT_DELIMITER,
    ARMOR_NOT_IN_DELIMITER,
};

struct armor_layer {
    enum armor_kind kind;
    enum quote_dialect dialect;
    char *delimiter; /* of a here-document */
};

/* A zeroed armor lets values through as they are. */
struct armor {
    struct armor_layer *layers;
    size_t count;
};

/* Adds an innermost layer. The delimiter, which may be NULL, is copied. */
void armor_add(struct armor *armor, enum armor_kind kind, enum quote_dialect dialect,
               const char *delimiter);
bool armor_has(const struct armor *armor, enum armor_kind kind);
bool armor_is_unquoted(const struct armor *armor);
/* False if putting nothing in this place would change how the rest is read. */
bool armor_allows_nothing(const struct armor *armor);
/* Rewrites text from offset on. False if the value there is refused. */
bool armor_apply(const struct armor *armor, struct buffer *text, size_t offset);
void armor_free(struct armor *armor);
