#include "client/input/evaluator.h"

#include "input/template/computed.h"
#include "input/template/placeholder.h"

#include <stdlib.h>
#include <string.h>

struct expression {
    char *spelling;
    struct placeholder placeholder; /* without its edit */
    size_t number;
};

struct filter {
    size_t number;
    struct deque values; /* a template for each replacement string in it */
};

static bool is_known(const struct evaluator *evaluator, const char *spelling, size_t size)
{
    for (size_t i = 0; i < evaluator->expressions.count; i++) {
        const struct expression *expression = deque_at(&evaluator->expressions, i);
        if (expression->placeholder.size == size && !memcmp(expression->spelling, spelling, size))
            return true;
    }
    return false;
}

bool evaluator_add_template(struct evaluator *evaluator, const struct template *template,
                            struct error *error)
{
    const struct placeholder *placeholder;
    const char *spelling;
    for (size_t at = 0;
         template && (placeholder = template_next_expression(template, &at, &spelling));) {
        if (is_known(evaluator, spelling, placeholder->size))
            continue;
        struct expression *expression = alloc_zeroed(1, sizeof *expression);
        expression->spelling = alloc_bytes(spelling, placeholder->size);
        expression->placeholder = *placeholder;
        deque_push_back(&evaluator->expressions, expression);
        evaluator->uses |= placeholder->perl_uses;
        char *code = alloc_bytes(spelling + placeholder->code_offset,
                                 placeholder->size - placeholder->code_offset - strlen("=}"));
        const bool defined =
            perl_helper_define(&evaluator->helper, code, &expression->number, error);
        free(code);
        if (!defined)
            return false;
    }
    return true;
}

/* Follows the quotes of a filter, to know a string in single quotes. Perl puts no variable into
 * such a string, so one that has a replacement string gets double quotes instead. */
struct filter_scan {
    struct buffer code;
    char quote;
    size_t string_start;
    struct buffer doubled; /* the string so far, for double quotes */
    bool has_value;
};

/* Returns how many bytes it took. */
static size_t scan_byte(struct filter_scan *scan, const char *at)
{
    const size_t size = at[0] == '\\' && at[1] && strchr("\\'\"", at[1]) ? 2 : 1;
    buffer_add(&scan->code, at, size);
    if (size == 1 && !scan->quote && strchr("'\"", *at)) {
        scan->quote = *at;
        scan->string_start = scan->code.size - 1;
        scan->has_value = false;
        buffer_clear(&scan->doubled);
    } else if (size == 1 && *at == scan->quote) {
        if (scan->quote == '\'' && scan->has_value) {
            buffer_resize(&scan->code, scan->string_start);
            buffer_format(&scan->code, "\"%s\"", buffer_text(&scan->doubled));
        }
        scan->quote = '\0';
    } else {
        buffer_format(&scan->doubled, "%s%s%c", size == 2 && at[1] == '"' ? "\\\\" : "",
                      strchr("\\\"$@", at[size - 1]) ? "\\" : "", at[size - 1]);
    }
    return size;
}

static bool add_value(struct evaluator *evaluator, struct filter *filter,
                      const Wire__Syntax *syntax, const char *spelling, size_t size,
                      struct error *error)
{
    char *text = alloc_bytes(spelling, size);
    struct template *template = template_text(syntax, text, error);
    free(text);
    if (!template)
        return false;
    deque_push_back(&filter->values, template);
    evaluator->uses |= template_uses(template);
    if (template_uses(template) & TEMPLATE_SLOT)
        return fail(error, "--filter cannot use the slot, which a task gets only when it starts");
    return evaluator_add_template(evaluator, template, error);
}

bool evaluator_add_filter(struct evaluator *evaluator, const Wire__Syntax *syntax, const char *text,
                          struct error *error)
{
    struct filter *filter = alloc_zeroed(1, sizeof *filter);
    deque_push_back(&evaluator->filters, filter);
    evaluator->uses |=
        placeholder_perl_uses(text, strlen(text)) & (TEMPLATE_TOTAL | TEMPLATE_TIMELY);
    struct filter_scan scan = {0};
    bool valid = true;
    for (size_t at = 0; valid && text[at];) {
        struct placeholder placeholder;
        valid = placeholder_parse(syntax, text, at, &placeholder, error);
        edit_free(placeholder.edit);
        if (!valid || placeholder.kind == PLACEHOLDER_NONE || placeholder.beyond_width) {
            at += scan_byte(&scan, text + at);
            continue;
        }
        buffer_format(&scan.code, PERL_HELPER_VALUE_FORMAT, filter->values.count);
        buffer_format(&scan.doubled, PERL_HELPER_VALUE_FORMAT, filter->values.count);
        scan.has_value = true;
        valid = add_value(evaluator, filter, syntax, text + at, placeholder.size, error);
        at += placeholder.size;
    }
    valid = valid &&
            perl_helper_define(&evaluator->helper, buffer_text(&scan.code), &filter->number, error);
    buffer_free(&scan.code);
    buffer_free(&scan.doubled);
    return valid;
}

