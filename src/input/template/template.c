#include "input/template/scan.h"
#include "input/template/template_parts.h"

#include <stdlib.h>
#include <string.h>

static struct template *template_new(const Wire__Syntax *syntax, bool is_command)
{
    struct template *template = alloc_zeroed(1, sizeof *template);
    template->separator = is_command && syntax->quote ? '\0' : ' ';
    template->dialect = quote_dialect_of(syntax->shell);
    template->is_command = is_command;
    template->no_values = syntax->no_values;
    template->stream = syntax->stream;
    template->names_block = is_command && syntax->handover != WIRE__SYNTAX__HANDOVER__STDIN;
    return template;
}

static struct template_part *add_part(struct template *template)
{
    const size_t count = template->count++;
    if (!template->parts || (count & (count - 1)) == 0)
        template->parts = alloc_resize(template->parts, 2 * count + 1, sizeof *template->parts);
    template->parts[count] = (struct template_part){.offset = template->text.size};
    return &template->parts[count];
}

static void add_byte(struct template *template, char byte)
{
    const bool is_blank = strchr(" \t\n", byte) != NULL;
    struct template_part *part = template->count ? &template->parts[template->count - 1] : NULL;
    if (!part || part->placeholder.kind != PLACEHOLDER_NONE || part->is_blank != is_blank ||
        template->count == template->own_count)
        part = add_part(template);
    part->is_blank = is_blank;
    part->size++;
    buffer_add_byte(&template->text, byte);
}

static unsigned uses_of(enum placeholder_kind kind)
{
    switch (kind) {
    case PLACEHOLDER_OUT:
        return TEMPLATE_OUT;
    case PLACEHOLDER_INPUTS:
    case PLACEHOLDER_OUTPUTS:
        return TEMPLATE_FILES;
    case PLACEHOLDER_TOTAL:
    case PLACEHOLDER_PADDED_SEQ:
        return TEMPLATE_TOTAL;
    case PLACEHOLDER_PADDED_SLOT:
        return TEMPLATE_SLOT | TEMPLATE_PADDED_SLOT;
    case PLACEHOLDER_SLOT:
    case PLACEHOLDER_SLOT_VARIABLE:
        return TEMPLATE_SLOT;
    case PLACEHOLDER_SEQ:
        return TEMPLATE_SEQ;
    default:
        return TEMPLATE_VALUES;
    }
}

/* The text that stands in place of such a replacement string, or NULL. As in GNU parallel, only a
 * command has a shell to fill in a variable. */
static const char *text_of(const struct template *template, enum placeholder_kind kind)
{
    switch (kind) {
    case PLACEHOLDER_SLOT_VARIABLE:
        return template->is_command ? "${PARALLEL_JOBSLOT}" : NULL;
    case PLACEHOLDER_HOST_VARIABLE:
        return "${PARALLEL_SSHHOST}";
    case PLACEHOLDER_LOGIN_VARIABLE:
        return "${PARALLEL_SSHLOGIN}";
    case PLACEHOLDER_HOST_GROUPS_VARIABLE:
        return "${PARALLEL_HOSTGROUPS}";
    case PLACEHOLDER_ITEM_GROUPS_VARIABLE:
        return "${PARALLEL_ARGHOSTGROUPS}";
    case PLACEHOLDER_EMPTY:
        return "";
    default:
        return NULL;
    }
}

static void add_placeholder(struct template *template, const struct placeholder *placeholder,
                            const char *spelling)
{
    template->uses |= uses_of(placeholder->kind) | (placeholder->filter ? TEMPLATE_FILTER : 0) |
                      placeholder->perl_uses;
    template->filters |= placeholder->filter;
    const size_t needed_values = placeholder->beyond_width ? placeholder->column : 0;
    if (placeholder->kind != PLACEHOLDER_OUT && needed_values < template->append_below)
        template->append_below = needed_values;
    if (text_of(template, placeholder->kind)) {
        for (const char *at = text_of(template, placeholder->kind); *at; at++)
            add_byte(template, *at);
        return;
    }
    struct template_part *part = add_part(template);
    part->placeholder = *placeholder;
    part->size = placeholder->size;
    buffer_add(&template->text, spelling, placeholder->size);
}

static bool add_word(struct template *template, const Wire__Syntax *syntax, const char *word,
                     struct error *error)
{
    for (size_t at = 0; word[at];) {
        struct placeholder placeholder = {.kind = PLACEHOLDER_NONE};
        if (!syntax->verbatim && !placeholder_parse(syntax, word, at, &placeholder, error)) {
            edit_free(placeholder.edit);
            return false;
        }
        if (placeholder.kind == PLACEHOLDER_NONE) {
            add_byte(template, word[at++]);
        } else {
            add_placeholder(template, &placeholder, word + at);
            at += placeholder.size;
        }
    }
    return true;
}

static bool append_values(struct template *template, bool after_word, struct error *error)
{
    struct placeholder placeholder = {.kind = PLACEHOLDER_VALUES};
    if (!edit_parse("", false, &placeholder.edit, error))
        return false;
    if (after_word)
        add_byte(template, template->separator);
    add_part(template)->placeholder = placeholder;
    template->uses |= TEMPLATE_VALUES;
    return true;
}

/* GNU parallel quotes nothing when a replacement string is part of the command's name. */
static bool values_are_the_command(const struct template *template)
{
    for (size_t i = 0; i < template->count; i++) {
        const struct template_part *part = &template->parts[i];
        if (part->placeholder.kind != PLACEHOLDER_NONE &&
            part->placeholder.kind != PLACEHOLDER_OUT && !part->placeholder.beyond_width)
            return quote_context_is_unquoted(&part->quote_context);
        if (part->is_blank || memchr(template->text.data + part->offset, '=', part->size))
            break;
    }
    return false;
}

