/* Parses one replacement string, such as {}, {2/.} or {#}, for template.c. Braces that are no
 * replacement string are left to the shell. */
#pragma once

#include "input/template/edit.h"
#include "wire/job.pb-c.h"

enum placeholder_kind {
    PLACEHOLDER_NONE,
    PLACEHOLDER_VALUES,
    PLACEHOLDER_COLUMN,
    PLACEHOLDER_OUT,
    PLACEHOLDER_INPUTS,
    PLACEHOLDER_OUTPUTS,
    PLACEHOLDER_SEQ,
    PLACEHOLDER_PADDED_SEQ,
    PLACEHOLDER_TOTAL,
    PLACEHOLDER_SLOT,
    PLACEHOLDER_PADDED_SLOT,
    PLACEHOLDER_SLOT_VARIABLE,
    PLACEHOLDER_HOST_VARIABLE,
    PLACEHOLDER_LOGIN_VARIABLE,
    PLACEHOLDER_HOST_GROUPS_VARIABLE,
    PLACEHOLDER_ITEM_GROUPS_VARIABLE,
    PLACEHOLDER_EMPTY, /* a counter with a position, such as {1#}, as in GNU parallel */
};

/* Which combinations of values make a task. */
enum placeholder_filter {
    PLACEHOLDER_ANY = 0,
    PLACEHOLDER_ASCENDING = 1, /* {choose_k} */
    PLACEHOLDER_DISTINCT = 2,  /* {uniq} */
};

struct placeholder {
    enum placeholder_kind kind;
    size_t size;       /* of its spelling */
    size_t column;     /* from 1 */
    bool from_end;     /* {-1} */
    bool beyond_width; /* it stays as written unless the task has such a column */
    bool ambiguous;    /* several columns have its name */
    enum placeholder_filter filter;
    struct edit *edit;  /* owned; set for values, columns and the names of files */
    size_t code_offset; /* in the spelling of a Perl expression, which has no edit; else 0 */
    unsigned perl_uses; /* the template_use bits of that code */
};

/* Reads the placeholder at word[offset]; its kind is PLACEHOLDER_NONE if none begins there. */
bool placeholder_parse(const Wire__Syntax *syntax, const char *word, size_t offset,
                       struct placeholder *placeholder, struct error *error);
/* The template_use bits of Perl code, judged by the functions that it names. */
unsigned placeholder_perl_uses(const char *code, size_t size);
