/* One replacement string, such as {}, {2/.} or {#}. */
#pragma once

#include "input/template/edit.h"
#include "wire/job.pb-c.h"

enum mark_kind {
    MARK_NONE,
    MARK_VALUES,
    MARK_COLUMN,
    MARK_OUT,
    MARK_SEQ,
    MARK_PADDED_SEQ,
    MARK_TOTAL,
    MARK_SLOT,
    MARK_PADDED_SLOT,
    MARK_SLOT_VARIABLE,
};

/* Which combinations of values make a task. */
enum mark_filter {
    MARK_ANY = 0,
    MARK_ASCENDING = 1, /* {choose_k} */
    MARK_DISTINCT = 2,  /* {uniq} */
};

struct mark {
    enum mark_kind kind;
    size_t size;       /* of its spelling */
    size_t column;     /* from 1 */
    bool from_end;     /* {-1} */
    bool beyond_width; /* it stays as written unless the task has such a column */
    bool ambiguous;    /* several columns have its name */
    enum mark_filter filter;
    struct edit *edit; /* owned; set for values, columns and {out} */
};

/* Reads the mark at word[offset]; its kind is MARK_NONE if none begins there. */
bool mark_parse(const Wire__Syntax *syntax, const char *word, size_t offset, struct mark *mark,
                struct error *error);
/* Fails, naming it, if text holds a Perl expression. */
bool mark_refuse_perl(const char *text, struct error *error);
