/* Works out what the options mean together, once all are read, and refuses contradictions. */
#include "spec/options/options_storage.h"

#include "base/units.h"
#include "client/output/results_table.h"
#include "wire/lock_request.h"
#include "wire/quorum.h"
#include "wire/validate.h"

#include <string.h>
#include <unistd.h>

static struct feed_source *add_source(struct feed_options *feed, const char *path, bool linked)
{
    struct feed_source *source = &feed->sources[feed->source_count];
    *source = (struct feed_source){.path = path, .linked = linked && feed->source_count > 0};
    feed->source_count++;
    return source;
}

/* Whether word is separator, alone or with the + that links. */
static bool is_separator(const char *word, const char *separator, bool *linked)
{
    const size_t size = strlen(separator);
    if (strncmp(word, separator, size) != 0 || (word[size] && strcmp(word + size, "+") != 0))
        return false;
    *linked = word[size] == '+';
    return true;
}

/* The first sources take those flags, and the typed ones move on to later sources. */
static void shift_links(struct feed_options *feed, const struct buffer *links)
{
    for (size_t i = feed->source_count; i-- > 1;)
        feed->sources[i].linked =
            i < links->size ? links->data[i] : feed->sources[i - links->size].linked;
}

static void split_operands(struct options_storage *storage)
{
    struct feed_options *feed = &storage->options.feed;
    feed->sources =
        alloc_zeroed(storage->arg_files.count + storage->operands.count + 1, sizeof *feed->sources);
    for (size_t i = 0; i < storage->arg_files.count; i++)
        add_source(feed, storage->arg_files.items[i], false);
    struct words *list = &storage->command; /* NULL while the words name files */
    bool linked = false;
    for (size_t i = 0; i < storage->operands.count; i++) {
        const char *word = storage->operands.items[i];
        /* As in GNU parallel, the only separator, with nothing after it, leaves standard input. */
        if (i + 1 == storage->operands.count && list == &storage->command &&
            is_separator(word, storage->arg_sep, &linked))
            break;
        if (is_separator(word, storage->arg_sep, &linked))
            list = &add_source(feed, NULL, linked)->items;
        else if (is_separator(word, storage->arg_file_sep, &linked))
            list = NULL;
        else if (list)
            words_add(list, word);
        else
            add_source(feed, word, linked);
    }
    shift_links(feed, &storage->links);
    storage->options.job.command = storage->command.items;
    storage->options.job.n_command = storage->command.count;
}

static bool settle_stream(struct options_storage *storage, struct error *error)
{
    const struct feed_options *feed = &storage->options.feed;
    struct blocks_options *blocks = &storage->options.blocks;
    const char *mode = blocks->in_place ? "--pipepart" : "--pipe";
    for (size_t i = 0; i < feed->source_count; i++) {
        if (!feed->sources[i].path)
            return fail(error, "%s reads a stream, not the items after %s; name a file with -a",
                        mode, storage->arg_sep);
        words_add(&blocks->paths, feed->sources[i].path);
    }
    if (blocks->in_place && blocks->paths.count == 0)
        return fail(error, "--pipepart needs a file, given with -a; --pipe reads standard input");
    if (!blocks->in_place && blocks->block_bytes < 0)
        return fail_about(error, "block",
                          "a negative --block needs --pipepart, which knows the input's size");
    if (storage->command.count == 0)
        return fail_about(error, mode, "%s needs a command to give the blocks to", mode);
    blocks->header = storage->header;
    blocks->skip_first_line = feed->skip_first_line;
    blocks->lines = storage->max_lines.count;
    blocks->records =
        storage->max_replace_args.given ? storage->max_replace_args.count : storage->max_args.count;
    return true;
}

static void settle_batch(struct options_storage *storage)
{
    struct feed_options *feed = &storage->options.feed;
    const struct options_batch batch = storage->max_replace_args.given ? storage->max_replace_args
                                       : storage->max_args.given       ? storage->max_args
                                                                       : storage->max_lines;
    storage->syntax.no_values = batch.given && batch.count == 0;
    storage->syntax.context = storage->multiple_context || storage->max_replace_args.given ||
                              storage->max_replace_lines.given;
    storage->options.spread = storage->multiple || storage->multiple_context;
    feed->max_records = storage->syntax.no_values ? 1 : batch.count;
    feed->join_lines = storage->max_lines.given;
    feed->fill = feed->fill || storage->options.spread;
    feed->max_chars = storage->max_chars;
}