/* Sets each part's quote context, and its entry in scopes. A part has a cell for each byte of plain
 * text, or one for its replacement string. */
static bool protect_values(struct template *template, struct scan_cell *cells, uint32_t *scopes,
                           struct error *error)
{
    size_t count = 0;
    for (size_t i = 0; i < template->count; i++) {
        struct template_part *part = &template->parts[i];
        scopes[i] = (uint32_t)count;
        if (part->placeholder.kind != PLACEHOLDER_NONE)
            cells[count++].quote_context = &part->quote_context;
        for (size_t at = 0; part->placeholder.kind == PLACEHOLDER_NONE && at < part->size; at++)
            cells[count++].byte = template->text.data[part->offset + at];
    }
    const bool scanned = scan_command(cells, count, template->dialect, error);
    const bool are_code = values_are_the_command(template);
    for (size_t i = 0; i < template->count; i++) {
        struct template_part *part = &template->parts[i];
        scopes[i] = cells[scopes[i]].scope;
        if (are_code && !(uses_of(part->placeholder.kind) & (TEMPLATE_OUT | TEMPLATE_FILES)) &&
            quote_context_is_unquoted(&part->quote_context))
            quote_context_free(&part->quote_context);
    }
    return scanned;
}

/* A word that opens or closes a quote is not repeated: its copies would be read differently. */
static void find_repeated_words(struct template *template, const uint32_t *scopes)
{
    for (size_t start = 0, end = 0; start < template->count; start = ++end) {
        bool has_values = false;
        for (; end < template->count && !template->parts[end].is_blank; end++)
            has_values |= template->parts[end].placeholder.kind == PLACEHOLDER_VALUES;
        if (has_values && scopes[end] == (start ? scopes[start - 1] : 0))
            template->parts[start].repeated_parts = end - start;
    }
}

static void find_typos(struct template *template, const Wire__Syntax *syntax,
                       const struct scan_cell *cell)
{
    const char *word = template->text.data;
    for (size_t i = 0; i < template->own_count; i++) {
        const struct template_part *part = &template->parts[i];
        for (size_t k = 0; k < (part->placeholder.kind == PLACEHOLDER_NONE ? part->size : 1);
             k++, cell++) {
            const char *at = template->text.data + part->offset + k;
            const enum typo_place place = template->separator == '\0' ? TYPO_DOUBTFUL
                                          : cell->quoted              ? TYPO_QUOTED
                                                                      : TYPO_UNQUOTED;
            if (*at == '\0')
                word = at + 1;
            else
                typo_check(syntax, word, (size_t)(at - word), &part->placeholder, place,
                           &template->typos);
        }
    }
}

static bool finish(struct template *template, const Wire__Syntax *syntax, struct error *error)
{
    uint32_t *scopes = alloc_zeroed(template->count + 1, sizeof *scopes);
    struct scan_cell *cells = alloc_zeroed(template->text.size + 1, sizeof *cells);
    const bool finished =
        !template->is_command || syntax->quote || protect_values(template, cells, scopes, error);
    if (syntax->context)
        find_repeated_words(template, scopes);
    if (!syntax->verbatim)
        find_typos(template, syntax, cells);
    free(cells);
    free(scopes);
    return finished;
}

static bool add_command(struct template *template, const Wire__Syntax *syntax, char *const *words,
                        size_t count, struct error *error)
{
    if (template->names_block && template->dialect != QUOTE_POSIX)
        return fail_about(error, "cat fifo",
                          "--cat and --fifo need a POSIX shell, not %s; set PARALLEL_SHELL=bash",
                          syntax->shell);
    template->append_below = syntax->stream && !template->names_block ? 0 : SIZE_MAX;
    for (size_t i = 0; i < count; i++) {
        if (i > 0)
            add_byte(template, template->separator);
        if (!add_word(template, syntax, words[i], error))
            return false;
    }
    template->own_count = template->count;
    return template->append_below == 0 || append_values(template, count > 0, error);
}

struct template *template_command(const Wire__Syntax *syntax, char *const *words, size_t count,
                                  struct error *error)
{
    struct template *template = template_new(syntax, true);
    if (add_command(template, syntax, words, count, error) && finish(template, syntax, error))
        return template;
    template_free(template);
    return NULL;
}

struct template *template_text(const Wire__Syntax *syntax, const char *text, struct error *error)
{
    struct template *template = template_new(syntax, false);
    if (add_word(template, syntax, text, error)) {
        template->own_count = template->count;
        if (finish(template, syntax, error))
            return template;
    }
    template_free(template);
    return NULL;
}

unsigned template_uses(const struct template *template)
{
    return template->uses;
}

const struct placeholder *template_next_expression(const struct template *template, size_t *at,
                                                   const char **spelling)
{
    while (*at < template->count) {
        const struct template_part *part = &template->parts[(*at)++];
        *spelling = template->text.data + part->offset;
        if (part->placeholder.code_offset)
            return &part->placeholder;
    }
    return NULL;
}

bool template_appends(const struct template *template)
{
    return template->append_below > 0;
}

const struct typos *template_typos(const struct template *template)
{
    return &template->typos;
}

void template_free(struct template *template)
{
    if (!template)
        return;
    for (size_t i = 0; i < template->count; i++) {
        edit_free(template->parts[i].placeholder.edit);
        quote_context_free(&template->parts[i].quote_context);
    }
    free(template->parts);
    buffer_free(&template->text);
    typos_free(&template->typos);
    free(template);
}
