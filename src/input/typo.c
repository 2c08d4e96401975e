#include "input/typo.h"

#include "base/text.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { MAX_WARNINGS = 20, SHOWN_HEADER_BYTES = 100 };

/* True if they differ, apart from case, by at most one changed, extra or swapped letter. */
static bool is_near(const char *a, const char *b)
{
    for (; *a && strncasecmp(a, b, 1) == 0; a++)
        b++;
    if (!*a || !*b)
        return strlen(a) + strlen(b) <= 1;
    return strcasecmp(a + 1, b + 1) == 0 || strcasecmp(a + 1, b) == 0 ||
           strcasecmp(a, b + 1) == 0 ||
           (a[0] == b[1] && a[1] == b[0] && strcasecmp(a + 2, b + 2) == 0);
}

static bool is_name(const char *text)
{
    if (!isalpha((unsigned char)*text) && *text != '_')
        return false;
    while (isalnum((unsigned char)*text) || *text == '_' || *text == '-')
        text++;
    return *text == '\0';
}

/* Shows a wrong separator, or a title above the header, for what it is. */
static char *describe_header(const Wire__Syntax *syntax)
{
    struct buffer names = {0};
    struct buffer text = {0};
    for (size_t i = 0; i < syntax->n_columns; i++)
        buffer_format(&names, " {%s}", syntax->columns[i]);
    buffer_add_text(&text, "the header names only");
    text_add_printable(&text, buffer_text(&names), SHOWN_HEADER_BYTES);
    if (syntax->n_columns == 1 && strpbrk(syntax->columns[0], ",;|\t"))
        buffer_add_text(&text, "; give the separator with --colsep");
    buffer_free(&names);
    return buffer_take(&text);
}

/* The reason to doubt {name}, or NULL. */
static char *doubt_name(const Wire__Syntax *syntax, const char *name)
{
    if (name[0] == '\0' || isdigit((unsigned char)name[0]))
        return NULL;
    for (size_t i = 0; i < syntax->n_columns; i++) {
        if (is_near(name, syntax->columns[i]))
            return alloc_format("did you mean {%s}?", syntax->columns[i]);
    }
    if (strcmp(name, "out") == 0)
        return alloc_string("it needs --output");
    return syntax->n_columns > 0 && is_name(name) ? describe_header(syntax) : NULL;
}

static char *doubt(const Wire__Syntax *syntax, const char *inside, size_t size,
                   const struct mark *mark, bool whole_word)
{
    if (mark->kind != MARK_NONE)
        return whole_word ? alloc_format("the input has %u column%s", syntax->width,
                                         text_plural(syntax->width))
                          : NULL;
    while (size > 0 && strchr("/.", inside[size - 1]))
        size--;
    char *name = alloc_bytes(inside, size);
    char *reason = doubt_name(syntax, name);
    free(name);
    return reason;
}

void typo_check(const Wire__Syntax *syntax, const char *word, size_t offset,
                const struct mark *mark, struct words *warnings)
{
    static const char word_edges[] = " \t\n\"';|&<>";
    const char *at = word + offset;
    static const char sigils[] = "$%@"; /* of the shell, curl and git */
    if (*at != '{' || (offset > 0 && strchr(sigils, at[-1])) || warnings->count == MAX_WARNINGS ||
        (mark->kind != MARK_NONE && !mark->beyond_width))
        return;
    const size_t size = strcspn(at + 1, "{}");
    if (at[size + 1] != '}')
        return;
    const bool whole_word =
        (offset == 0 || strchr(word_edges, at[-1])) && strchr(word_edges, at[size + 2]);
    char *reason = doubt(syntax, at + 1, size, mark, whole_word);
    if (!reason)
        return;
    char *warning = alloc_format("%.*s is left as it is: %s", (int)size + 2, at, reason);
    if (!words_contain(warnings, warning))
        words_add(warnings, warning);
    free(warning);
    free(reason);
}
