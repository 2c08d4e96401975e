/* Compiles all of a job's templates, which turn a task into its command, its directory and the
 * names of its files. The client and each worker compile their own from the job's specification. */
#pragma once

#include "base/deque.h"
#include "input/template/template.h"
#include "wire/task.pb-c.h"

struct job_templates {
    const Wire__Job *spec;
    struct template *command;
    struct template *workdir; /* or NULL */
    struct template *output;  /* or NULL */
    struct deque transfers;   /* of templates */
    struct deque returns;
};

/* The spec must outlive the templates. */
bool job_templates_compile(struct job_templates *templates, const Wire__Job *spec,
                           struct error *error);
unsigned job_templates_uses(const struct job_templates *templates);
/* Whether a task needs its slot before its process starts: for a path, or for {0%}. */
bool job_templates_need_slot(const struct job_templates *templates);
/* A block's arguments are only its identity. A filter under `each` has those of its predecessor. */
bool job_templates_has_values(const Wire__Job *spec);
/* Without the slot, the total and {out}. */
struct template_values job_templates_values(const struct job_templates *templates,
                                            const Wire__Task *task);
/* As template_expand() and template_expand_words(), for the task's own command or else the job's.
 */
void job_templates_write_command(const struct job_templates *templates,
                                 const struct template_values *values, struct buffer *text);
bool job_templates_write_words(const struct job_templates *templates,
                               const struct template_values *values, struct buffer *words);
/* Appends the command as people should see it, with the output's final name for {out}. */
void job_templates_show(const struct job_templates *templates, const struct template_values *values,
                        struct buffer *text);
void job_templates_free(struct job_templates *templates);
