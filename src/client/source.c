#include "client/source.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <xxhash.h>

/* Room for the hidden name that {out} has while the task runs. */
enum { DRAFT_ALLOWANCE_BYTES = 64 };

static size_t measure(void *context, struct args args)
{
    struct source *source = context;
    const struct recipe *recipe = source->recipe;
    buffer_clear(&source->scratch);
    recipe_show(
        recipe,
        &(struct template_values){.args = args, .seq = source->seq + 1, .slot = 1, .slots = 1},
        &source->scratch);
    return source->scratch.size +
           (recipe->output ? DRAFT_ALLOWANCE_BYTES + strlen(recipe->spec->directory) : 0);
}

static bool claim(struct source *source, const void *key, size_t size)
{
    const enum history_match match = history_claim(source->history, key, size);
    source->skipped += match != HISTORY_NEW;
    source->skipped_failures += match == HISTORY_FAILED;
    return match != HISTORY_NEW;
}

static bool skip_record(void *context, struct args record)
{
    struct source *source = context;
    return source->history && source->key == SOURCE_BY_RECORD &&
           claim(source, record.data, record.size);
}

static void note_warning(void *context, const char *message)
{
    words_add(&((struct source *)context)->warnings, message);
}

void source_init(struct source *source)
{
    *source = (struct source){.hooks = {source, measure, skip_record, note_warning}};
}

void source_remember(struct source *source, uint64_t seq, struct args args, bool failed)
{
    if (source->key == SOURCE_BY_SEQ)
        history_add(source->history, &seq, sizeof seq, failed);
    else if (source->key == SOURCE_BY_TASK)
        history_add(source->history, args.data, args.size, failed);
    else /* a failed batch counts once */
        for (struct args record; args_next_record(&args, &record); failed = false)
            history_add(source->history, record.data, record.size, failed);
}

/* A block of a stream is known by its bytes, and a part of a file by its place. */
static void name_block(const struct block *block, struct buffer *args)
{
    char name[96];
    const XXH64_hash_t head = XXH3_64bits(block->head, block->head_size);
    buffer_clear(args);
    if (block->path) {
        snprintf(name, sizeof name, "%" PRIu64 "+%" PRIu64, block->offset, block->size);
    } else {
        const XXH128_hash_t hash = XXH3_128bits_withSeed(block->data, block->size, head);
        snprintf(name, sizeof name, "%016" PRIx64 "%016" PRIx64, hash.high64, hash.low64);
    }
    args_add(args, name, strlen(name), true);
    if (block->path)
        args_add(args, block->path, strlen(block->path), false);
}

static bool is_finished(struct source *source, const struct source_task *task)
{
    if (source->results) {
        const struct template_values values = {
            .args = source->feed ? args_of(&task->args) : (struct args){0}, .seq = task->seq};
        const bool stored = results_exist(source->results, &values);
        source->skipped += stored;
        return stored;
    }
    if (!source->history || (source->key == SOURCE_BY_RECORD && source->fill))
        return false;
    if (source->key == SOURCE_BY_SEQ)
        return claim(source, &task->seq, sizeof task->seq);
    return claim(source, task->args.data, task->args.size);
}

static enum feed_status read_next(struct source *source, struct source_task *task,
                                  struct error *error)
{
    const enum feed_status status = source->feed ? feed_next(source->feed, &task->args, error)
                                                 : blocks_next(source->blocks, &task->block, error);
    if (status != FEED_MORE)
        return status;
    task->seq = ++source->seq;
    if (!source->feed)
        name_block(&task->block, &task->args);
    return status;
}

static enum feed_status redo_next(struct source *source, struct source_task *task)
{
    if (!history_next_redo(source->history, &source->redo_id, &task->seq, &task->args))
        return FEED_END;
    task->replaces = source->replaces ? source->redo_id : 0;
    return FEED_MORE;
}

enum feed_status source_next(struct source *source, struct source_task *task, struct error *error)
{
    const bool redo = !source->feed && !source->blocks;
    for (;;) {
        const enum feed_status status =
            redo ? redo_next(source, task) : read_next(source, task, error);
        const bool skipped = !redo && status == FEED_MORE && is_finished(source, task);
        if (source->history && !history_check(source->history, error))
            return FEED_FAILED;
        if (!skipped)
            return status;
    }
}

void source_free(struct source *source)
{
    feed_close(source->feed);
    blocks_close(source->blocks);
    history_free(source->history);
    words_free(&source->warnings);
    buffer_free(&source->scratch);
}