bool evaluator_is_empty(const struct evaluator *evaluator)
{
    return !evaluator->expressions.count && !evaluator->filters.count;
}

/* Returns how many it added. A task without values has one that is empty. */
static size_t add_values(struct perl_helper *helper, const struct placeholder *placeholder,
                         struct args args)
{
    const size_t count = args_count_values(args);
    const size_t column =
        placeholder->from_end ? count + 1 - placeholder->column : placeholder->column;
    size_t added = count == 0;
    if (count == 0)
        perl_helper_add(helper, "", 0);
    for (size_t i = 1; i <= count; i++) {
        const char *value = args_next_value(&args);
        if (placeholder->kind == PLACEHOLDER_VALUES || i == column) {
            perl_helper_add(helper, value, strlen(value));
            added++;
        }
    }
    return added;
}

static bool evaluate(struct evaluator *evaluator, const struct expression *expression,
                     struct perl_task task, bool *skipped, struct error *error)
{
    struct perl_helper *helper = &evaluator->helper;
    const uint32_t slots = expression->placeholder.perl_uses & TEMPLATE_SLOT ? task.slots : 0;
    for (task.slot = 1; task.slot == 1 || task.slot <= slots; task.slot++) {
        perl_helper_begin(helper, PERL_EDIT, expression->number, &task);
        const size_t count = add_values(helper, &expression->placeholder, task.args);
        if (task.slot == 1)
            computed_add_heading(&evaluator->results, expression->spelling, count, slots);
        if (!perl_helper_run(helper, skipped, error))
            return false;
        for (size_t i = 0; i < count; i++) {
            const struct perl_result result = perl_helper_take(helper);
            if (memchr(result.data, '\0', result.size))
                return fail(error, "%.200s gave a NUL, which no command can hold",
                            expression->spelling);
            computed_add_result(&evaluator->results, result.data, result.size, result.unquoted);
        }
    }
    return true;
}

static struct perl_task task_of(const struct evaluator *evaluator, uint64_t seq,
                                const struct buffer *args)
{
    return (struct perl_task){seq, 1, evaluator->slots, evaluator->total,
                              evaluator->no_values ? (struct args){0} : args_of(args)};
}

bool evaluator_compute(struct evaluator *evaluator, uint64_t seq, struct buffer *args,
                       bool *skipped, struct error *error)
{
    *skipped = false;
    buffer_clear(&evaluator->results);
    for (size_t i = 0; i < evaluator->expressions.count; i++)
        if (!evaluate(evaluator, deque_at(&evaluator->expressions, i),
                      task_of(evaluator, seq, args), skipped, error))
            return false;
    if (evaluator->results.size)
        buffer_add(args, evaluator->results.data, evaluator->results.size);
    return true;
}

bool evaluator_judge(struct evaluator *evaluator, uint64_t seq, struct buffer *args, bool *skipped,
                     struct error *error)
{
    if (!evaluator_compute(evaluator, seq, args, skipped, error))
        return false;
    const struct perl_task task = task_of(evaluator, seq, args);
    const struct template_values values = {
        .args = task.args, .stored = args_of(args), .seq = seq, .total = task.total};
    for (size_t i = 0; i < evaluator->filters.count && !*skipped; i++) {
        const struct filter *filter = deque_at(&evaluator->filters, i);
        perl_helper_begin(&evaluator->helper, PERL_TEST, filter->number, &task);
        for (size_t k = 0; k < filter->values.count; k++) {
            buffer_clear(&evaluator->results);
            template_expand(deque_at(&filter->values, k), &values, &evaluator->results);
            perl_helper_add(&evaluator->helper, evaluator->results.data, evaluator->results.size);
        }
        if (!perl_helper_run(&evaluator->helper, skipped, error))
            return false;
    }
    return true;
}

void evaluator_free(struct evaluator *evaluator)
{
    for (struct expression *expression; (expression = deque_pop_front(&evaluator->expressions));) {
        free(expression->spelling);
        free(expression);
    }
    for (struct filter *filter; (filter = deque_pop_front(&evaluator->filters)); free(filter)) {
        for (struct template *template; (template = deque_pop_front(&filter->values));)
            template_free(template);
        deque_free(&filter->values, NULL);
    }
    deque_free(&evaluator->expressions, NULL);
    deque_free(&evaluator->filters, NULL);
    perl_helper_free(&evaluator->helper);
    buffer_free(&evaluator->results);
}