static bool settle_list(struct options_storage *storage, struct error *error)
{
    struct feed_options *feed = &storage->options.feed;
    storage->options.names_files = storage->header && strcmp(storage->header, "0") == 0;
    if (storage->options.names_files && (feed->colsep || feed->csv))
        return fail_about(error, "header", "--header 0 names whole files, and not their columns");
    feed->header = storage->header && *storage->header && !storage->options.names_files;
    if (storage->null && !storage->delimiter.data)
        buffer_add_byte(&storage->delimiter, '\0');
    feed->delimiter = storage->delimiter.data;
    feed->delimiter_size = storage->delimiter.size;
    if (feed->end_mark && *feed->end_mark == '\0')
        feed->end_mark = NULL;
    settle_batch(storage);
    return true;
}

/* The function stands as the command's first word, so that it shows wherever a command does. */
static bool settle_function(struct options_storage *storage, struct error *error)
{
    const char *colon = strrchr(storage->function, ':');
    if (!colon || colon == storage->function || !colon[1])
        return fail_about(error, "function",
                          "--function takes PROGRAM:NAME, as in ./search:probe, not '%s'",
                          storage->function);
    if (storage->syntax.handover != WIRE__SYNTAX__HANDOVER__STDIN)
        return fail_about(error, "cat fifo",
                          "--cat and --fifo need a shell, which --function lacks; use --pipe");
    words_add(&storage->command, storage->function);
    storage->options.job.function = storage->syntax.quote = true;
    return true;
}

/* Its tasks come from a list, and its stream from standard input or the first file of -a. */
static bool settle_tee(struct options_storage *storage, struct error *error)
{
    struct feed_options *feed = &storage->options.feed;
    if (storage->options.blocks.in_place) {
        if (!feed->source_count || !feed->sources[0].path)
            return fail(error,
                        "--pipepart needs a file, given with -a; --pipe reads standard input");
        words_add(&storage->options.blocks.paths, feed->sources[0].path);
        memmove(feed->sources, feed->sources + 1, --feed->source_count * sizeof *feed->sources);
    }
    for (size_t i = 0; storage->pipe && i < feed->source_count; i++)
        if (feed->sources[i].path && strcmp(feed->sources[i].path, "-") == 0)
            return fail(error, "under --tee, standard input is the stream, and so is no list");
    if (!feed->source_count)
        return fail(error, "--tee needs items, as in --pipe --tee wc {} ::: -l -c");
    feed->sources[0].linked = false;
    return settle_list(storage, error);
}

static bool settle_input(struct options_storage *storage, struct error *error)
{
    if (storage->function && !settle_function(storage, error))
        return false;
    split_operands(storage);
    if (storage->options.job.graph && storage->options.feed.source_count)
        return fail(error, "%s reads no items; its tasks come from %s",
                    storage->options.job.open ? "an open job" : "a graph",
                    storage->options.job.open ? "`muster add`" : "muster_job_add_task()");
    if (storage->max_replace_lines.given)
        storage->max_lines = storage->max_replace_lines;
    if (storage->options.spreader.mode == SPREADER_TEE)
        return settle_tee(storage, error);
    storage->syntax.stream = storage->pipe || storage->options.blocks.in_place ||
                             storage->syntax.handover != WIRE__SYNTAX__HANDOVER__STDIN;
    if (!(storage->syntax.stream ? settle_stream(storage, error) : settle_list(storage, error)))
        return false;
    if (storage->options.feed.source_count == 0)
        add_source(&storage->options.feed, "-", false);
    return true;
}

