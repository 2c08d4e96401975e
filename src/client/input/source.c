#include "client/input/source.h"

#include "base/text.h"
#include "input/template/computed.h"
#include "wire/amount.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <xxhash.h>

/* Room for the hidden name that {out} has while the task runs. */
enum { TEMPORARY_NAME_BYTES = 64, SHOWN_COMMAND_BYTES = 200 };

static size_t measure(void *context, struct args args)
{
    struct source *source = context;
    const struct job_templates *job_templates = source->job_templates;
    struct buffer computed = {0};
    if (source->evaluator.expressions.count) {
        bool skipped;
        struct error reported_later;
        buffer_add(&computed, args.data, args.size);
        evaluator_compute(&source->evaluator, source->seq + 1, &computed, &skipped,
                          &reported_later);
        args = args_of(&computed);
    }
    buffer_clear(&source->scratch);
    job_templates_show(
        job_templates,
        &(struct template_values){.args = args, .seq = source->seq + 1, .slot = 1, .slots = 1},
        &source->scratch);
    buffer_free(&computed);
    return source->scratch.size +
           (job_templates->output ? TEMPORARY_NAME_BYTES + strlen(job_templates->spec->directory)
                                  : 0);
}

static bool skip_if(struct source *source, enum history_match match)
{
    source->skipped += match != HISTORY_NEW;
    source->skipped_failures += match == HISTORY_FAILED;
    return match != HISTORY_NEW;
}

static bool skip_record(void *context, struct args record)
{
    struct source *source = context;
    return source->history && source->key == SOURCE_BY_RECORD &&
           skip_if(source, history_claim(source->history, record.data, record.size));
}

static void note_warning(void *context, const char *message)
{
    words_add(&((struct source *)context)->warnings, message);
}

void source_init(struct source *source)
{
    *source = (struct source){.hooks = {source, measure, skip_record, note_warning}};
}

static struct template_values values_of(const struct source *source, uint64_t seq, struct args args)
{
    return (struct template_values){
        .args = !source->feed && source_has_blocks(source) ? (struct args){0} : args,
        .stored = args,
        .seq = seq};
}

static bool has_files(struct source *source, const struct template_values *values, bool failed)
{
    char *missing = source->declared.job_templates
                        ? declared_find_missing(&source->declared, values, failed)
                        : NULL;
    if (!missing)
        return true;
    if (!source->told_missing)
        words_adopt(&source->warnings, alloc_format(DECLARED_MISSING, missing));
    source->told_missing = true;
    free(missing);
    return false;
}

bool source_remember(struct source *source, uint64_t seq, struct args args, bool failed)
{
    const struct template_values values = values_of(source, seq, args);
    if (!has_files(source, &values, failed))
        return false;
    args = computed_strip(args);
    if (source->key == SOURCE_BY_PLACE)
        history_put_place(source->history, seq, args.data, args.size, failed);
    if (source->key != SOURCE_BY_RECORD)
        history_add(source->history, args.data, args.size, failed);
    else /* a failed batch counts once */
        for (struct args record; args_next_record(&args, &record); failed = false)
            history_add(source->history, record.data, record.size, failed);
    return true;
}

void source_remember_logged(struct source *source, const struct joblog_entry *entry)
{
    history_put_place(source->history, entry->seq, entry->command, strlen(entry->command),
                      entry->failed);
    if (source->feed)
        source->last_logged = MAX(source->last_logged, entry->seq);
}

void source_remember_block(struct source *source, uint64_t seq, struct args args)
{
    if (!source->logged_blocks)
        source->logged_blocks = history_new();
    args = computed_strip(args);
    history_put_place(source->logged_blocks, seq, args.data, args.size, false);
}

/* A block of a stream is known by its bytes, and a part of a file by its place and the file's
 * version. */
static void name_block(const struct block *block, struct buffer *args)
{
    char name[96];
    const XXH64_hash_t head = XXH3_64bits(block->head, block->head_size);
    buffer_clear(args);
    if (block->path) {
        snprintf(name, sizeof name, "%" PRIu64 "+%" PRIu64 "/%" PRIu64 "@%" PRIu64, block->offset,
                 block->size, block->file_bytes, block->modified_ns);
    } else {
        const XXH128_hash_t hash = XXH3_128bits_withSeed(block->data, block->size, head);
        snprintf(name, sizeof name, "%016" PRIx64 "%016" PRIx64, hash.high64, hash.low64);
    }
    args_add(args, name, strlen(name), true);
    if (block->path)
        args_add(args, block->path, strlen(block->path), false);
}

