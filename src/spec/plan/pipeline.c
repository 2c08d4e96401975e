#include "spec/plan/pipeline.h"

#include "base/console.h"
#include "spec/plan/cutting.h"
#include "wire/stage_id.h"

#include <stdlib.h>
#include <string.h>

bool pipeline_blame(const struct pipeline *pipeline, size_t index, struct error *error)
{
    const struct jobfile_stage *text = pipeline->stages[index].text;
    const struct jobfile_key *key = NULL;
    for (const char *at = error->keys; !key && at && *at; at += strcspn(at, " ")) {
        at += strspn(at, " -");
        char *name = alloc_bytes(at, strcspn(at, " "));
        key = jobfile_key(text, name);
        free(name);
    }
    return document_blame(pipeline->file.path, key ? key->line : text->line, error);
}

const char *pipeline_kind(const struct pipeline *pipeline)
{
    return pipeline->has_files ? "a file with inputs or outputs"
                               : "a job file on SSH hosts or ranks";
}

static void inherit(Wire__Job *spec, const Wire__Job *parent)
{
    Wire__Syntax *syntax = spec->syntax;
    syntax->width = parent->syntax->width;
    syntax->columns = parent->syntax->columns;
    syntax->n_columns = parent->syntax->n_columns;
    syntax->context = syntax->context || parent->syntax->context;
    if (!job_templates_has_values(parent))
        syntax->stream = syntax->no_values = true;
    if (spec->n_transfers)
        return;
    /* So that on another machine it has a directory of its own, with those files in it. */
    spec->transfers = parent->returns;
    spec->n_transfers = parent->n_returns;
}

/* Braces such as {} and {3} are then the command's own, as in find -exec or a regular expression.
 */
static void take_no_items(Wire__Syntax *syntax)
{
    static char unspellable[] = "\xff"; /* a job file is UTF-8 */
    syntax->mark_item = syntax->mark_no_extension = syntax->mark_base = syntax->mark_directory =
        syntax->mark_stem = syntax->mark_seq = syntax->mark_slot = unspellable;
    syntax->stream = syntax->no_values = true;
}

static bool plan_one(struct pipeline *pipeline, size_t index, enum pipeline_place where,
                     struct error *error)
{
    struct pipeline_stage *stage = &pipeline->stages[index];
    struct options *options = stage->options;
    Wire__Job *spec = &options->job;
    Wire__Stage *place = stage->text->place;
    if (place->feed == WIRE__STAGE__FEED__EACH) {
        const Wire__Job *parent = &pipeline->stages[place->parent].options->job;
        if (parent->copies > 1) {
            error_format(error, "each hands on one answer, but '%s' has copies; use after or agree",
                         parent->stage->name);
            return document_blame(pipeline->file.path, jobfile_key(stage->text, "each")->line,
                                  error);
        }
        inherit(spec, parent);
    }
    if (stage->is_single)
        take_no_items(spec->syntax);
    spec->syntax->has_files =
        pipeline->is_workflow && (spec->n_transfers || spec->n_returns || stage->has_inputs);
    spec->stage = place;
    options->pool = where != PIPELINE_HERE;
    options->submit = where == PIPELINE_SUBMIT;
    options->no_ledger = true;
    stage->planned = true;
    if (!plan_make(&stage->plan, options, false, error))
        return pipeline_blame(pipeline, index, error);
    stage->plan.presenter.trace = options->trace;
    place->slots = stage->plan.capacity->slots;
    place->transient = place->transient && !options->results && !options->files;
    if (place->feed == WIRE__STAGE__FEED__LINES)
        place->cutting = cutting_encode(options);
    return true;
}

