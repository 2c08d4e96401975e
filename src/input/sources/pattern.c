#include "input/sources/pattern.h"

#include <stdlib.h>
#include <string.h>

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

enum { FIRST_WINDOW_BYTES = 4096, MAX_STACK_BYTES = 64 << 20, MESSAGE_BYTES = 256 };

struct pattern {
    char *literal; /* NULL for a regular expression */
    size_t literal_size;
    size_t mark_offset;
    const char *option;
    pcre2_code *code;
    pcre2_match_data *groups;
    pcre2_match_context *context;
    pcre2_jit_stack *stack;
};

struct pattern *pattern_literal(const char *bytes, size_t size, size_t mark_offset)
{
    struct pattern *pattern = alloc_zeroed(1, sizeof *pattern);
    pattern->literal = alloc_bytes(bytes, size);
    pattern->literal_size = size;
    pattern->mark_offset = mark_offset;
    return pattern;
}

static void describe(int code, const char *option, struct error *error)
{
    PCRE2_UCHAR message[MESSAGE_BYTES];
    pcre2_get_error_message(code, message, sizeof message);
    error_format(error, "cannot use the regular expression of %s: %s", option, (char *)message);
    error_about(error, option);
}

struct pattern *pattern_compile(const char *expression, const char *option, struct error *error)
{
    if (*expression && !strpbrk(expression, "\\^$.[|()?*+{"))
        return pattern_literal(expression, strlen(expression), 0);
    int problem = 0;
    size_t offset = 0;
    pcre2_code *code =
        pcre2_compile((PCRE2_SPTR)expression, PCRE2_ZERO_TERMINATED, 0, &problem, &offset, NULL);
    if (!code) {
        describe(problem, option, error);
        return NULL;
    }
    pcre2_jit_compile(code, PCRE2_JIT_COMPLETE | PCRE2_JIT_PARTIAL_HARD);
    struct pattern *pattern = alloc_zeroed(1, sizeof *pattern);
    pattern->option = option;
    pattern->code = code;
    pattern->groups = alloc_check(pcre2_match_data_create_from_pattern(code, NULL));
    pattern->context = alloc_check(pcre2_match_context_create(NULL));
    /* A repeated group, as in a header of many lines, outgrows the default of 32 kB. */
    pattern->stack = pcre2_jit_stack_create(FIRST_WINDOW_BYTES, MAX_STACK_BYTES, NULL);
    pcre2_jit_stack_assign(pattern->context, NULL, pattern->stack);
    return pattern;
}

static enum pattern_result literal_at(const struct pattern *pattern, size_t start,
                                      struct pattern_match *match)
{
    *match =
        (struct pattern_match){start, start + pattern->mark_offset, start + pattern->literal_size};
    return PATTERN_FOUND;
}

static enum pattern_result find_literal(const struct pattern *pattern, const char *text,
                                        size_t size, size_t from, enum pattern_flags flags,
                                        struct pattern_match *match)
{
    const size_t length = pattern->literal_size;
    if (size - from < length)
        return PATTERN_MISSING;
    const size_t span = flags & PATTERN_ANCHORED ? length : size - from;
    const char *found = memmem(text + from, span, pattern->literal, length);
    if (found)
        return literal_at(pattern, (size_t)(found - text), match);
    match->start = size - length + 1;
    return PATTERN_MISSING;
}

enum pattern_result pattern_find(struct pattern *pattern, const char *text, size_t size,
                                 size_t from, enum pattern_flags flags, struct pattern_match *match,
                                 struct error *error)
{
    *match = (struct pattern_match){from, from, from};
    if (from > size)
        return PATTERN_MISSING;
    if (pattern->literal)
        return find_literal(pattern, text, size, from, flags, match);
    const uint32_t options = (flags & PATTERN_UNFINISHED ? PCRE2_PARTIAL_HARD : 0) |
                             (flags & PATTERN_ADVANCING ? PCRE2_NOTEMPTY_ATSTART : 0) |
                             (flags & PATTERN_ANCHORED ? PCRE2_ANCHORED : 0);
    const int code = pcre2_match(pattern->code, (PCRE2_SPTR)text, size, from, options,
                                 pattern->groups, pattern->context);
    if (code == PCRE2_ERROR_NOMATCH || code == PCRE2_ERROR_PARTIAL) {
        match->start = code == PCRE2_ERROR_PARTIAL ? pcre2_get_startchar(pattern->groups) : size;
        return PATTERN_MISSING;
    }
    if (code < 0) {
        describe(code, pattern->option, error);
        return PATTERN_FAILED;
    }
    *match = pattern_group(pattern, 0);
    match->start = pcre2_get_startchar(pattern->groups);
    return PATTERN_FOUND;
}

size_t pattern_resume(const struct pattern_match *match)
{
    if (match->mark > match->start)
        return match->mark;
    return match->end > match->start ? match->end : match->start + 1;
}

static enum pattern_result find_last_literal(const struct pattern *pattern, const char *text,
                                             size_t size, struct pattern_match *match)
{
    const size_t length = pattern->literal_size;
    if (length == 0)
        return literal_at(pattern, size, match);
    size_t starts = size < length ? 0 : size - length + 1;
    for (const char *found; (found = memrchr(text, pattern->literal[0], starts));) {
        starts = (size_t)(found - text);
        if (memcmp(found, pattern->literal, length) == 0)
            return literal_at(pattern, starts, match);
    }
    return PATTERN_MISSING;
}

enum pattern_result pattern_find_last(struct pattern *pattern, const char *text, size_t size,
                                      struct pattern_match *match, struct error *error)
{
    if (pattern->literal)
        return find_last_literal(pattern, text, size, match);
    for (size_t window = FIRST_WINDOW_BYTES;; window *= 4) {
        bool found = false;
        struct pattern_match next;
        enum pattern_result result;
        for (size_t from = size > window ? size - window : 0;
             (result = pattern_find(pattern, text, size, from, PATTERN_PLAIN, &next, error)) ==
             PATTERN_FOUND;
             from = pattern_resume(&next)) {
            *match = next;
            found = true;
        }
        if (result == PATTERN_FAILED)
            return result;
        if (found || window >= size)
            return found ? PATTERN_FOUND : PATTERN_MISSING;
    }
}

size_t pattern_count_groups(const struct pattern *pattern)
{
    return pattern->literal ? 0 : pcre2_get_ovector_count(pattern->groups) - 1;
}

struct pattern_match pattern_group(const struct pattern *pattern, size_t number)
{
    const size_t *pair = pcre2_get_ovector_pointer(pattern->groups) + 2 * number;
    if (pair[0] == PCRE2_UNSET)
        return (struct pattern_match){0};
    return (struct pattern_match){pair[0], pair[0], pair[1]};
}

void pattern_free(struct pattern *pattern)
{
    if (!pattern)
        return;
    free(pattern->literal);
    pcre2_jit_stack_free(pattern->stack);
    pcre2_match_context_free(pattern->context);
    pcre2_match_data_free(pattern->groups);
    pcre2_code_free(pattern->code);
    free(pattern);
}