static bool has_args(const struct source_task *task, const struct buffer *args)
{
    return args->size == computed_strip(args_of(&task->args)).size &&
           memcmp(args->data, task->args.data, args->size) == 0;
}

static bool is_finished(struct source *source, const struct source_task *task)
{
    const struct template_values values = values_of(source, task->seq, args_of(&task->args));
    struct buffer *past = &source->scratch;
    const struct args name = computed_strip(values.stored);
    const enum history_match at_place = source->key == SOURCE_BY_PLACE
                                            ? history_get_place(source->history, task->seq, past)
                                            : HISTORY_NEW;
    /* Another task had this number, or this one had another, whatever --results may hold. */
    if (at_place != HISTORY_NEW
            ? !has_args(task, past)
            : source->key == SOURCE_BY_PLACE &&
                  history_claim(source->history, name.data, name.size) != HISTORY_NEW)
        return false;
    enum history_match match = at_place;
    if (source->key != SOURCE_BY_PLACE && source->history &&
        !(source->key == SOURCE_BY_RECORD && source->fill))
        match = history_claim(source->history, name.data, name.size);
    if (source->results)
        match = results_exist(source->results, &values) &&
                        has_files(source, &values, match == HISTORY_FAILED)
                    ? HISTORY_DONE
                    : HISTORY_NEW;
    return skip_if(source, match);
}

static bool refuse_log(struct source *source, const struct template_values *values,
                       struct error *error)
{
    struct buffer command = {0}, now = {0}, then = {0};
    job_templates_show(source->job_templates, values, &command);
    text_add_printable(&now, buffer_text(&command), SHOWN_COMMAND_BYTES);
    text_add_printable(&then, buffer_text(&source->scratch), SHOWN_COMMAND_BYTES);
    error_format(error,
                 "the job log %s is of another list or command: task %" PRIu64
                 " was `%s`, and is now `%s`. A log knows tasks by number, so new items go at the "
                 "end; --resume without --joblog knows them by their arguments, and --resume-from "
                 "RUN allows an edited command",
                 source->log_name, values->seq, buffer_text(&then), buffer_text(&now));
    buffer_free(&then);
    buffer_free(&now);
    buffer_free(&command);
    return false;
}

/* As in GNU parallel, a logged failure does not count in this run's status. The command of a block
 * says nothing of its bytes, so a ledger has to. */
static bool check_log(struct source *source, const struct source_task *task, bool *finished,
                      struct error *error)
{
    const struct template_values values = values_of(source, task->seq, args_of(&task->args));
    const enum history_match match =
        history_get_place(source->history, task->seq, &source->scratch);
    if (match != HISTORY_NEW && source->feed &&
        !joblog_matches(buffer_text(&source->scratch), source->job_templates, &values))
        return refuse_log(source, &values, error);
    struct history *blocks = source->logged_blocks;
    const bool changed = blocks &&
                         history_get_place(blocks, task->seq, &source->scratch) != HISTORY_NEW &&
                         !has_args(task, &source->scratch);
    *finished = match != HISTORY_NEW && !changed &&
                has_files(source, &values, match == HISTORY_FAILED) &&
                skip_if(source, HISTORY_DONE);
    return !blocks || history_check(blocks, error);
}

static bool count_feed(struct source *source, struct buffer *args, struct error *error)
{
    source->counted = history_new();
    enum feed_status status;
    uint64_t count = 0;
    while ((status = feed_next(source->feed, args, error)) == FEED_MORE)
        history_add_redo(source->counted, ++count, 0, args->data, args->size);
    source->evaluator.total = source->seq + count;
    return status == FEED_END &&
           (!source->spreader || spreader_expect(source->spreader, count, error));
}

static enum feed_status read_feed(struct source *source, struct buffer *args, struct error *error)
{
    if (!source->counts_first)
        return feed_next(source->feed, args, error);
    if (!source->counted && !count_feed(source, args, error))
        return FEED_FAILED;
    uint64_t unused;
    const bool has_next = history_next_redo(source->counted, &source->counted_id, &unused, args);
    return !history_check(source->counted, error) ? FEED_FAILED : has_next ? FEED_MORE : FEED_END;
}

