/* Searches bytes for a separator, which is a fixed string or a Perl regular expression, for
 * --colsep, --recend, --recstart and --header. A search can go on when more text has arrived. */
#pragma once

#include "base/error.h"

enum pattern_flags {
    PATTERN_PLAIN = 0,
    PATTERN_UNFINISHED = 1, /* more text will follow, so a match that it could change is none */
    PATTERN_ADVANCING = 2,  /* an empty match at the starting point is none */
    PATTERN_ANCHORED = 4,   /* the match begins at the starting point */
};

enum pattern_result { PATTERN_FOUND, PATTERN_MISSING, PATTERN_FAILED };

struct pattern_match {
    size_t start; /* after PATTERN_MISSING, where to search from once there is more text */
    size_t mark;  /* where \K stood, or else start */
    size_t end;
};

struct pattern;

/* The first mark_offset bytes come before the mark. */
NEVER_NULL struct pattern *pattern_literal(const char *bytes, size_t size, size_t mark_offset);
/* The option is named in messages, and must outlive the pattern. */
struct pattern *pattern_compile(const char *expression, const char *option, struct error *error);
enum pattern_result pattern_find(struct pattern *pattern, const char *text, size_t size,
                                 size_t from, enum pattern_flags flags, struct pattern_match *match,
                                 struct error *error);
/* Takes time in proportion to the distance from the end. */
enum pattern_result pattern_find_last(struct pattern *pattern, const char *text, size_t size,
                                      struct pattern_match *match, struct error *error);
/* Where to look for the next match. What follows a mark may hold the start of it. */
size_t pattern_resume(const struct pattern_match *match);
/* The groups of the last match, from 1. One that took no part is empty. */
size_t pattern_count_groups(const struct pattern *pattern);
struct pattern_match pattern_group(const struct pattern *pattern, size_t number);
void pattern_free(struct pattern *pattern);
