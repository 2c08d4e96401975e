/* Settles the options that change the kind of a run: a semaphore, every host, a terminal, and a
 * stream that lasting tasks share. */
#include "spec/options/options_storage.h"

#include "base/console.h"
#include "base/text.h"
#include "input/sources/row_key.h"
#include "wire/quorum.h"

struct clash {
    bool given;
    const char *option;
};

static bool refuse_clashes(const char *option, const struct clash *clashes, size_t count,
                           struct error *error)
{
    for (size_t i = 0; i < count; i++)
        if (clashes[i].given)
            return fail(error, "%s cannot be combined with %s", option, clashes[i].option);
    return true;
}

static bool is_resumed(const struct options_storage *storage)
{
    return storage->resume || storage->resume_failed || storage->retry_failed ||
           storage->options.resume_from;
}

static bool has_sources(const struct options_storage *storage)
{
    for (size_t i = 0; i < storage->operands.count; i++)
        if (text_begins(storage->operands.items[i], storage->arg_sep) ||
            text_begins(storage->operands.items[i], storage->arg_file_sep))
            return true;
    return storage->arg_files.count;
}

/* The command runs once, and its replacement strings are empty. */
static void take_no_items(struct options_storage *storage)
{
    words_add(&storage->operands, storage->arg_sep);
    words_add(&storage->operands, "none");
    storage->max_replace_args = (struct options_batch){.given = true};
}

static void ungroup_by_default(struct options_storage *storage)
{
    storage->ungroup = storage->ungroup || !(storage->group || storage->line_buffer);
}

static bool settle_semaphore(struct options_storage *storage, struct error *error)
{
    struct options *options = &storage->options;
    struct options_semaphore *semaphore = &options->semaphore;
    semaphore->given = semaphore->given || semaphore->name || semaphore->timeout_ms ||
                       semaphore->in_foreground || semaphore->in_background || semaphore->waits;
    if (!semaphore->given)
        return true;
    const struct clash clashes[] = {
        {has_sources(storage), "a list of items"},
        {semaphore->waits && storage->operands.count, "both --wait and a command"},
        {semaphore->in_foreground && semaphore->in_background, "both --fg and --bg"},
        {options->on_all || storage->on_all_once, "--onall or --nonall"},
        {is_resumed(storage), "--resume and its kin"},
        {options->parset, "parset"},
    };
    storage->pipe = false; /* the task has the standard input anyway */
    options->no_ledger = !options->ledger;
    /* So the run exits as its task does. */
    storage->halt.when = WIRE__HALT__WHEN__SOON;
    storage->halt.why = WIRE__HALT__WHY__FAIL;
    storage->halt.count = 1;
    options->sharing = options->sharing ? options->sharing : OPTIONS_SHARES_INPUT;
    if (!storage->tag && !storage->tag_string.size)
        ungroup_by_default(storage);
    take_no_items(storage);
    return refuse_clashes("a semaphore", clashes, COUNT_OF(clashes), error);
}

static bool settle_on_all(struct options_storage *storage, struct error *error)
{
    struct options *options = &storage->options;
    options->on_all = options->on_all || storage->on_all_once;
    if (!options->on_all)
        return true;
    const struct clash clashes[] = {
        {storage->pipe || options->blocks.in_place || storage->syntax.handover,
         "--pipe and its kin"},
        {is_resumed(storage) || options->ledger, "--resume, --ledger and their kin"},
        {options->pool, "--pool; `muster each` runs a command on every node"},
        {options->templates.count, "--template"},
        {options->parset, "parset"},
    };
    options->no_ledger = true;
    if (options->results)
        console_say("--results does nothing under --onall and --nonall");
    options->results = NULL;
    if (storage->on_all_once && !has_sources(storage))
        take_no_items(storage);
    return refuse_clashes(storage->on_all_once ? "--nonall" : "--onall", clashes, COUNT_OF(clashes),
                          error);
}

static bool choose_spreader(struct options_storage *storage, struct error *error)
{
    struct options *options = &storage->options;
    if (storage->round_robin + storage->tee + !!storage->shard + !!storage->bin +
            !!options->blocks.group_by >
        1)
        return fail(error, "choose one of --round-robin, --tee, --shard, --bin and --group-by");
    options->spreader.mode = storage->round_robin ? SPREADER_ROUND_ROBIN
                             : storage->tee       ? SPREADER_TEE
                             : storage->shard     ? SPREADER_SHARD
                             : storage->bin       ? SPREADER_BIN
                                                  : SPREADER_NONE;
    options->spreader.key = storage->shard ? storage->shard : storage->bin;
    options->spreader.in_turn = options->keep_order;
    if (storage->pipe || options->blocks.in_place || storage->syntax.handover)
        return true;
    if (options->spreader.key || options->blocks.group_by)
        return fail(error, "--shard, --bin and --group-by need --pipe");
    if (options->spreader.mode)
        console_say("%s does nothing without --pipe", spreader_option(options->spreader.mode));
    options->spreader.mode = SPREADER_NONE;
    return true;
}

