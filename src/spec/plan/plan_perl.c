/* Prepares what the client works out for each task as it reads it: Perl expressions, --filter and
 * the files of --template. */
#include "base/file.h"
#include "spec/plan/plan.h"
#include "wire/proto.h"

#include <stdlib.h>
#include <string.h>

enum { TEMPLATE_MAX_BYTES = 16 << 20 };

/* The text may be NULL. */
static bool rewrite(struct plan *plan, const char **text, struct error *error)
{
    char *rewritten = *text ? rules_rewrite(&plan->options->rules, *text, error) : NULL;
    if (rewritten)
        *text = plan_keep(plan, rewritten);
    return rewritten || !*text;
}

/* The options own these texts. */
static bool rewrite_each(struct plan *plan, char **texts, size_t count, struct error *error)
{
    for (size_t i = 0; i < count; i++) {
        char *rewritten = rules_rewrite(&plan->options->rules, texts[i], error);
        if (!rewritten)
            return false;
        free(texts[i]);
        texts[i] = rewritten;
    }
    return true;
}

bool plan_perl_rewrite(struct plan *plan, struct error *error)
{
    struct options *options = plan->options;
    Wire__Job *spec = &options->job;
    if (spec->syntax->verbatim)
        return true;
    for (size_t i = 0; i < spec->n_command; i++)
        words_add(&plan->command, spec->command[i]);
    if (!rules_rewrite_words(&options->rules, &plan->command, error))
        return error_about(error, "run");
    spec->command = plan->command.items;
    spec->n_command = plan->command.count;
    if (!options->rules.definitions.count && !options->rules.parens)
        return true;
    const char *workdir = spec->workdir, *output = spec->output;
    const bool rewritten =
        rewrite(plan, &workdir, error) && rewrite(plan, &output, error) &&
        rewrite(plan, &options->tag, error) && rewrite(plan, &options->results, error) &&
        rewrite_each(plan, spec->transfers, spec->n_transfers, error) &&
        rewrite_each(plan, spec->returns, spec->n_returns, error) &&
        rewrite_each(plan, options->filters.items, options->filters.count, error);
    spec->workdir = proto_borrow(workdir);
    spec->output = proto_borrow(output);
    return rewritten;
}

static bool add_template_file(struct plan *plan, const char *typed, struct error *error)
{
    char *path = alloc_bytes(typed, strcspn(typed, "="));
    struct buffer contents = {0};
    bool added = file_read_all(path, TEMPLATE_MAX_BYTES, &contents) ||
                 fail_errno(error, "cannot read the template %s", path);
    const char *name = strchr(typed, '=') + 1, *text = buffer_text(&contents);
    added = added &&
            (strlen(text) == contents.size || fail(error, "the template %s holds a NUL", path)) &&
            rewrite(plan, &name, error) && rewrite(plan, &text, error) &&
            task_templates_add(&plan->source.task_templates, plan->submit.spec->syntax, name, text,
                               error);
    buffer_free(&contents);
    free(path);
    return added;
}

static bool add_all(struct evaluator *evaluator, const struct deque *templates, struct error *error)
{
    for (size_t i = 0; i < templates->count; i++)
        if (!evaluator_add_template(evaluator, deque_at(templates, i), error))
            return false;
    return true;
}

static unsigned uses_of_all(const struct deque *templates)
{
    unsigned uses = 0;
    for (size_t i = 0; i < templates->count; i++)
        uses |= template_uses(deque_at(templates, i));
    return uses;
}

static bool add_expressions(struct plan *plan, struct error *error)
{
    const struct options *options = plan->options;
    const Wire__Syntax *syntax = plan->submit.spec->syntax;
    const struct job_templates *templates = &plan->job_templates;
    struct evaluator *evaluator = &plan->source.evaluator;
    struct template *results =
        template_text(syntax, options->results ? options->results : "", error);
    const struct template *const singles[] = {templates->command, templates->workdir,
                                              templates->output, plan->presenter.tag, results};
    bool added = results != NULL;
    for (size_t i = 0; added && i < COUNT_OF(singles); i++)
        added = evaluator_add_template(evaluator, singles[i], error);
    template_free(results);
    for (size_t i = 0; added && i < options->filters.count; i++)
        added = evaluator_add_filter(evaluator, syntax, options->filters.items[i], error);
    return added && add_all(evaluator, &templates->transfers, error) &&
           add_all(evaluator, &templates->returns, error) &&
           add_all(evaluator, &plan->source.task_templates.templates, error);
}

bool plan_perl(struct plan *plan, struct error *error)
{
    const struct options *options = plan->options;
    const Wire__Job *spec = plan->submit.spec;
    struct source *source = &plan->source;
    struct evaluator *evaluator = &source->evaluator;
    source->task_templates.has_one_slot = options->templates.count && options->jobs &&
                                          strcmp(options->jobs, "1") == 0 && !plan->has_hosts &&
                                          !spec->needs_total && !options->spreader.mode;
    for (size_t i = 0; i < options->templates.count; i++)
        if (!add_template_file(plan, options->templates.items[i], error))
            return false;
    if (!add_expressions(plan, error))
        return error_about(error, "run");
    if (evaluator_is_empty(evaluator) && !options->templates.count)
        return true;
    source->task_templates.cleans_up = options->cleans_up;
    evaluator->no_values = spec->syntax->no_values || spec->syntax->stream;
    evaluator->slots = plan->capacity->slots;
    if (options->filters.count || (evaluator->uses & TEMPLATE_SKIP))
        plan->submit.expected = 0;
    /* Those number their tasks without gaps, or have tasks that no client reads. */
    if (spec->stage || spec->graph || spec->together)
        return fail_about(
            error, "run",
            "Perl expressions, --filter and --template do not work in a job file or a "
            "graph, or with --together; --plus has {%%suffix} and {/old/new}");
    if ((evaluator->uses | uses_of_all(&source->task_templates.templates)) & TEMPLATE_TOTAL) {
        source->counts_first = true;
        if (!source->feed && options->resume != OPTIONS_RETRY_FAILED)
            return fail(error, "total_jobs() needs a list, and not a stream");
    }
    if (!(evaluator->uses & TEMPLATE_SLOT) || !(options->pool || plan->has_hosts))
        return true;
    if (!options->jobs || options->jobs[strspn(options->jobs, "0123456789")])
        return fail(error, "on other machines, slot() needs -j with a plain number");
    return options_slots(options->jobs, 1, &evaluator->slots, error);
}
