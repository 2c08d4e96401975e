/* Turns the keys of a job file's stage into options of `muster run`, and refuses those that a stage
 * cannot have. */
#include "spec/options/options_table.h"
#include "spec/plan/pipeline.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

/* Each list has the options' usual names, with a space around each. */
static const char own_keys[] = " name run items items-from after each inputs outputs ";
static const char cutting_keys[] =
    " link null delimiter colsep csv header skip-first-line no-run-if-empty E eof trim shuf"
    " max-args max-replace-args L max-lines max-chars xargs m X pipe pipepart cat fifo block"
    " recstart recend regexp remove-rec-sep ";
static const char sending_keys[] = " transfer transferfile trc ";
/* A workflow is one job. Its tasks have these from that job, and cannot have the next at all. */
static const char shared_keys[] = " halt nice delay load memfree term-seq setup source"
                                  " cflags lock seats priority process-slot-var ";
static const char no_workflow_keys[] = " function agree compare copies speculate balance workdir"
                                       " pipepart cat fifo ";
static const char returning_keys[] = " output return trc ";
/* These are about a whole run, and mean nothing for one stage of it. */
static const char refused_keys[] =
    " pool ledger no-ledger resume resume-from resume-failed retry-failed have sshlogin "
    "sshloginfile"
    " ssh arg-file arg-sep arg-file-sep ungroup line-buffer dry-run shell-quote progress eta bar"
    " together open after-any max-running stop-before tmpdir profile plain help version citation "
    "min-version "
    "number-of-cpus "
    "number-of-cores"
    " number-of-threads max-line-length-allowed number-of-sockets record-env show-limits semaphore"
    " semaphore-timeout semaphore-name fg bg wait onall nonall ssh-delay _parset tty open-tty color"
    " color-failed ctag ctagstring interactive limit noswap memsuspend round-robin tee shard bin"
    " group-by block-timeout filter template rpl parens session use-sockets-instead-of-threads"
    " shell-completion use-cores-instead-of-threads use-cpus-instead-of-cores"
    " latest-line hostgroups rsync-opts linkinputsource embed bug debug ";

static bool is_among(const char *list, const char *name, size_t size)
{
    char *spaced = alloc_format(" %.*s ", (int)size, name);
    const bool found = size && !memchr(name, ' ', size) && strstr(list, spaced);
    free(spaced);
    return found;
}

static bool is_in(const char *list, const struct options_row *row)
{
    return is_among(list, row->names, strcspn(row->names, " "));
}

/* A key may not be abbreviated, since a later version could make it ambiguous. */
static const struct options_row *find_row(const char *name, struct error *error)
{
    const struct options_row *row = name[0] && !name[1] ? options_table_find_short(name[0], error)
                                                        : options_table_find_long(name, error);
    char *names = alloc_format(" %s ", row ? row->names : "");
    const bool exact = is_among(names, name, strlen(name));
    free(names);
    if (!exact && (row || error->code != ERROR_UNSUPPORTED))
        error_format(error,
                     "unknown key '%s': a stage takes name, run, items, items-from, after, each, "
                     "inputs, outputs "
                     "and the options of `muster run`, in full and without their dashes",
                     name);
    return exact ? row : NULL;
}

static bool is_one_of(const char *text, const char *first, const char *second)
{
    return strcasecmp(text, first) == 0 || strcasecmp(text, second) == 0;
}

static bool spell(const struct options_row *row, const struct jobfile_key *key, const char *value,
                  struct words *words, struct error *error)
{
    const bool is_short = !key->name[1], needs_value = row->form == OPTIONS_READS_VALUE;
    const char *dashes = is_short ? "-" : "--";
    if (!needs_value && is_one_of(value, "false", "no"))
        return true;
    if (!needs_value && is_one_of(value, "true", "yes"))
        words_adopt(words, alloc_format("%s%s", dashes, key->name));
    else if (!row->read)
        return fail(error, "%s is true or false, not '%s'", key->name, value);
    else
        words_adopt(words, alloc_format("%s%s%s%s", dashes, key->name, is_short ? "" : "=", value));
    if (is_short && needs_value && !*value)
        words_add(words, "");
    return true;
}

