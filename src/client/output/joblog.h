/* Writes the file of --joblog in GNU parallel's format, and reads it back for a run that
 * resumes. The presenter writes a task's line last, so a line means that the task's output is
 * out. */
#pragma once

#include "client/output/record.h"
#include "job/job_templates.h"

struct joblog;

/* name is a path, "+path" to append, or "-" for standard output. With resume it appends too,
 * after dropping a last line that a crash cut short. */
struct joblog *joblog_open(const char *name, bool resume, struct error *error);
bool joblog_write(struct joblog *joblog, const struct record *record, struct error *error);
int joblog_fd(const struct joblog *joblog);
void joblog_close(struct joblog *joblog);

struct joblog_entry {
    uint64_t seq;
    uint64_t start_unix_ms;
    bool failed;
    bool is_left_out;    /* by a filter, which also counts as failed */
    const char *command; /* holds only during the call */
};

/* Visits each line in order, in flat memory. A missing log has no lines. */
bool joblog_read(const char *name, void (*visit)(void *context, const struct joblog_entry *entry),
                 void *context, struct error *error);
/* Whether a logged command is this task's, in any slot and of any total, however it was quoted. */
bool joblog_matches(const char *logged, const struct job_templates *job_templates,
                    const struct template_values *values);
