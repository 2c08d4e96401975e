/* The names that a workflow's tasks read and make, and who makes each. A name here is clean: it is
 * relative to the job's directory, and has no empty part, no "." and no "..". It does no I/O. */
#pragma once

#include "base/buffer.h"
#include "base/deque.h"
#include "workflow/listing.h"
#include "workflow/name_table.h"

struct workflow_file {
    struct name_key key;
    struct task *maker; /* if it is a declared output */
    uint64_t order;   /* of an output: by stage, then by task; a directory above has its first's */
    bool is_above;    /* declared outputs lie below it */
    bool is_source;   /* a task reads it from the disk */
    bool is_no_file;  /* it is a word of a command, and names no regular file */
    uint32_t scanned; /* the epoch of the disk in which those two were set, and its listing */
    struct listing listing;
    uint64_t reader; /* marks the inputs of one task */
};

/* A zeroed table is empty. */
struct file_table {
    struct name_table names;
    /* The outputs and the directories above them, sorted only once a pattern asks. */
    struct deque by_start, by_end;
};

/* Replaces name with the clean form of typed, which is empty for the directory itself. False if it
 * lies outside, or has a "..". */
bool file_table_clean(const char *directory, const char *typed, struct buffer *name);
/* NULL if the table lacks it. */
struct workflow_file *file_table_find(const struct file_table *table, const char *name);
NEVER_NULL struct workflow_file *file_table_enter(struct file_table *table, const char *name);
/* The declared output that is the name, or has it below; or NULL. */
struct workflow_file *file_table_output_of(const struct file_table *table, const char *name);
/* Makes the task the maker. If an output is at, above or below the name, it returns that instead.
 */
NEVER_NULL struct workflow_file *file_table_declare(struct file_table *table, const char *name,
                                                    struct task *maker, uint64_t order);
/* Both append outputs and the directories above outputs, in input order. A pattern is the shell's,
 * and costs as much as the names that share its plain start or its plain end. Unless it is NULL,
 * near gets the outputs that only a slash or a leading dot keeps from matching. */
void file_table_match(struct file_table *table, const char *pattern, struct deque *files,
                      struct deque *near);
void file_table_list_below(struct file_table *table, const char *directory, struct deque *files);
void file_table_free(struct file_table *table);
