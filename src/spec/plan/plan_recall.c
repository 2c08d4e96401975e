#include "spec/plan/plan_recall.h"

#include "base/text.h"
#include "client/output/results_table.h"
#include "input/sources/label.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

bool plan_recall(struct plan *plan, struct error *error)
{
    const struct options *options = plan->options;
    struct source *source = &plan->source;
    struct declared *declared = &source->declared;
    source->history = history_new();
    if (options->resume == OPTIONS_RETRY_FAILED)
        return true;
    *declared =
        (struct declared){&plan->job_templates, .returns = plan->has_hosts || options->pool};
    const char *results = options->results;
    if (results && !results_table_is_named(results)) {
        declared->results = results_open(results, options->job.syntax, true, error);
        if (!declared->results)
            return false;
    } else if (results && !text_begins(results, "-.") && access(results, F_OK) != 0 &&
               errno == ENOENT) {
        declared->lost_table = results;
    }
    /* Batches are numbered on from the last, so theirs never meet. */
    if (!source->fill && (options->host_groups || declared_uses_seq(declared) ||
                          (job_templates_uses(&plan->job_templates) & TEMPLATE_SEQ)))
        source->key = SOURCE_BY_PLACE;
    return true;
}

void plan_recall_token(struct plan *plan, const Wire__Job *past)
{
    plan->options->feed.shuffle_seed = plan->submit.spec->token = past->token;
}

bool plan_recall_names_moved(const struct plan *plan, const Wire__Job *past)
{
    const Wire__Syntax *now = plan->submit.spec->syntax, *then = past->syntax;
    for (size_t i = 0; then && i < now->n_columns; i++) {
        const char *name = now->columns[i];
        if (!*name || (i < then->n_columns && strcmp(name, then->columns[i]) == 0))
            continue;
        for (size_t k = 0; k < then->n_columns; k++)
            if (k != i && label_matches(then->columns[k], name, strlen(name)))
                return true;
    }
    return false;
}