static bool settle_output(struct options_storage *storage, struct error *error)
{
    struct options *options = &storage->options;
    if (storage->ungroup && storage->line_buffer)
        return fail(error, "--ungroup cannot be combined with --line-buffer");
    if (storage->ungroup && storage->group)
        return fail(error, "--ungroup cannot be combined with --group");
    if (storage->line_buffer && storage->group)
        return fail(error, "--line-buffer cannot be combined with --group");
    options->dry_run = options->dry_run || options->shell_quotes;
    options->trace = options->trace || storage->debug;
    /* On a terminal the rows are in order anyway, and each is wanted while its task runs. */
    if (options->latest_line && isatty(STDOUT_FILENO) && !options->results && !options->files)
        options->keep_order = false;
    if (storage->color_tag_string.size > 0) {
        buffer_clear(&storage->tag_string);
        buffer_add(&storage->tag_string, storage->color_tag_string.data,
                   storage->color_tag_string.size);
    }
    options->colors = options->colors || storage->color_tag || storage->color_tag_string.size;
    options->verbose = options->verbose && !storage->silent;
    if (storage->ungroup)
        options->job.capture = WIRE__JOB__CAPTURE__INHERIT;
    if (storage->line_buffer || options->latest_line)
        options->job.capture = WIRE__JOB__CAPTURE__STREAM;
    if (storage->tag_string.size > 0) {
        options->tag = storage->tag_string.data;
        if (strlen(options->tag) < storage->tag_string.size)
            return fail_about(error, "tagstring", "--tagstring cannot hold a NUL");
    } else if (storage->tag || storage->color_tag) {
        options->tag = "";
    }
    storage->syntax.has_output = *options->job.output != '\0';
    return true;
}

static bool settle_resume(struct options_storage *storage, struct error *error)
{
    struct options *options = &storage->options;
    if (storage->retry_failed)
        options->resume = OPTIONS_RETRY_FAILED;
    else if (storage->resume_failed)
        options->resume = OPTIONS_RESUME_FAILED;
    else if (storage->resume || options->resume_from)
        options->resume = OPTIONS_RESUME;

    if (options->no_ledger && options->ledger)
        return fail(error, "--no-ledger cannot be combined with --ledger");
    if (options->no_ledger && options->resume_from)
        return fail(error, "--no-ledger cannot be combined with --resume-from");
    if (options->resume == OPTIONS_AFRESH)
        return true;
    if (options->joblog && strcmp(options->joblog, "-") == 0)
        return fail(error, "a run cannot be resumed from a --joblog on standard output");
    const bool results_suffice = options->results && !results_table_is_named(options->results) &&
                                 options->resume == OPTIONS_RESUME;
    if (options->no_ledger && !options->joblog && !results_suffice)
        return fail(error, "with --no-ledger, resuming needs a --joblog to say what has been done");
    return true;
}

static bool settle_duplicates(struct options *options, struct error *error)
{
    Wire__Job *job = &options->job;
    if (job->agree > 1 && job->copies > 1)
        return fail_about(error, "agree",
                          "--agree picks one answer and --copies delivers all; choose one");
    if (quorum_of(job) > VALIDATE_MAX_COPIES)
        return fail_about(error, quorum_option(job), "%s takes at most %d", quorum_option(job),
                          VALIDATE_MAX_COPIES);
    if (job->compare[0] && job->agree < 2)
        return fail_about(error, "compare", "--compare needs --agree 2 or more");
    if (job->copies > 1 && options->results && !results_table_is_named(options->results))
        return fail_about(error, "copies",
                          "with --copies, --results must name a .csv, .tsv or .json file");
    if (quorum_duplicates(job) && job->capture != WIRE__JOB__CAPTURE__GROUP)
        return fail(error,
                    "%s prints only accepted output, so it cannot be combined with --ungroup or "
                    "--line-buffer",
                    quorum_of(job) > 1 ? quorum_option(job) : "--speculate");
    return true;
}

static bool settle_lock(struct options_storage *storage, struct error *error)
{
    Wire__Job *job = &storage->options.job;
    if (!job->lock[0])
        return !storage->seats || fail_about(error, "seats", "--seats needs --lock");
    uint64_t seats = 1;
    if (storage->seats &&
        (!units_count(storage->seats, LOCK_REQUEST_MAX_SEATS, &seats, error) || !seats))
        return fail_about(error, "seats", "--seats %s: use a number from 1 to %d", storage->seats,
                          LOCK_REQUEST_MAX_SEATS);
    job->seats = (uint32_t)seats;
    if (storage->function)
        return fail_about(error, "lock",
                          "--lock is for commands; a function can call muster_lock_take()");
    return lock_request_check_name(job->lock, error) || error_about(error, "lock");
}

