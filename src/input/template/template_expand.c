/* Fills in a parsed template with one task's values. */
#include "input/template/template_parts.h"

#include "input/template/computed.h"
#include "input/template/handover.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { USUAL_VALUE_COUNT = 16 }; /* up to this many are indexed without allocating */

/* Commands that stand in for a task that cannot be written out. Every shell reads them alike. */
#define FAILING_COMMAND(reason) "/bin/sh -c 'echo \"muster: " reason "\" >&2; exit 1'"
static const char unsafe_value[] = FAILING_COMMAND(
    "this value cannot be quoted in arithmetic, in a parameter, after a backslash or in a "
    "here-document: assign it to a variable first");
static const char costly_pattern[] =
    FAILING_COMMAND("a --plus pattern takes too many steps on this value");
static const char missing_result[] =
    FAILING_COMMAND("a Perl expression was not evaluated for this task or this slot");

struct expansion {
    const struct template *template;
    const struct template_values *task;
    const char **values;
    size_t count;
    struct buffer *text;
    const char *failure;
    struct computed computed;
    size_t first_result; /* the index of the first value among those of the whole task */
};

static void add_value(struct expansion *expansion, const struct template_part *part,
                      const char *value)
{
    const size_t offset = expansion->text->size;
    if (expansion->template->names_block && !expansion->task->block_path &&
        part->placeholder.kind != PLACEHOLDER_OUT) {
        buffer_add_text(expansion->text, "$" HANDOVER_VARIABLE);
    } else if (!value) {
        if (!quote_context_allows_nothing(&part->quote_context))
            expansion->failure = unsafe_value;
    } else if (!edit_apply(part->placeholder.edit, value, expansion->text)) {
        expansion->failure = costly_pattern;
    } else if (!quote_context_apply(&part->quote_context, expansion->text, offset)) {
        expansion->failure = unsafe_value;
    }
}

static void add_spelling(const struct expansion *expansion, const struct template_part *part)
{
    buffer_add(expansion->text, expansion->template->text.data + part->offset, part->size);
}

static void add_result(struct expansion *expansion, const struct template_part *part, size_t index)
{
    bool unquoted = false;
    const char *result =
        computed_find(&expansion->computed, expansion->template->text.data + part->offset,
                      part->size, index, expansion->task->slot, &unquoted);
    const size_t offset = expansion->text->size;
    if (!result) {
        expansion->failure = missing_result;
        return;
    }
    buffer_add_text(expansion->text, result);
    if (!unquoted && !quote_context_apply(&part->quote_context, expansion->text, offset))
        expansion->failure = unsafe_value;
}

/* An expression has one result even where the task has no values. */
static void add_results(struct expansion *expansion, const struct template_part *part, size_t first,
                        size_t count)
{
    if (part->placeholder.kind == PLACEHOLDER_VALUES) {
        for (size_t i = 0; i == 0 || i < count; i++) {
            if (i > 0)
                buffer_add_byte(expansion->text, expansion->template->separator);
            add_result(expansion, part, expansion->first_result + first + i);
        }
    } else if (part->placeholder.column <= expansion->count || expansion->count == 0 ||
               expansion->template->stream) {
        add_result(expansion, part, 0);
    } else if (!quote_context_allows_nothing(&part->quote_context)) {
        expansion->failure = unsafe_value;
    }
}

static void add_column(struct expansion *expansion, const struct template_part *part)
{
    const struct placeholder *placeholder = &part->placeholder;
    const size_t index =
        placeholder->from_end ? expansion->count - placeholder->column : placeholder->column - 1;
    if (placeholder->column <= expansion->count)
        add_value(expansion, part, expansion->values[index]);
    else if (placeholder->beyond_width)
        add_spelling(expansion, part);
    else
        add_value(expansion, part, NULL);
}

static void add_names(struct expansion *expansion, const struct template_part *part,
                      struct args names)
{
    add_value(expansion, part, args_next_value(&names));
    for (const char *name; (name = args_next_value(&names));) {
        buffer_add_byte(expansion->text, expansion->template->separator);
        add_value(expansion, part, name);
    }
}

/* Pads number with zeros to the width of largest. */
static void add_number(struct buffer *text, uint64_t number, uint64_t largest)
{
    int digits = 1;
    for (; largest >= 10; largest /= 10)
        digits++;
    buffer_format(text, "%0*" PRIu64, digits, number);
}

/* Here {} stands for count values, starting at first. */
static void add_part(struct expansion *expansion, const struct template_part *part, size_t first,
                     size_t count)
{
    const struct template_values *task = expansion->task;
    const enum placeholder_kind kind = part->placeholder.kind;
    if (part->placeholder.code_offset) {
        add_results(expansion, part, first, count);
        return;
    }
    switch (kind) {
    case PLACEHOLDER_NONE:
    case PLACEHOLDER_HOST_VARIABLE:
    case PLACEHOLDER_LOGIN_VARIABLE:
    case PLACEHOLDER_HOST_GROUPS_VARIABLE:
    case PLACEHOLDER_ITEM_GROUPS_VARIABLE:
    case PLACEHOLDER_EMPTY:
        add_spelling(expansion, part);
        break;
    case PLACEHOLDER_VALUES:
        add_value(expansion, part, count ? expansion->values[first] : NULL);
        for (size_t i = 1; i < count; i++) {
            buffer_add_byte(expansion->text, expansion->template->separator);
            add_value(expansion, part, expansion->values[first + i]);
        }
        break;
    case PLACEHOLDER_COLUMN:
        add_column(expansion, part);
        break;
    case PLACEHOLDER_OUT:
        add_value(expansion, part, task->out);
        break;
    case PLACEHOLDER_INPUTS:
    case PLACEHOLDER_OUTPUTS:
        add_names(expansion, part, kind == PLACEHOLDER_INPUTS ? task->inputs : task->outputs);
        break;
    case PLACEHOLDER_SEQ:
    case PLACEHOLDER_PADDED_SEQ:
        add_number(expansion->text, task->seq, kind == PLACEHOLDER_PADDED_SEQ ? task->total : 0);
        break;
    case PLACEHOLDER_TOTAL:
        add_number(expansion->text, task->total, 0);
        break;
    case PLACEHOLDER_SLOT:
    case PLACEHOLDER_PADDED_SLOT:
    case PLACEHOLDER_SLOT_VARIABLE:
        add_number(expansion->text, task->slot, kind == PLACEHOLDER_PADDED_SLOT ? task->slots : 0);
        break;
    }
}

