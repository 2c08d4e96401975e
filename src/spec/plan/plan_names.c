#include "spec/plan/plan_names.h"

#include "base/console.h"

/* Adds the typos of every template of the run to all. */
static bool find_typos(const struct options *options, const Wire__Job *spec, struct typos *all,
                       struct error *error)
{
    struct words texts = {0};
    const char *const singles[] = {spec->output, spec->workdir, options->tag, options->results};
    for (size_t i = 0; i < COUNT_OF(singles); i++)
        if (singles[i])
            words_add(&texts, singles[i]);
    for (size_t i = 0; i < spec->n_transfers; i++)
        words_add(&texts, spec->transfers[i]);
    for (size_t i = 0; i < spec->n_returns; i++)
        words_add(&texts, spec->returns[i]);
    bool compiled = true;
    for (size_t i = 0; compiled && i <= texts.count; i++) {
        struct template *template =
            i == 0 ? template_command(spec->syntax, spec->command, spec->n_command, error)
                   : template_text(spec->syntax, texts.items[i - 1], error);
        compiled = template != NULL;
        if (compiled)
            typos_merge(all, template_typos(template));
        template_free(template);
    }
    words_free(&texts);
    return compiled;
}

bool plan_names_gather(struct options *options, struct error *error)
{
    struct typos typos = {0};
    const bool found = find_typos(options, &options->job, &typos, error);
    options->feed.names = typos.names;
    options->feed.needed_names = typos.needed_names;
    typos.names = typos.needed_names = (struct words){0};
    typos_free(&typos);
    return found || error_about(error, "run");
}

static bool judge(const struct plan *plan, const struct typos *typos, struct error *error)
{
    const struct feed *feed = plan->source.feed;
    const struct feed_options *input = &plan->options->feed;
    if (feed && feed_is_void(feed))
        return true;
    if (typos->mistakes.count > 0) {
        error_format(error, "%s", typos->mistakes.items[0]);
    } else if (feed && typos->lacks_column && (input->csv || input->colsep) &&
               feed_width(feed) == 1) {
        error_format(error, "the command uses several columns, but the input has 1; give its "
                            "separator with --colsep");
    } else {
        console_say_each(&typos->warnings);
        return true;
    }
    return (feed && feed_blame_start(feed, error)) ||
           error_about(error, typos->mistakes.count ? "run" : "colsep run");
}

bool plan_names_check(const struct plan *plan, struct error *error)
{
    struct typos typos = {0};
    const bool sound =
        find_typos(plan->options, plan->submit.spec, &typos, error) && judge(plan, &typos, error);
    typos_free(&typos);
    return sound || error_about(error, "run");
}