static enum feed_status read_one(struct source *source, struct source_task *task,
                                 struct error *error)
{
    enum feed_status status = source->feed     ? read_feed(source, &task->args, error)
                              : source->blocks ? blocks_next(source->blocks, &task->block, error)
                                               : FEED_END;
    if (status == FEED_MORE && source->blocks && task->block.cut == BLOCKS_BY_RECORDS)
        name_block(&task->block, &task->args);
    if (status == FEED_END && source->spreader) {
        status = spreader_next(source->spreader, source->seq + 1, &task->block, error);
        buffer_clear(&task->args);
        args_add(&task->args, "share", strlen("share"), true);
    }
    return status;
}

static enum feed_status read_next(struct source *source, struct source_task *task,
                                  struct error *error)
{
    do {
        const enum feed_status status = read_one(source, task, error);
        if (status != FEED_MORE)
            return status;
        task->seq = ++source->seq;
        if (source->host_groups.names.count &&
            !host_groups_take(&source->host_groups, &task->args, error))
            return FEED_FAILED;
        const bool is_admitted =
            !source->feed || template_admits(source->job_templates->command, args_of(&task->args));
        bool is_skipped = false;
        if ((is_admitted || source->gives_left_out) && !evaluator_is_empty(&source->evaluator) &&
            !evaluator_judge(&source->evaluator, task->seq, &task->args, &is_skipped, error))
            return FEED_FAILED;
        task->is_left_out = is_skipped || !is_admitted;
        if (task->is_left_out && source->spreader)
            spreader_release(source->spreader, task->seq);
    } while (task->is_left_out && !source->gives_left_out);
    return source->feed && source->spreader && !task->is_left_out &&
                   !spreader_add(source->spreader, task->seq, &task->block, error)
               ? FEED_FAILED
               : FEED_MORE;
}

static enum feed_status redo_next(struct source *source, struct source_task *task)
{
    if (!history_next_redo(source->history, &source->redo_id, &task->seq, &task->args))
        return FEED_END;
    task->is_left_out = !task->seq; /* a held task, whose id is its number */
    if (task->is_left_out)
        task->seq = source->redo_id;
    task->replaces = source->replaces ? source->redo_id : 0;
    return FEED_MORE;
}

static enum feed_status read_unfinished(struct source *source, struct source_task *task,
                                        struct error *error)
{
    for (bool finished = true; finished;) {
        const enum feed_status status = read_next(source, task, error);
        if (status != FEED_MORE)
            return status;
        if (source->key != SOURCE_BY_LOG)
            finished = is_finished(source, task);
        else if (!check_log(source, task, &finished, error))
            return FEED_FAILED;
        if (source->history && !history_check(source->history, error))
            return FEED_FAILED;
    }
    return FEED_MORE;
}

/* Such a task would wait for ever. Without its needs it reaches a slot, and fails there. */
static void refuse_if_too_wide(struct source *source, struct source_task *task)
{
    const Wire__Hello *node = source->only_node;
    for (size_t i = 0; node && task->spec && i < task->spec->n_needs; i++) {
        const Wire__Amount *need = task->spec->needs[i];
        const char *name = need->name, *unit = amount_unit(name);
        const uint64_t supply = amount_of(node->resources, node->n_resources, name);
        if (need->amount <= supply)
            continue;
        buffer_clear(&source->scratch);
        buffer_format(
            &source->scratch,
            "it needs %s=%.15g%s, but this machine has %.15g%s; --have %s=N declares more", name,
            amount_as_typed(name, need->amount), unit, amount_as_typed(name, supply), unit, name);
        task->trouble = buffer_text(&source->scratch);
        task->spec->n_needs = 0;
    }
}

static enum feed_status read_whole(struct source *source, struct source_task *task,
                                   struct error *error)
{
    const Wire__Task *whole;
    const enum feed_status status = task_frames_next(&source->frames, &whole, error);
    if (status != FEED_MORE)
        return status;
    task->seq = ++source->seq;
    task->spec = whole->spec;
    task->trouble = NULL;
    buffer_clear(&task->args);
    buffer_add(&task->args, whole->args.data, whole->args.len);
    refuse_if_too_wide(source, task);
    return FEED_MORE;
}

