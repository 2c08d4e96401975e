#include "job/job_templates.h"

#include "input/template/quote.h"

#include <string.h>

static bool compile_text(const Wire__Job *spec, const char *text, struct template **template,
                         struct error *error)
{
    *template = *text ? template_text(spec->syntax, text, error) : NULL;
    return !*text || *template;
}

static bool compile_list(const Wire__Job *spec, char *const *texts, size_t count,
                         struct deque *templates, struct error *error)
{
    for (size_t i = 0; i < count; i++) {
        struct template *template = template_text(spec->syntax, texts[i], error);
        if (!template)
            return false;
        deque_push_back(templates, template);
    }
    return true;
}

static void free_template(void *template)
{
    template_free(template);
}

bool job_templates_compile(struct job_templates *templates, const Wire__Job *spec,
                           struct error *error)
{
    *templates = (struct job_templates){.spec = spec};
    templates->command = template_command(spec->syntax, spec->command, spec->n_command, error);
    if (!templates->command)
        return error_about(error, "run");
    if (!compile_text(spec, spec->workdir, &templates->workdir, error))
        return error_about(error, "workdir work-dir wd");
    if (!compile_text(spec, spec->output, &templates->output, error))
        return error_about(error, "output");
    if (!compile_list(spec, spec->transfers, spec->n_transfers, &templates->transfers, error))
        return error_about(error, "transferfile transfer-file transfer-files transferfiles tf");
    if (!compile_list(spec, spec->returns, spec->n_returns, &templates->returns, error))
        return error_about(error, "return trc");
    if (templates->output && !(template_uses(templates->command) & TEMPLATE_OUT))
        return fail_about(error, "output",
                          "with --output the command must write to {out}, as in 'sort {} > {out}'");
    return true;
}

unsigned job_templates_uses(const struct job_templates *templates)
{
    return template_uses(templates->command) |
           (templates->workdir ? template_uses(templates->workdir) : 0) |
           (templates->output ? template_uses(templates->output) : 0);
}

bool job_templates_need_slot(const struct job_templates *templates)
{
    unsigned of_paths = (templates->workdir ? template_uses(templates->workdir) : 0) |
                        (templates->output ? template_uses(templates->output) : 0);
    for (size_t i = 0; i < templates->transfers.count; i++)
        of_paths |= template_uses(deque_at(&templates->transfers, i));
    for (size_t i = 0; i < templates->returns.count; i++)
        of_paths |= template_uses(deque_at(&templates->returns, i));
    return (of_paths & TEMPLATE_SLOT) || (template_uses(templates->command) & TEMPLATE_PADDED_SLOT);
}

bool job_templates_has_values(const Wire__Job *spec)
{
    const bool inherited = spec->stage && spec->stage->feed == WIRE__STAGE__FEED__EACH;
    return !spec->syntax->stream || (inherited && !spec->syntax->no_values);
}

struct template_values job_templates_values(const struct job_templates *templates,
                                            const Wire__Task *task)
{
    struct template_values values = {.seq = task->seq, .slot = 1, .slots = 1, .own = task->spec};
    values.stored = (struct args){(const char *)task->args.data, task->args.len};
    if (job_templates_has_values(templates->spec))
        values.args = values.stored;
    return values;
}

static bool has_own_command(const struct template_values *values)
{
    return values->own && values->own->n_command;
}

void job_templates_write_command(const struct job_templates *templates,
                                 const struct template_values *values, struct buffer *text)
{
    if (!has_own_command(values))
        template_expand(templates->command, values, text);
    for (size_t i = 0; values->own && i < values->own->n_command; i++) {
        buffer_add_text(text, i ? " " : "");
        if (values->own->is_line)
            buffer_add_text(text, values->own->command[i]);
        else
            quote_word_in(quote_dialect_of(templates->spec->syntax->shell), text,
                          values->own->command[i]);
    }
}

bool job_templates_write_words(const struct job_templates *templates,
                               const struct template_values *values, struct buffer *words)
{
    for (size_t i = 0; values->own && i < values->own->n_command; i++)
        buffer_add(words, values->own->command[i], strlen(values->own->command[i]) + 1);
    if (!has_own_command(values) && !template_expand_words(templates->command, values, words))
        return false;
    struct args rest = values->args;
    for (const char *data; templates->spec->executor && (data = args_next_data(&rest));)
        buffer_add(words, data, (size_t)(rest.data - data));
    return true;
}

void job_templates_show(const struct job_templates *templates, const struct template_values *values,
                        struct buffer *text)
{
    struct template_values shown = *values;
    struct buffer name = {0};
    if (templates->output) {
        template_expand(templates->output, values, &name);
        shown.out = buffer_text(&name);
    }
    job_templates_write_command(templates, &shown, text);
    buffer_free(&name);
}

void job_templates_free(struct job_templates *templates)
{
    template_free(templates->command);
    template_free(templates->workdir);
    template_free(templates->output);
    deque_free(&templates->transfers, free_template);
    deque_free(&templates->returns, free_template);
    *templates = (struct job_templates){0};
}
