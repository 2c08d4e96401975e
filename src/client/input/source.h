/* Gives a run's tasks one at a time, from its list, its stream or its program, and skips those that
 * a past run has finished. The plan fills in the source and tells it what is finished; whatever
 * submits the tasks then calls source_next(). It reads no further than it must, so a list may be
 * endless. */
#pragma once

#include "client/graph_hooks.h"
#include "client/input/brake.h"
#include "client/input/declared.h"
#include "client/input/evaluator.h"
#include "client/input/host_groups.h"
#include "client/input/spreader.h"
#include "client/input/task_frames.h"
#include "client/input/task_templates.h"
#include "client/output/joblog.h"
#include "input/sources/blocks.h"
#include "job/job_templates.h"
#include "ledger/history.h"

/* How a task is known in the history. */
enum source_key {
    SOURCE_BY_RECORD, /* so batches may be cut differently */
    SOURCE_BY_TASK,
    SOURCE_BY_PLACE, /* its arguments and its number, which its command or a file's name uses */
    SOURCE_BY_LOG,   /* its number, at which a job log must have its command */
};

struct source {
    /* A graph's tasks come from here, unless it is open, which means that its list is empty. */
    struct task_frames frames;
    const struct graph_hooks *graph_hooks; /* if set, they come from there instead */
    const Wire__Hello *only_node; /* if no other can join: a task that it cannot fit fails */

    /* Those of any other job come from one of these. With neither, the tasks are the history's redo
     * list. */
    struct feed *feed;
    struct blocks *blocks;
    struct spreader *spreader; /* in place of blocks, or under --tee beside the feed */
    struct feed_hooks hooks;
    bool fill;
    bool gives_left_out; /* as tasks that fail unrun, which is how GNU parallel reports them */
    const struct job_templates *job_templates;

    struct evaluator evaluator;
    struct task_templates task_templates;
    struct host_groups host_groups;
    struct brake *brake; /* or NULL */
    bool counts_first;   /* the whole feed is read into `counted` before any task is given */
    struct history *counted;
    uint64_t counted_id;

    struct history *history; /* or NULL */
    enum source_key key;
    bool replaces;                 /* the redo list's ids are those of the ledger */
    const struct results *results; /* or NULL; what it holds is skipped */
    uint64_t redo_id;
    struct declared declared; /* its job_templates is NULL unless the run is resumed */
    bool told_missing;
    const char *log_name;
    struct history *logged_blocks; /* or NULL; by number, those that a ledger knows */
    /* No task is given until the list is checked this far. Meanwhile they wait as the redo list. */
    uint64_t last_logged;
    bool has_held_tasks;
    bool ended;

    uint64_t seq; /* the last one given */
    uint64_t skipped;
    uint64_t skipped_failures;
    struct words warnings; /* for the reader to take */
    struct buffer scratch;
};

struct source_task {
    uint64_t seq;
    uint64_t replaces;
    struct buffer args;
    struct block block; /* of a stream */
    bool is_left_out;   /* by Perl, {choose_k}, {uniq} or --interactive */
    /* Of a graph, or under --hostgroups. They last until the next call, and either may be NULL. */
    Wire__TaskSpec *spec;
    const char *trouble;
    /* Of a task with a Flow: files of the job's directory that have been hashed, and are not
     * pinned.
     */
    Wire__File **files;
    size_t file_count;
};

void source_init(struct source *source);
enum feed_status source_next(struct source *source, struct source_task *task, struct error *error);
/* Whether its tasks have a block as their input. */
bool source_has_blocks(const struct source *source);
/* From any thread: a task that it gave has its final result. */
void source_note_end(struct source *source, const Wire__Task *task, bool failed);
/* Notes a finished task in the history, under the source's kind of key. False if it has to run
 * again instead, because a file of it is missing. */
bool source_remember(struct source *source, uint64_t seq, struct args args, bool failed);
/* The same for a line of a job log, whose files are looked for when the list brings its task. */
void source_remember_logged(struct source *source, const struct joblog_entry *entry);
/* Notes which block a line of the job log stands for. */
void source_remember_block(struct source *source, uint64_t seq, struct args args);
void source_free(struct source *source);
