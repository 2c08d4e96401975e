#include "job/job_templates.h"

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

bool recipe_compile(struct recipe *recipe, const Wire__Job *spec, struct error *error)
{
    *recipe = (struct recipe){.spec = spec};
    recipe->command = template_command(spec->syntax, spec->command, spec->n_command, error);
    if (!recipe->command || !compile_text(spec, spec->workdir, &recipe->workdir, error) ||
        !compile_text(spec, spec->output, &recipe->output, error) ||
        !compile_list(spec, spec->transfers, spec->n_transfers, &recipe->transfers, error) ||
        !compile_list(spec, spec->returns, spec->n_returns, &recipe->returns, error))
        return false;
    if (recipe->output && !(template_uses(recipe->command) & TEMPLATE_OUT))
        return fail(error,
                    "with --output the command must write to {out}, as in 'sort {} > {out}'");
    return true;
}

unsigned recipe_uses(const struct recipe *recipe)
{
    return template_uses(recipe->command) | (recipe->workdir ? template_uses(recipe->workdir) : 0) |
           (recipe->output ? template_uses(recipe->output) : 0);
}

bool recipe_has_values(const Wire__Job *spec)
{
    const bool inherited = spec->stage && spec->stage->feed == WIRE__STAGE__FEED__EACH;
    return !spec->syntax->stream || (inherited && !spec->syntax->no_values);
}

struct template_values recipe_values(const struct recipe *recipe, const Wire__Task *task)
{
    struct template_values values = {.seq = task->seq, .slot = 1, .slots = 1};
    if (recipe_has_values(recipe->spec))
        values.args = (struct args){(const char *)task->args.data, task->args.len};
    return values;
}

void recipe_show(const struct recipe *recipe, const struct template_values *values,
                 struct buffer *text)
{
    struct template_values shown = *values;
    struct buffer name = {0};
    if (recipe->output) {
        template_expand(recipe->output, values, &name);
        shown.out = buffer_text(&name);
    }
    template_expand(recipe->command, &shown, text);
    buffer_free(&name);
}

void recipe_free(struct recipe *recipe)
{
    template_free(recipe->command);
    template_free(recipe->workdir);
    template_free(recipe->output);
    deque_free(&recipe->transfers, free_template);
    deque_free(&recipe->returns, free_template);
    *recipe = (struct recipe){0};
}
