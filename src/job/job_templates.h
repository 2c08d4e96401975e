/* A job's templates, compiled: how a task becomes a command, a directory and an output's name. */
#pragma once

#include "base/deque.h"
#include "input/template/template.h"
#include "wire/task.pb-c.h"

struct recipe {
    const Wire__Job *spec;
    struct template *command;
    struct template *workdir; /* or NULL */
    struct template *output;  /* or NULL */
    struct deque transfers;   /* of templates */
    struct deque returns;
};

/* The spec must outlive the recipe. */
bool recipe_compile(struct recipe *recipe, const Wire__Job *spec, struct error *error);
unsigned recipe_uses(const struct recipe *recipe);
/* A block's arguments are only its identity. A filter under `each` has those of its predecessor. */
bool recipe_has_values(const Wire__Job *spec);
/* Without the slot, the total and {out}. */
struct template_values recipe_values(const struct recipe *recipe, const Wire__Task *task);
/* Appends the command as people should see it, with the output's final name for {out}. */
void recipe_show(const struct recipe *recipe, const struct template_values *values,
                 struct buffer *text);
void recipe_free(struct recipe *recipe);
