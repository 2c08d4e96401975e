#include "input/template/placeholder.h"

#include "base/text.h"
#include "input/sources/label.h"
#include "input/template/template.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

struct placeholder_form {
    const char *inside; /* the usual spelling, without its braces */
    enum placeholder_kind kind;
    const char *other; /* the spelling that the user chose in its place */
};

enum { RESPELLABLE_COUNT = 7 };

struct placeholder_forms {
    struct placeholder_form items[RESPELLABLE_COUNT];
};

static const struct placeholder_form plus_forms[] = {
    {"##", PLACEHOLDER_TOTAL, ""},
    {"0#", PLACEHOLDER_PADDED_SEQ, ""},
    {"0%", PLACEHOLDER_PADDED_SLOT, ""},
    {"slot", PLACEHOLDER_SLOT_VARIABLE, ""},
    {"host", PLACEHOLDER_HOST_VARIABLE, ""},
    {"sshlogin", PLACEHOLDER_LOGIN_VARIABLE, ""},
    {"hgrp", PLACEHOLDER_HOST_GROUPS_VARIABLE, ""},
    {"agrp", PLACEHOLDER_ITEM_GROUPS_VARIABLE, ""},
};

static struct placeholder_forms respellable_forms(const Wire__Syntax *syntax)
{
    return (struct placeholder_forms){{
        {"", PLACEHOLDER_VALUES, syntax->mark_item},
        {".", PLACEHOLDER_VALUES, syntax->mark_no_extension},
        {"/", PLACEHOLDER_VALUES, syntax->mark_base},
        {"//", PLACEHOLDER_VALUES, syntax->mark_directory},
        {"/.", PLACEHOLDER_VALUES, syntax->mark_stem},
        {"#", PLACEHOLDER_SEQ, syntax->mark_seq},
        {"%", PLACEHOLDER_SLOT, syntax->mark_slot},
    }};
}

static const struct placeholder_form *find_form(const struct placeholder_form *forms, size_t count,
                                                const char *inside)
{
    for (size_t i = 0; i < count; i++) {
        if (strcmp(forms[i].inside, inside) == 0)
            return &forms[i];
    }
    return NULL;
}

/* True if the usual spelling has lost its meaning, which -I {} does not bring about. */
static bool is_respelled(const struct placeholder_form *form)
{
    const size_t size = strlen(form->inside);
    const char *other = form->other;
    return other[0] && !(other[0] == '{' && strncmp(other + 1, form->inside, size) == 0 &&
                         strcmp(other + 1 + size, "}") == 0);
}

/* The longest of the user's own spellings that text begins with. */
static const struct placeholder_form *find_respelled(const struct placeholder_forms *forms,
                                                     const char *text)
{
    const struct placeholder_form *best = NULL;
    size_t best_size = 0;
    for (size_t i = 0; i < RESPELLABLE_COUNT; i++) {
        const struct placeholder_form *form = &forms->items[i];
        const size_t size = strlen(form->other);
        if (size > best_size && strncmp(text, form->other, size) == 0) {
            best = form;
            best_size = size;
        }
    }
    return best;
}

/* Gives the placeholder this kind if spelling is an edit. */
static bool parse_edit(const Wire__Syntax *syntax, const char *spelling, enum placeholder_kind kind,
                       struct placeholder *placeholder, struct error *error)
{
    if (!edit_parse(spelling, syntax->plus, &placeholder->edit, error))
        return false;
    if (placeholder->edit)
        placeholder->kind = kind;
    return true;
}

/* The longest name that fits wins, so that a column "a." is not column "a" with an edit. Among
 * those of one length, an exact spelling wins. */
