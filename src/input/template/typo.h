/* Notices braces that were probably meant as a replacement string but name no column. template.c
 * collects the findings, so that a job can warn or refuse before any task runs. */
#pragma once

#include "base/words.h"
#include "wire/job.pb-c.h"

struct placeholder;

enum typo_place {
    TYPO_UNQUOTED, /* where the braces can have no other purpose */
    TYPO_QUOTED,   /* where they may be another language's, as in awk '{print}' */
    TYPO_DOUBTFUL, /* under -q, which has no quotes to tell the two apart, or as in git's @{u} */
};

/* What was noticed in one template. A zeroed one is empty. */
struct typos {
    struct words warnings;     /* a sentence for each pair of braces that is left as it is */
    struct words mistakes;     /* a sentence for each pair with which no task should run */
    struct words names;        /* every name in braces that no column has */
    struct words needed_names; /* those of them that are unquoted */
    bool lacks_column;         /* an unquoted position, such as {3}, is past the input's width */
};

/* Looks at word[offset], for which placeholder_parse() gave this placeholder. */
void typo_check(const Wire__Syntax *syntax, const char *word, size_t offset,
                const struct placeholder *placeholder, enum typo_place place, struct typos *typos);
void typos_merge(struct typos *typos, const struct typos *other);
void typos_free(struct typos *typos);