static void add_repeated(struct expansion *expansion, const struct template_part *parts)
{
    for (size_t value = 0; value < expansion->count; value++) {
        if (value > 0)
            buffer_add_byte(expansion->text, expansion->template->separator);
        for (size_t i = 0; i < parts->repeated_parts; i++)
            add_part(expansion, &parts[i], value, 1);
    }
}

/* With -q and no values, a {} that is a whole word gives no word, rather than an empty one. */
static bool is_vanishing_word(const struct expansion *expansion, size_t index)
{
    const struct template *template = expansion->template;
    const struct template_part *part = &template->parts[index];
    return expansion->count == 0 && template->separator == '\0' && index > 0 &&
           part->placeholder.kind == PLACEHOLDER_VALUES && !part->placeholder.code_offset &&
           template->text.data[part->offset - 1] == '\0' &&
           template->text.data[part->offset + part->size] == '\0';
}

static void add_parts(struct expansion *expansion)
{
    const struct template *template = expansion->template;
    const size_t count =
        expansion->count < template->append_below ? template->count : template->own_count;
    for (size_t i = 0; i < count; i++) {
        const struct template_part *part = &template->parts[i];
        if (part->repeated_parts > 0 && expansion->count > 1) {
            add_repeated(expansion, part);
            i += part->repeated_parts - 1;
        } else if (is_vanishing_word(expansion, i)) {
            buffer_resize(expansion->text, expansion->text->size - 1);
        } else {
            add_part(expansion, part, 0, expansion->count);
        }
    }
}

/* For -q: quotes each of the NUL-separated words from offset on. */
static void quote_words(enum quote_dialect dialect, struct buffer *text, size_t offset)
{
    const size_t size = text->size - offset;
    char *words = alloc_bytes(buffer_text(text) + offset, size);
    buffer_resize(text, offset);
    for (size_t at = 0; at <= size; at += strlen(words + at) + 1) {
        if (at > 0)
            buffer_add_byte(text, ' ');
        quote_word_in(dialect, text, words + at);
    }
    free(words);
}

/* A file's name is made from one record of a task at a time. */
static void find_results(struct expansion *expansion)
{
    const struct template_values *task = expansion->task;
    const struct args stored = task->stored.size ? task->stored : task->args;
    const uintptr_t offset = (uintptr_t)task->args.data - (uintptr_t)stored.data;
    expansion->computed = computed_index(stored);
    if (offset < stored.size && !expansion->template->no_values)
        expansion->first_result = args_count_values((struct args){stored.data, offset});
}

/* Returns the command to run in its place, or NULL. */
static const char *expand(const struct template *template, const struct template_values *values,
                          struct buffer *text)
{
    const char *usual[USUAL_VALUE_COUNT] = {""}; /* a block has this one value */
    if (values->block_path)
        usual[0] = values->block_path;
    struct args rest = template->no_values ? (struct args){0} : values->args;
    const size_t count = args_count_values(rest);
    const char **index = count > COUNT_OF(usual) ? alloc_zeroed(count, sizeof *index) : usual;
    for (size_t i = 0; i < count; i++)
        index[i] = args_next_value(&rest);

    struct expansion expansion = {.template = template,
                                  .task = values,
                                  .values = index,
                                  .count = template->stream && !count ? 1 : count,
                                  .text = text};
    if (template->uses & TEMPLATE_PERL)
        find_results(&expansion);
    buffer_reserve(text, 0);
    add_parts(&expansion);
    computed_free(&expansion.computed);
    if (index != usual)
        free(index);
    return expansion.failure;
}

void template_expand(const struct template *template, const struct template_values *values,
                     struct buffer *text)
{
    const size_t offset = text->size;
    const char *failure = expand(template, values, text);
    if (failure && template->is_command) {
        buffer_resize(text, offset);
        buffer_add_text(text, failure);
    } else if (template->separator == '\0') {
        quote_words(template->dialect, text, offset);
    }
}

bool template_expand_words(const struct template *template, const struct template_values *values,
                           struct buffer *words)
{
    const bool expanded = !expand(template, values, words);
    buffer_add_byte(words, '\0');
    return expanded;
}

bool template_has_columns(const struct template *template)
{
    for (size_t i = 0; i < template->count; i++)
        if (template->parts[i].placeholder.kind == PLACEHOLDER_COLUMN)
            return true;
    return false;
}

bool template_admits(const struct template *template, struct args args)
{
    for (const char *value; template->filters && (value = args_next_value(&args));) {
        struct args rest = args;
        for (const char *later; (later = args_next_value(&rest));) {
            const int order = strcmp(value, later);
            if (order == 0 || (order > 0 && (template->filters & PLACEHOLDER_ASCENDING)))
                return false;
        }
    }
    return true;
}