static bool parse_named(const Wire__Syntax *syntax, const char *inside,
                        struct placeholder *placeholder, struct error *error)
{
    size_t best_rank = 0;
    for (size_t i = 0; i < syntax->n_columns; i++) {
        const char *name = syntax->columns[i];
        const size_t size = strlen(name);
        const size_t rank = 2 * size + (strncmp(inside, name, size) == 0);
        if (size == 0 || rank < best_rank || !label_matches(name, inside, size))
            continue;
        struct placeholder named = {.column = i + 1, .ambiguous = rank == best_rank};
        if (!parse_edit(syntax, inside + size, PLACEHOLDER_COLUMN, &named, error))
            return false;
        if (named.kind != PLACEHOLDER_NONE) {
            edit_free(placeholder->edit);
            *placeholder = named;
            best_rank = rank;
        }
    }
    return true;
}

/* An optional position, and then an edit. */
static bool parse_numbered(const Wire__Syntax *syntax, const struct placeholder_forms *forms,
                           const char *inside, struct placeholder *placeholder, struct error *error)
{
    placeholder->from_end = inside[0] == '-';
    if (isdigit((unsigned char)inside[placeholder->from_end])) {
        char *end;
        placeholder->column = strtoul(inside + placeholder->from_end, &end, 10);
        placeholder->beyond_width = syntax->width > 0 && placeholder->column > syntax->width;
        inside = end + strspn(end, " ");
    }
    /* A position also goes inside the braces of the user's own spelling: {2x} under -I {x}. */
    char *braced = alloc_format("{%s}", inside);
    const struct placeholder_form *form =
        placeholder->column ? find_respelled(forms, braced) : NULL;
    if (form && strcmp(form->other, braced) == 0) {
        inside = form->inside;
    } else {
        form = find_form(forms->items, RESPELLABLE_COUNT, inside);
        inside = form && is_respelled(form) ? NULL : inside;
    }
    free(braced);
    if (!inside)
        return true;
    if (syntax->plus) {
        form = form ? form : find_form(plus_forms, COUNT_OF(plus_forms), inside);
        placeholder->filter = strcmp(inside, "choose_k") == 0 ? PLACEHOLDER_ASCENDING
                              : strcmp(inside, "uniq") == 0   ? PLACEHOLDER_DISTINCT
                                                              : PLACEHOLDER_ANY;
    }
    if (form && form->kind != PLACEHOLDER_VALUES) {
        placeholder->kind = placeholder->column ? PLACEHOLDER_EMPTY : form->kind;
        placeholder->beyond_width = false;
        return true;
    }
    return parse_edit(syntax, placeholder->filter ? "" : inside,
                      placeholder->column ? PLACEHOLDER_COLUMN : PLACEHOLDER_VALUES, placeholder,
                      error);
}

static bool parse_inside(const Wire__Syntax *syntax, const struct placeholder_forms *forms,
                         const char *inside, struct placeholder *placeholder, struct error *error)
{
    const struct placeholder_form files[] = {
        {syntax->has_output ? "out" : NULL, PLACEHOLDER_OUT, ""},
        {syntax->has_files ? "inputs" : NULL, PLACEHOLDER_INPUTS, ""},
        {syntax->has_files ? "outputs" : NULL, PLACEHOLDER_OUTPUTS, ""},
    };
    for (const struct placeholder_form *file = files; file < files + COUNT_OF(files); file++)
        if (file->inside && placeholder->kind == PLACEHOLDER_NONE &&
            text_begins(inside, file->inside) &&
            !parse_edit(syntax, inside + strlen(file->inside), file->kind, placeholder, error))
            return false;
    if (placeholder->kind == PLACEHOLDER_NONE && !parse_named(syntax, inside, placeholder, error))
        return false;
    if (placeholder->kind != PLACEHOLDER_NONE)
        return true;
    /* The 0 of {0#} is no position. */
    const struct placeholder_form *form =
        syntax->plus ? find_form(plus_forms, COUNT_OF(plus_forms), inside) : NULL;
    if (form)
        placeholder->kind = form->kind;
    return form || parse_numbered(syntax, forms, inside, placeholder, error);
}