static bool settle_key(struct options_storage *storage, struct error *error)
{
    struct options *options = &storage->options;
    struct blocks_options *blocks = &options->blocks;
    const char *key = blocks->group_by ? blocks->group_by : options->spreader.key;
    if (!key)
        return true;
    blocks->colsep = options->feed.colsep;
    /* As in GNU parallel, --shard and --bin know a header only by a column's name. */
    if (row_key_is_named(key) && !storage->header)
        storage->header = ":";
    else if (!row_key_is_named(key) && !blocks->group_by)
        storage->header = NULL;
    const struct clash clashes[] = {
        {blocks->recstart || blocks->recend || blocks->remove_separators,
         "--recstart, --recend or --rrs, since it reads lines"},
        {storage->max_lines.given || storage->max_replace_lines.given, "-L"},
        {options->feed.csv, "--csv; use --colsep"},
        {blocks->group_by && blocks->timeout_ms, "--block-timeout"},
        {!blocks->group_by && blocks->in_place, "--pipepart; use --pipe"},
    };
    return refuse_clashes(blocks->group_by ? "--group-by" : spreader_option(options->spreader.mode),
                          clashes, COUNT_OF(clashes), error);
}

/* A task's share of the stream is kept nowhere, and a task that has to wait holds up all others. */
static bool settle_spreader(struct options_storage *storage, struct error *error)
{
    struct options *options = &storage->options;
    Wire__Job *job = &options->job;
    if (options->spreader.mode == SPREADER_ROUND_ROBIN && options->blocks.in_place) {
        options->spreader.mode = SPREADER_NONE;
        options->blocks.block_bytes = -1; /* one part for each slot */
    }
    if (!options->spreader.mode)
        return true;
    job->shares_stream = true;
    job->balance = 0; /* no task waits, so there is none to steal */
    if (options->spreader.mode == SPREADER_TEE && options->host_groups && options->jobs)
        return fail(error, "--tee runs all its tasks at once, so with --hostgroups it takes no -j");
    if (options->spreader.mode == SPREADER_TEE && !options->jobs)
        options->jobs = "0";
    const struct clash clashes[] = {
        {is_resumed(storage), "--resume and its kin, since its tasks' input is not kept"},
        {job->tries != 1, "--retries, since its tasks' input is not kept"},
        {job->max_load > 0 || options->load || job->min_free_bytes ||
             options->pressure.suspend_bytes,
         "--load, --memfree or --memsuspend"},
        {brake_option(&options->brake), brake_option(&options->brake)},
        {storage->needs.count || job->lock[0] || job->max_running,
         "--cpus, --mem, --gpus, --need, --lock or --max-running"},
        {quorum_duplicates(job), "--agree, --copies or --speculate"},
        {storage->function, "--function"},
        {options->spreader.mode == SPREADER_TEE && storage->syntax.handover, "--cat or --fifo"},
    };
    return refuse_clashes(spreader_option(options->spreader.mode), clashes, COUNT_OF(clashes),
                          error);
}

static bool settle_timeout(const struct options_storage *storage, struct error *error)
{
    const struct options *options = &storage->options;
    const struct clash clashes[] = {
        {is_resumed(storage), "--resume and its kin, since the blocks would be cut elsewhere"},
        {options->feed.csv, "--csv"},
    };
    return !options->blocks.timeout_ms ||
           refuse_clashes("--block-timeout", clashes, COUNT_OF(clashes), error);
}

static bool settle_terminal(struct options_storage *storage, struct error *error)
{
    struct options *options = &storage->options;
    if (options->pressure.suspend_bytes && storage->function)
        return fail(error, "--memsuspend cannot be combined with --function");
    if (storage->tty || storage->open_tty)
        options->sharing = OPTIONS_SHARES_TERMINAL;
    if (storage->tty) {
        ungroup_by_default(storage);
        options->jobs = options->jobs ? options->jobs : "1";
    }
    /* Those two signal a task's process group, and these tasks have none of their own. */
    const struct clash clashes[] = {{options->job.lock[0], "--lock"},
                                    {options->pressure.suspend_bytes, "--memsuspend"}};
    return !(options->sharing || options->semaphore.given) ||
           refuse_clashes(options->semaphore.given ? "a semaphore" : "--tty", clashes,
                          COUNT_OF(clashes), error);
}

static bool settle_host_groups(const struct options_storage *storage, struct error *error)
{
    const struct options *options = &storage->options;
    const bool fills = options->feed.fill || storage->multiple || storage->multiple_context;
    const struct clash clashes[] = {
        {options->on_all, "--onall or --nonall"},
        {quorum_duplicates(&options->job) || options->job.balance,
         "--agree, --copies, --speculate or --balance"},
        {fills && is_resumed(storage), "both --resume and -X, -m or --xargs"},
    };
    return !options->host_groups ||
           refuse_clashes("--hostgroups", clashes, COUNT_OF(clashes), error);
}

bool options_settle_modes(struct options_storage *storage, struct error *error)
{
    return settle_semaphore(storage, error) && settle_terminal(storage, error) &&
           settle_on_all(storage, error) && choose_spreader(storage, error) &&
           settle_key(storage, error) && settle_spreader(storage, error) &&
           settle_timeout(storage, error) && settle_host_groups(storage, error);
}