static bool check_fit(const struct options_row *row, const struct jobfile_key *key,
                      Wire__Stage__Feed feed, struct error *error)
{
    if (is_in(refused_keys, row))
        return fail(error, "%s is an option of `muster run` that a stage cannot have%s", key->name,
                    is_in(" arg-file ", row) ? "; use items-from" : "");
    if (key->is_list && row->read != options_read_list && row->read != options_read_amount)
        return fail(error, "%s takes one value, and no list", key->name);
    if (feed != WIRE__STAGE__FEED__ITEMS && is_in(sending_keys, row))
        return fail(error,
                    "%s needs a stage with its own items; use basefile, or each to get the "
                    "files that another stage returns",
                    key->name);
    if (feed == WIRE__STAGE__FEED__LINES && is_in(" header ", row))
        return fail(error, "header needs a stage with its own items");
    const bool hides_items = is_in(" pipe ", row) || (is_in(" max-args max-replace-args ", row) &&
                                                      strcmp(key->values.items[0], "0") == 0);
    return feed != WIRE__STAGE__FEED__EACH || !is_in(cutting_keys, row) || hides_items ||
           fail(error, "%s cuts input into tasks, but each gives this stage its tasks", key->name);
}

static bool check_workflow_fit(const struct pipeline *pipeline, const struct options_row *row,
                               const struct jobfile_key *key, struct error *error)
{
    if (is_in(no_workflow_keys, row) || is_in(returning_keys, row))
        return fail(error, "%s cannot have %s%s", pipeline_kind(pipeline), key->name,
                    is_in(returning_keys, row) ? "; use outputs" : "");
    return !is_in(" timeout ", row) || !strchr(key->values.items[0], '%') ||
           fail(error, "in %s, timeout takes a time, as in 5m", pipeline_kind(pipeline));
}

static bool add_option(const struct pipeline *pipeline, struct pipeline_stage *stage,
                       const struct jobfile_key *key, struct error *error)
{
    const struct options_row *row = find_row(key->name, error);
    if (!row || !check_fit(row, key, stage->text->place->feed, error) ||
        (pipeline->is_workflow && !check_workflow_fit(pipeline, row, key, error)))
        return false;
    stage->has_jobs |= is_in(" jobs max-procs ", row);
    const size_t first = stage->argv.count;
    for (size_t i = 0; i < key->values.count; i++)
        if (!spell(row, key, key->values.items[i], &stage->argv, error))
            return false;
    struct words *part = is_in(cutting_keys, row)  ? &stage->cutting
                         : is_in(shared_keys, row) ? &stage->shared
                                                   : NULL;
    for (size_t i = first; part && i < stage->argv.count; i++)
        words_add(part, stage->argv.items[i]);
    return true;
}

static bool add_files(struct pipeline_stage *stage, const struct jobfile_key *key,
                      struct error *error)
{
    const bool are_outputs = strcmp(key->name, "outputs") == 0;
    if (are_outputs && !key->values.count)
        return fail(error, "outputs names no file; a stage that makes none leaves the key out");
    for (size_t i = 0; i < key->values.count; i++) {
        if (!key->values.items[i][0])
            return fail(error, "%s has an empty name", key->name);
        words_adopt(&stage->argv, alloc_format("--%s=%s", are_outputs ? "return" : "transferfile",
                                               key->values.items[i]));
    }
    return true;
}

static bool has_text(const struct jobfile_key *key, const char *text)
{
    for (size_t i = 0; key && i < key->values.count; i++)
        if (strstr(key->values.items[i], text))
            return true;
    return false;
}

/* A stage with files that comes after another takes its lines only if it has a use for them. */
static bool is_single(const struct pipeline_stage *stage)
{
    const struct jobfile_stage *text = stage->text;
    if (text->place->feed != WIRE__STAGE__FEED__LINES || !(stage->has_inputs || stage->has_outputs))
        return false;
    return !text->place->n_after ||
           !(stage->cutting.count || has_text(jobfile_key(text, "inputs"), "{") ||
             has_text(jobfile_key(text, "outputs"), "{") ||
             (!stage->has_outputs && has_text(jobfile_key(text, "run"), "{}")));
}

