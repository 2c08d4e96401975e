/* The state of a scan and its small steps: looking ahead, moving on, and adding a layer to a
 * value's quote context. Only scan.c, which has the grammar, and role.c use it. */
#pragma once

#include "input/template/scan.h"

enum { SCAN_END = -1, SCAN_VALUE = 0 }; /* what scan_peek() gives in place of a byte */

/* What one shell reads: the command, or a string in it once its escapes are undone. */
struct scan_source {
    struct scan_cell **cells;
    size_t count;
    size_t next;
    enum quote_dialect dialect;
};

struct scan {
    struct scan_source *source;
    bool in_script_word; /* what a substitution prints here is read by a shell */
    bool guessing;       /* in a string that may be no script, and so refuses no value */
    bool quoted;
    bool in_document;
    bool too_deep;
    bool plain_only; /* in arithmetic, where even quoted text is evaluated */
    unsigned depth;
    uint32_t scope;
    uint32_t last_scope;
};

int scan_peek(const struct scan *scan, size_t ahead);
bool scan_is_among(int symbol, const char *bytes);
bool scan_sees(const struct scan *scan, const char *text);
bool scan_sees_word(const struct scan *scan, const char *word);
/* The length of the name of a variable that is next, which is 0 if none is. */
size_t scan_measure_name(const struct scan *scan);
bool scan_sees_assignment(const struct scan *scan);
void scan_append(struct scan_source *content, struct scan_cell *cell);
/* Moves on by one cell, which joins content unless that is NULL. */
void scan_take(struct scan *scan, struct scan_source *content);
bool scan_skip(struct scan *scan, const char *text);
/* Adds a layer if a value is next. */
void scan_protect(struct scan *scan, enum quote_context_kind kind);
void scan_protect_all(const struct scan_source *content, enum quote_context_kind kind,
                      const char *delimiter);
/* Opens a construct; scan_leave() takes what this returns. */
struct scan scan_enter(struct scan *scan);
void scan_leave(struct scan *scan, const struct scan *outer);
