#include "input/template/typo.h"

#include "base/text.h"
#include "input/template/placeholder.h"

#include <ctype.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { MAX_REMARKS = 100, SHOWN_HEADER_BYTES = 100 };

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

/* False for the shell's own {a,b}, {a..z} and { a; }. */
static bool is_name(const char *text)
{
    if (strchr(" -.", *text) || isdigit((unsigned char)*text) || strstr(text, ".."))
        return false;
    for (; *text; text++)
        if (!isalnum((unsigned char)*text) && !strchr("_-. ", *text) &&
            (unsigned char)*text <= SCHAR_MAX)
            return false;
    return true;
}

/* Shows a wrong separator, or a title above the header, for what it is. */
static char *describe_header(const Wire__Syntax *syntax, bool is_mistake)
{
    struct buffer names = {0};
    struct buffer text = {0};
    for (size_t i = 0; i < syntax->n_columns; i++)
        buffer_format(&names, " {%s}", syntax->columns[i]);
    buffer_add_text(&text, "the header names only");
    text_add_printable(&text, buffer_text(&names), SHOWN_HEADER_BYTES);
    if (syntax->n_columns == 1 && strpbrk(syntax->columns[0], ",;|\t"))
        buffer_add_text(&text, "; give the separator with --colsep");
    else if (is_mistake)
        buffer_add_text(&text, "; braces that mean no column need quotes");
    buffer_free(&names);
    return buffer_take(&text);
}

static void add_once(struct words *words, const char *text)
{
    if (words->count < MAX_REMARKS && !words_contain(words, text))
        words_add(words, text);
}

/* Takes the reason. The spelling has size bytes. */
static void remark(struct typos *typos, bool is_mistake, const char *spelling, size_t size,
                   char *reason)
{
    char *text = alloc_format("%.*s %s: %s", (int)size, spelling,
                              is_mistake ? "cannot be filled in" : "is left as it is", reason);
    add_once(is_mistake ? &typos->mistakes : &typos->warnings, text);
    free(text);
    free(reason);
}

static const char *find_near(const Wire__Syntax *syntax, const char *name)
{
    for (size_t i = 0; i < syntax->n_columns; i++)
        if (syntax->columns[i][0] && is_near(name, syntax->columns[i]))
            return syntax->columns[i];
    return NULL;
}

static void check_name(const Wire__Syntax *syntax, const char *spelling, size_t size,
                       enum typo_place place, bool has_sigil, struct typos *typos)
{
    size_t name_size = strcspn(spelling + 1, syntax->plus ? "}/%#:^" : "}/");
    while (name_size > 0 && spelling[name_size] == '.')
        name_size--;
    char *name = alloc_bytes(spelling + 1, name_size);
    const bool is_word = is_name(name);
    const char *near = *name && !isdigit((unsigned char)*name) ? find_near(syntax, name) : NULL;
    if (*name && !isdigit((unsigned char)*name))
        add_once(&typos->names, name);
    if (is_word && place == TYPO_UNQUOTED)
        add_once(&typos->needed_names, name);
    const bool is_mistake =
        is_word && syntax->n_columns > 0 &&
        (place == TYPO_UNQUOTED || (place == TYPO_DOUBTFUL && near && name_size > 2));
    if (near)
        remark(typos, is_mistake, spelling, size, alloc_format("did you mean {%s}?", near));
    else if (syntax->has_files && (is_near(name, "inputs") || is_near(name, "outputs")))
        remark(typos, place == TYPO_UNQUOTED && !has_sigil, spelling, size,
               alloc_format("did you mean {%s}?", is_near(name, "inputs") ? "inputs" : "outputs"));
    else if (strcmp(name, "out") == 0)
        remark(typos, is_mistake, spelling, size, alloc_string("it needs --output"));
    else if (is_word && syntax->n_columns > 0 && !has_sigil)
        remark(typos, is_mistake, spelling, size, describe_header(syntax, is_mistake));
    free(name);
}

void typo_check(const Wire__Syntax *syntax, const char *word, size_t offset,
                const struct placeholder *placeholder, enum typo_place place, struct typos *typos)
{
    static const char word_edges[] = " \t\n\"';|&<>";
    const char *at = word + offset;
    const size_t size = *at == '{' ? strcspn(at + 1, "{}") + 2 : 0;
    if (size == 0 || at[size - 1] != '}')
        return;
    if (placeholder->ambiguous)
        remark(typos, true, at, size, alloc_string("several columns have that name; use a number"));
    if (offset > 0 && strchr("$\\", at[-1]))
        return;
    const bool has_sigil = offset > 0 && strchr("%@", at[-1]); /* of curl and git */
    if (has_sigil && place == TYPO_UNQUOTED)
        place = TYPO_DOUBTFUL;
    const bool starts_word = offset == 0 || strchr(word_edges, at[-1]);
    /* To bash, {fd}>file names a descriptor. */
    if (starts_word && (at[size] == '<' || at[size] == '>'))
        place = TYPO_QUOTED;
    if (placeholder->kind == PLACEHOLDER_NONE)
        check_name(syntax, at, size, place, has_sigil, typos);
    /* After a letter or a bracket it is more likely a regular expression's count. */
    const bool is_count = offset > 0 && (isalnum((unsigned char)at[-1]) || strchr("]).", at[-1]));
    const bool whole_word = starts_word && strchr(word_edges, at[size]);
    if (placeholder->kind != PLACEHOLDER_NONE && placeholder->beyond_width &&
        (whole_word || (place == TYPO_UNQUOTED && !is_count))) {
        remark(
            typos, place != TYPO_QUOTED && syntax->n_columns > 0, at, size,
            alloc_format("the input has %u column%s", syntax->width, text_plural(syntax->width)));
        typos->lacks_column |= place != TYPO_QUOTED;
    }
}

static void add_all(struct words *words, const struct words *others)
{
    for (size_t i = 0; i < others->count; i++)
        add_once(words, others->items[i]);
}

void typos_merge(struct typos *typos, const struct typos *other)
{
    add_all(&typos->warnings, &other->warnings);
    add_all(&typos->mistakes, &other->mistakes);
    add_all(&typos->names, &other->names);
    add_all(&typos->needed_names, &other->needed_names);
    typos->lacks_column |= other->lacks_column;
}

void typos_free(struct typos *typos)
{
    words_free(&typos->warnings);
    words_free(&typos->mistakes);
    words_free(&typos->names);
    words_free(&typos->needed_names);
}