static bool settle_together(struct options *options, struct error *error)
{
    Wire__Job *job = &options->job;
    job->together = job->as_one;
    if (!job->together)
        return true;
    const struct {
        bool given;
        const char *option;
    } clashes[] = {
        {quorum_of(job) > 1, quorum_option(job)},
        {job->speculate, "--speculate"},
        {job->balance, "--balance"},
        {job->function, "--function"},
        {job->lock[0], "--lock"},
        {job->delay_ms, "--delay"},
        {job->max_load > 0, "--load"},
        {job->min_free_bytes, "--memfree"},
        {job->halt->when != WIRE__HALT__WHEN__NEVER, "--halt"},
        {options->resume != OPTIONS_AFRESH, "--resume and its kin"},
    };
    for (size_t i = 0; i < COUNT_OF(clashes); i++)
        if (clashes[i].given)
            return fail(error, "--together cannot be combined with %s", clashes[i].option);
    return true;
}

static bool settle_graph(const struct options_storage *storage, struct error *error)
{
    const struct options *options = &storage->options;
    const Wire__Job *job = &options->job;
    const char *name = job->open ? "--open" : "a graph";
    if (!job->graph)
        return true;
    if (options->resume != OPTIONS_AFRESH)
        return fail(error,
                    "%s cannot be combined with --resume and its kin, since its tasks name "
                    "each other by number; in a pool, `muster retry JOB` runs what is left",
                    name);
    const struct {
        bool given;
        const char *option;
    } clashes[] = {
        {job->as_one, "--together"},
        {quorum_of(job) > 1, quorum_option(job)},
        {job->speculate, "--speculate"},
        {job->balance, "--balance"},
        {storage->syntax.stream, "--pipe and its kin"},
        {options->feed.fill || options->feed.max_records, "-n, -X and their kin"},
        {options->feed.header, "--header"},
        {options->feed.colsep || options->feed.csv, "--colsep or --csv"},
        {options->feed.shuffle, "--shuf"},
        {job->open && job->n_transfers, "--transfer and its kin; --basefile sends files"},
        {job->open && options->dry_run, "--dry-run"},
    };
    for (size_t i = 0; i < COUNT_OF(clashes); i++)
        if (clashes[i].given)
            return fail(error, "%s cannot be combined with %s", name, clashes[i].option);
    return true;
}

static void settle_resources(struct options_storage *storage)
{
    Wire__Job *job = &storage->options.job;
    job->kill_steps = storage->kill_steps.pointers;
    job->n_kill_steps = storage->kill_steps.count;
    /* A need of 0 is how a command line takes back a profile's. */
    job->needs = storage->needs.pointers;
    for (size_t i = 0; i < storage->needs.count; i++)
        if (storage->needs.items[i].amount > 0)
            job->needs[job->n_needs++] = &storage->needs.items[i];
    storage->options.have = storage->have.pointers;
    storage->options.have_count = storage->have.count;
}

static void settle_files(struct options_storage *storage)
{
    const char *item = storage->syntax.mark_item[0] ? storage->syntax.mark_item : "{}";
    if ((storage->transfer || storage->round_trips.count) && !storage->pipe &&
        !storage->options.blocks.in_place)
        words_add(&storage->transfers, item);
    for (size_t i = 0; i < storage->round_trips.count; i++)
        words_add(&storage->returns, storage->round_trips.items[i]);
    Wire__Job *job = &storage->options.job;
    job->transfers = storage->transfers.items;
    job->n_transfers = storage->transfers.count;
    job->returns = storage->returns.items;
    job->n_returns = storage->returns.count;
}

static bool settle_cap(const Wire__Job *job, struct error *error)
{
    return !job->max_running || !job->together ||
           fail_about(
               error, "max-running",
               "--together starts all tasks at once, so it cannot be combined with --max-running");
}

bool options_settle(struct options_storage *storage, struct error *error)
{
    settle_resources(storage);
    settle_files(storage);
    if (storage->options.action != OPTIONS_RUN)
        return true;
    storage->options.job.graph = storage->options.job.graph || storage->options.job.open;
    return options_settle_modes(storage, error) && settle_input(storage, error) &&
           settle_output(storage, error) && settle_resume(storage, error) &&
           settle_graph(storage, error) && settle_lock(storage, error) &&
           settle_duplicates(&storage->options, error) &&
           settle_together(&storage->options, error) && settle_cap(&storage->options.job, error);
}
