/* The parsed form of a template, which is private to two files: template.c builds it, and
 * template_expand.c fills it in. */
#pragma once

#include "input/template/placeholder.h"
#include "input/template/quote_context.h"
#include "input/template/template.h"

/* A run of blanks, a run of other text, or a replacement string. */
struct template_part {
    size_t offset; /* of its spelling in the template's text */
    size_t size;
    bool is_blank;
    struct placeholder placeholder;
    struct quote_context quote_context;
    size_t repeated_parts; /* if not 0, that many from here on are written once for each value */
};

struct template
{
    struct buffer text;
    struct template_part *parts;
    size_t count;
    size_t own_count;    /* the parts after these are the appended {} */
    size_t append_below; /* {} is appended for a task with fewer values than this */
    char separator;      /* of words: a space, or with -q a NUL until they are quoted */
    enum quote_dialect dialect;
    bool is_command;
    bool no_values;
    bool stream;
    bool names_block; /* --cat, --fifo */
    unsigned uses;
    unsigned filters; /* the placeholder_filter bits of its replacement strings */
    struct typos typos;
};