/* ${VAR}, ${1} and ${#list} belong to the shell, which has no use for ${} or ${.}. */
static bool is_shell_parameter(const char *word, size_t offset)
{
    const char first = word[offset + 1];
    return offset > 0 && word[offset - 1] == '$' &&
           (isalnum((unsigned char)first) || first == '_' || first == '#');
}

unsigned placeholder_perl_uses(const char *code, size_t size)
{
    static const struct {
        const char *name;
        unsigned uses;
    } functions[] = {{"slot", TEMPLATE_SLOT | TEMPLATE_PADDED_SLOT},
                     {"total_jobs", TEMPLATE_TOTAL},
                     {"seq", TEMPLATE_SEQ},
                     {"skip", TEMPLATE_SKIP}};
    static const char *const timely[] = {"`",    "qx",   "system", "time", "yyyy", "hh_mm", "hhmm",
                                         "stat", "open", "glob",   "-e ",  "-f ",  "-d ",   "-s "};
    unsigned uses = TEMPLATE_PERL;
    for (size_t i = 0; i < COUNT_OF(timely); i++)
        if (memmem(code, size, timely[i], strlen(timely[i])))
            uses |= TEMPLATE_TIMELY;
    for (size_t at = 0, end = 0; at < size; at = ++end) {
        while (end < size && (isalnum((unsigned char)code[end]) || code[end] == '_'))
            end++;
        for (size_t i = 0; i < COUNT_OF(functions); i++)
            if (end - at == strlen(functions[i].name) && text_begins(code + at, functions[i].name))
                uses |= functions[i].uses;
    }
    return uses;
}

/* A position or a column's name comes right after the opening. */
static void parse_perl(const Wire__Syntax *syntax, const char *at, const char *end,
                       struct placeholder *placeholder)
{
    const char *inside = at + strlen("{="), *code = inside;
    for (size_t i = 0; i < syntax->n_columns; i++) {
        const size_t size = strlen(syntax->columns[i]);
        if (inside + size > code && inside + size <= end &&
            text_begins(inside, syntax->columns[i]) &&
            (inside + size == end || isspace((unsigned char)inside[size]))) {
            placeholder->column = i + 1;
            code = inside + size;
        }
    }
    if (!placeholder->column && isdigit((unsigned char)inside[*inside == '-'])) {
        char *after;
        placeholder->from_end = *inside == '-';
        placeholder->column = strtoul(inside + placeholder->from_end, &after, 10);
        code = after;
    }
    placeholder->kind = placeholder->column ? PLACEHOLDER_COLUMN : PLACEHOLDER_VALUES;
    placeholder->size = (size_t)(end - at) + strlen("=}");
    placeholder->code_offset = (size_t)(code - at);
    placeholder->perl_uses = placeholder_perl_uses(code, (size_t)(end - code));
}

bool placeholder_parse(const Wire__Syntax *syntax, const char *word, size_t offset,
                       struct placeholder *placeholder, struct error *error)
{
    *placeholder = (struct placeholder){0};
    const char *at = word + offset;
    const char *perl_end = text_begins(at, "{=") ? strstr(at + 2, "=}") : NULL;
    if (perl_end && !memmem(at + 2, (size_t)(perl_end - at - 2), "{=", 2)) {
        parse_perl(syntax, at, perl_end, placeholder);
        return true;
    }
    const struct placeholder_forms forms = respellable_forms(syntax);
    const struct placeholder_form *form = find_respelled(&forms, at);
    if (form) {
        *placeholder = (struct placeholder){.kind = form->kind, .size = strlen(form->other)};
        return edit_parse(form->inside, false, &placeholder->edit, error);
    }
    if (*at != '{' || is_shell_parameter(word, offset))
        return true;
    const size_t size = strcspn(at + 1, "{}");
    if (at[size + 1] != '}')
        return true;
    char *inside = alloc_bytes(at + 1, size);
    const bool parsed = parse_inside(syntax, &forms, inside, placeholder, error);
    free(inside);
    placeholder->size = size + 2;
    return parsed;
}