static enum feed_status take_next(struct source *source, struct source_task *task,
                                  struct error *error)
{
    const Wire__Job *spec = source->job_templates->spec;
    if (source->graph_hooks) {
        const enum feed_status status =
            source->graph_hooks->next(source->graph_hooks->context, task, error);
        task->seq = source->seq += status == FEED_MORE;
        return status;
    }
    if (spec->graph)
        return spec->open ? FEED_END : read_whole(source, task, error);
    while (!source->ended && source->seq < source->last_logged) {
        const enum feed_status status = read_unfinished(source, task, error);
        if (status == FEED_FAILED)
            return status;
        source->ended = status == FEED_END;
        source->has_held_tasks = true;
        if (!source->ended)
            history_add_redo(source->history, task->seq, task->is_left_out ? 0 : task->seq,
                             task->args.data, task->args.size);
    }
    const bool has_list = (source->feed || source_has_blocks(source)) && !source->ended;
    if (source->has_held_tasks || !has_list) {
        const enum feed_status status = redo_next(source, task);
        if (!history_check(source->history, error))
            return FEED_FAILED;
        source->has_held_tasks = status == FEED_MORE;
        if (source->has_held_tasks || !has_list)
            return status;
    }
    return read_unfinished(source, task, error);
}

static struct template_values values_before_start(const struct source *source,
                                                  const struct source_task *task)
{
    struct template_values values = values_of(source, task->seq, args_of(&task->args));
    values.total = source->evaluator.total;
    values.slot = values.slots = 1;
    return values;
}

static bool pass_brake(struct source *source, struct source_task *task, struct error *error)
{
    bool *const declined = &task->is_left_out;
    const struct template_values values = values_before_start(source, task);
    buffer_clear(&source->scratch);
    job_templates_show(source->job_templates, &values, &source->scratch);
    bool has_waited;
    if (!brake_pass(source->brake, buffer_text(&source->scratch), declined, &has_waited, error))
        return false;
    if (!has_waited || !(source->evaluator.uses & TEMPLATE_TIMELY) || task->spec)
        return true;
    buffer_resize(&task->args, computed_strip(args_of(&task->args)).size);
    return evaluator_judge(&source->evaluator, task->seq, &task->args, declined, error);
}

static bool write_templates(struct source *source, const struct source_task *task,
                            struct error *error)
{
    const struct template_values values = values_before_start(source, task);
    return task_templates_write(&source->task_templates, &values, error);
}

enum feed_status source_next(struct source *source, struct source_task *task, struct error *error)
{
    enum feed_status status;
    do {
        status = take_next(source, task, error);
        if (status == FEED_MORE && source->host_groups.names.count)
            task->spec = host_groups_spec(&source->host_groups, args_of(&task->args));
        if (status == FEED_MORE && !task->is_left_out &&
            ((source->brake && !pass_brake(source, task, error)) ||
             (!task->is_left_out && source->task_templates.templates.count &&
              !write_templates(source, task, error))))
            status = FEED_FAILED;
    } while (status == FEED_MORE && task->is_left_out && !source->gives_left_out);
    if (status == FEED_FAILED && source->spreader)
        spreader_finish(source->spreader);
    return status;
}

bool source_has_blocks(const struct source *source)
{
    return source->blocks || source->spreader;
}

void source_note_end(struct source *source, const Wire__Task *task, bool failed)
{
    if (source->spreader)
        spreader_release(source->spreader, task->seq);
    if (source->brake)
        brake_note(source->brake, task->failures + failed, !failed);
}

void source_free(struct source *source)
{
    spreader_close(source->spreader);
    evaluator_free(&source->evaluator);
    task_templates_free(&source->task_templates);
    host_groups_free(&source->host_groups);
    brake_free(source->brake);
    history_free(source->counted);
    task_frames_free(&source->frames);
    feed_close(source->feed);
    blocks_close(source->blocks);
    history_free(source->history);
    history_free(source->logged_blocks);
    results_close(source->declared.results);
    words_free(&source->warnings);
    buffer_free(&source->scratch);
}
