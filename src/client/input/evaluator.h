/* Evaluates the Perl expressions of a run's templates, and its --filter, for each task as the task
 * is read. The results travel with the task's arguments (input/template/computed.h), so they are
 * the same for every try, and workers need no Perl. */
#pragma once

#include "base/deque.h"
#include "input/perl/perl_helper.h"
#include "input/template/template.h"

/* A zeroed one has nothing to evaluate, and starts no Perl. */
struct evaluator {
    struct perl_helper helper;
    struct deque expressions;
    struct deque filters;
    bool no_values; /* the code gets an empty $_, since the task's arguments are not shown */
    uint32_t slots; /* an expression that asks for the slot is evaluated for each of them */
    uint64_t total; /* of tasks, for its owner to set if it is needed */
    unsigned uses;  /* the template_use bits of all that it evaluates */
    struct buffer results;
};

/* The template may be NULL. */
bool evaluator_add_template(struct evaluator *evaluator, const struct template *template,
                            struct error *error);
bool evaluator_add_filter(struct evaluator *evaluator, const Wire__Syntax *syntax,
                          const char *filter, struct error *error);
bool evaluator_is_empty(const struct evaluator *evaluator);
/* Appends the results to a task's arguments. *skipped says whether an expression leaves it out. */
bool evaluator_compute(struct evaluator *evaluator, uint64_t seq, struct buffer *args,
                       bool *skipped, struct error *error);
/* The same, and then asks the filters. */
bool evaluator_judge(struct evaluator *evaluator, uint64_t seq, struct buffer *args, bool *skipped,
                     struct error *error);
void evaluator_free(struct evaluator *evaluator);
