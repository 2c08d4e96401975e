/* The plan of a workflow: its stages, and their tasks and files as far as those are known. A stage
 * is first expanded, which gives it its tasks and declares their outputs. Each task is then linked,
 * which gives it its inputs, its command and its predecessors.
 *
 * Both happen before any task runs, unless they depend on what a task does: on the lines that it
 * prints, on the files in a directory that it makes, or on whatever a stage without outputs leaves
 * in the job's directory. */
#pragma once

#include "spec/plan/pipeline.h"
#include "wire/validate.h"
#include "workflow/directory_record.h"
#include "workflow/file_table.h"
#include "workflow/task_graph.h"

struct workflow_stage {
    struct pipeline_stage *source;
    const Wire__Stage *place;
    const Wire__Job *spec;
    struct words variables; /* NAME=value, from env */
    uint32_t max_running;   /* on all nodes together, or 0 */
    bool is_forced;
    bool is_read;                         /* another stage reads its standard output */
    bool follows[VALIDATE_MAX_STAGES];    /* by after and each, directly or not */
    bool reads_from[VALIDATE_MAX_STAGES]; /* a task of it has an output of that stage as input */

    bool is_expanded;
    bool has_warned; /* of a pattern that leaves an output out */
    struct deque tasks;
    size_t linked_count;    /* the first so many */
    struct task *end;       /* it is done when all the others are */
    uint64_t current_count; /* of tasks that are done without having run */
};

struct task_plan {
    struct pipeline *pipeline;
    struct workflow_stage *stages;
    const char *directory;
    uint64_t job_hash;  /* of the job file's name */
    bool is_dry;        /* no task runs, so one that is done and not current has unknown outputs */
    bool reads_no_file; /* of a dry plan that needs only the order */
    bool is_local;      /* every task runs on this machine */
    bool is_detached;   /* no result comes back to this process */
    struct directory_record record;
    struct task_graph graph;
    struct file_table files;
    uint32_t disk_epoch; /* it rises when a stage without outputs has ended */
    uint64_t link_attempts;
    struct map inodes[2]; /* the names of the files that have been seen: sources, and outputs */
};

/* task_plan.c. The pipeline is planned, and the caller has set the flags and opened the
 * record. */
bool task_plan_start(struct task_plan *plan, struct pipeline *pipeline, const struct words *forced,
                     struct error *error);
/* Expands and links what it now can. When nothing else can go on, is_stuck lets the first task
 * that only may depend on an unknown output do without. */
bool task_plan_extend(struct task_plan *plan, bool is_stuck, struct error *error);
bool task_plan_is_whole(const struct task_plan *plan);
bool task_plan_check_cycles(struct task_plan *plan, struct error *error);
/* Puts the line of the stage's key in front of the error. Returns false. */
bool task_plan_blame(const struct task_plan *plan, const struct workflow_stage *stage,
                     const char *key, struct error *error);
/* Appends what people know the task by: its stage, and its items if it has any. */
void task_plan_describe(const struct task *task, struct buffer *text);
struct template_values task_plan_values(const struct task *task);
/* Whether it runs in a directory of its own, which has only its inputs. */
bool task_plan_is_private(const struct task_plan *plan, const struct task *task);
/* Whether what the task makes and prints is known. */
bool task_plan_is_known(const struct task_plan *plan, const struct task *task);
/* Lists all that the name holds now. */
bool task_plan_scan(struct task_plan *plan, const char *name, struct listing *listing,
                    struct error *error);
/* The same, less what skips picks below a directory. */
bool task_plan_scan_some(struct task_plan *plan, const char *name,
                         bool (*skips)(void *plan, const char *name), struct listing *listing,
                         struct error *error);
/* Where its standard output is kept for the stages that read it. The caller frees it. */
char *task_plan_printed_path(const struct task *task);
void task_plan_free(struct task_plan *plan);

/* task_plan_expand.c */
bool task_plan_expand(struct task_plan *plan, struct workflow_stage *stage, struct error *error);
/* Cleans a name of the stage's key, and refuses one that a task cannot have. */
bool task_plan_clean_name(const struct task_plan *plan, const char *typed, struct buffer *name,
                          struct error *error);
/* Whether a name or a pattern has one of these characters outside its replacement strings. */
bool task_plan_has_wildcard(const char *text, const char *wildcards);

/* task_plan_link.c */
enum task_plan_linking { TASK_PLAN_LINKED, TASK_PLAN_LATER, TASK_PLAN_FAILED };
enum task_plan_linking task_plan_link(struct task_plan *plan, struct task *task, bool is_stuck,
                                      struct error *error);
/* Whether the stage may make the name or a match of the pattern, as far as its templates tell. */
bool task_plan_may_make(const struct workflow_stage *stage, const char *name, bool is_pattern);