static bool check_single(const struct jobfile_stage *text, size_t *line, struct error *error)
{
    const struct jobfile_key *keys[] = {jobfile_key(text, "inputs"), jobfile_key(text, "outputs")};
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        if (!has_text(keys[i], "{"))
            continue;
        *line = keys[i]->line;
        return fail(error,
                    "%s has a replacement string, but the stage '%s' has no items; give it "
                    "items, items-from, after or each",
                    keys[i]->name, text->place->name);
    }
    return true;
}

/* Items are appended to it, so the newline that ends a block of YAML must go. */
static bool add_command(struct pipeline_stage *stage, const struct jobfile_key *run,
                        struct error *error)
{
    if (run->is_list)
        return fail(error, "run takes one command line; put it in quotes if it begins with [");
    const char *command = run->values.items[0];
    size_t size = strlen(command);
    while (size && isspace((unsigned char)command[size - 1]))
        size--;
    words_adopt(&stage->argv, alloc_bytes(command, size));
    return size || fail(error, "run lacks a command");
}

static bool add_words(const struct pipeline *pipeline, struct pipeline_stage *stage, size_t *line,
                      struct error *error)
{
    const struct jobfile_stage *text = stage->text;
    for (const struct jobfile_key *key = text->keys; key < text->keys + text->key_count; key++) {
        *line = key->line;
        if (!is_among(own_keys, key->name, strlen(key->name)) &&
            !add_option(pipeline, stage, key, error))
            return false;
        if (is_among(" inputs outputs ", key->name, strlen(key->name)) &&
            !add_files(stage, key, error))
            return false;
    }
    stage->is_single = is_single(stage);
    if (stage->is_single && !check_single(text, line, error))
        return false;
    *line = text->line;
    const struct jobfile_key *run = jobfile_key(text, "run");
    const struct jobfile_key *files = jobfile_key(text, "items-from");
    if (!run && !jobfile_key(text, "function"))
        return fail(error, "the stage '%s' has no run", text->place->name);
    if (text->place->feed == WIRE__STAGE__FEED__LINES && !text->place->n_after && !stage->is_single)
        return fail(error, "the stage '%s' has no items; give it items, items-from, after or each",
                    text->place->name);
    if (files && !files->values.count) {
        *line = files->line;
        return fail(error, "items-from names no file");
    }
    for (size_t i = 0; i < (files ? files->values.count : 1); i++)
        words_adopt(&stage->argv,
                    alloc_format("--arg-file=%s", files ? files->values.items[i] : "/dev/null"));
    words_add(&stage->argv, "--");
    *line = run ? run->line : *line;
    return !run || add_command(stage, run, error);
}

/* Not by way of argv, where an item ::: would begin another list. */
static bool add_items(struct options *options, const struct jobfile_key *items, struct error *error)
{
    if (!items->is_list)
        return fail(error, "items takes a list, as in [1, 2, 3]; items-from takes a file");
    if (options->job.syntax->stream)
        return fail(error, "a stream is cut from a file, so use items-from");
    struct feed_source *source = &options->feed.sources[0];
    source->path = NULL;
    for (size_t i = 0; i < items->values.count; i++)
        words_add(&source->items, items->values.items[i]);
    return true;
}

bool pipeline_read_keys(struct pipeline *pipeline, size_t index, struct error *error)
{
    struct pipeline_stage *stage = &pipeline->stages[index];
    const struct jobfile_key *items = jobfile_key(stage->text, "items");
    size_t line = 0;
    if (!add_words(pipeline, stage, &line, error))
        return document_blame(pipeline->file.path, line, error);
    stage->options = options_parse(stage->argv.count, stage->argv.items, error);
    if (!stage->options)
        return pipeline_blame(pipeline, index, error);
    return !items || add_items(stage->options, items, error) ||
           document_blame(pipeline->file.path, items->line, error);
}