bool pipeline_read(struct pipeline *pipeline, const char *path, const struct words *defaults,
                   bool has_hosts, struct error *error)
{
    *pipeline = (struct pipeline){.submit = WIRE__SUBMIT__INIT};
    if (!jobfile_read(&pipeline->file, path, error))
        return false;
    pipeline->count = pipeline->file.count;
    pipeline->stages = alloc_zeroed(pipeline->count, sizeof *pipeline->stages);
    for (size_t i = 0; i < pipeline->count; i++) {
        struct pipeline_stage *stage = &pipeline->stages[i];
        stage->text = &pipeline->file.stages[i];
        stage->has_inputs = jobfile_key(stage->text, "inputs");
        stage->has_outputs = jobfile_key(stage->text, "outputs");
        pipeline->has_files |= stage->has_inputs || stage->has_outputs;
    }
    pipeline->is_workflow = pipeline->has_files || has_hosts;
    for (size_t i = 0; i < pipeline->count; i++) {
        struct pipeline_stage *stage = &pipeline->stages[i];
        words_add(&stage->argv, "--plain");
        for (size_t k = 0; k < defaults->count; k++)
            words_add(&stage->argv, defaults->items[k]);
        if (!pipeline_read_keys(pipeline, i, error))
            return false;
    }
    return true;
}

bool pipeline_plan(struct pipeline *pipeline, enum pipeline_place place, struct error *error)
{
    /* A parent has a longer path than its child stages, so it comes first. */
    for (size_t length = pipeline->count; length; length--)
        for (size_t i = 0; i < pipeline->count; i++)
            if (pipeline->file.stages[i].place->path == length &&
                !plan_one(pipeline, i, place, error))
                return false;
    Wire__Submit *submit = &pipeline->submit;
    submit->spec = &pipeline->stages[0].options->job;
    submit->started_unix_us = pipeline->stages[0].plan.submit.started_unix_us;
    submit->later_stages = alloc_zeroed(pipeline->count, sizeof(Wire__Job *));
    for (size_t i = 1; i < pipeline->count; i++)
        submit->later_stages[submit->n_later_stages++] = &pipeline->stages[i].options->job;
    return true;
}

bool pipeline_open_lines(struct pipeline *pipeline, size_t index, char *path, struct error *error)
{
    struct plan *plan = &pipeline->stages[index].plan;
    struct options *options = plan->options;
    options->feed.sources[0].path = path;
    words_free(&options->blocks.paths);
    words_add(&options->blocks.paths, path);
    return plan_open_list(plan, error) || pipeline_blame(pipeline, index, error);
}

struct pipeline_reading {
    struct source *source;
    struct packer packer;
    uint64_t job;
    Wire__Offer *offer;
    struct error *error;
};

static void read_offer(void *context)
{
    struct pipeline_reading *reading = context;
    struct words *warnings = &reading->source->warnings;
    reading->offer =
        offer_reader_read(reading->source, &reading->packer, reading->job, 0, reading->error);
    console_say_each(warnings);
    words_free(warnings);
}

bool pipeline_offer(struct pipeline *pipeline, size_t index, struct store *store,
                    const struct pipeline_taker *taker, struct error *error)
{
    struct plan *plan = &pipeline->stages[index].plan;
    struct source *source = &plan->source;
    if (plan->submit.spec->stage->feed != WIRE__STAGE__FEED__ITEMS)
        return true;
    struct pipeline_reading reading = {
        source,
        {.job_templates = &plan->job_templates,
         .store = plan->options->pool || source->blocks ? store : NULL},
        stage_id_of(pipeline->submit.job, index),
        .error = error};
    bool taken = true;
    for (bool sealed = false; taken && !sealed;) {
        if (taker->aside)
            taker->aside(taker->context, read_offer, &reading);
        else
            read_offer(&reading);
        Wire__Offer *offer = reading.offer;
        sealed = offer && offer->seal;
        taken = offer ? taker->take(taker->context, offer, error)
                      : pipeline_blame(pipeline, index, error);
        offer_reader_free(offer, store);
    }
    packer_free(&reading.packer);
    return taken;
}

void pipeline_free(struct pipeline *pipeline)
{
    for (size_t i = 0; i < pipeline->count; i++) {
        struct pipeline_stage *stage = &pipeline->stages[i];
        if (stage->planned)
            plan_free(&stage->plan);
        options_free(stage->options);
        words_free(&stage->argv);
        words_free(&stage->cutting);
        words_free(&stage->shared);
    }
    free(pipeline->stages);
    free(pipeline->submit.later_stages);
    jobfile_free(&pipeline->file);
}
