/* A command or a name with replacement strings, parsed once for a job and filled in for each
 * task. Clients and workers expand the same template, and so agree on the result. In a command,
 * each value is quoted for its place, so that it stays data. */
#pragma once

#include "base/error.h"
#include "base/words.h"
#include "input/template/typo.h"
#include "wire/args.h"
#include "wire/job.pb-c.h"
#include "wire/task.pb-c.h"

#include <stdint.h>

struct template_values {
    struct args args;
    uint64_t seq;
    uint64_t total; /* of tasks, for {##} and {0#} */
    uint32_t slot;
    uint32_t slots;         /* for {0%} */
    const char *out;        /* {out}, or NULL */
    const char *block_path; /* {} with --cat or --fifo; NULL to show the variable that holds it */
    struct args inputs, outputs; /* {inputs} and {outputs} */
    const Wire__TaskSpec *own;   /* if it has a command, that replaces the job's; or NULL */
    struct args stored; /* as the task has them, with what Perl gave; if empty, args has that */
};

enum template_use {
    TEMPLATE_VALUES = 1,
    TEMPLATE_TOTAL = 2,
    TEMPLATE_OUT = 4,
    TEMPLATE_SLOT = 8,
    TEMPLATE_SEQ = 16,
    TEMPLATE_FILTER = 32,      /* see template_admits() */
    TEMPLATE_PADDED_SLOT = 64, /* with TEMPLATE_SLOT */
    TEMPLATE_FILES = 128,      /* {inputs} or {outputs} */
    TEMPLATE_PERL = 256,
    TEMPLATE_SKIP = 512,    /* its Perl may leave a task out */
    TEMPLATE_TIMELY = 1024, /* its Perl looks at the clock, at files or at other programs */
};

struct placeholder;
struct template;

/* A shell command, in which values are quoted. With no words, the values are the command.
 * Both constructors copy what they need. */
struct template *template_command(const Wire__Syntax *syntax, char *const *words, size_t count,
                                  struct error *error);
/* A name or a tag: nothing is quoted and nothing appended. */
struct template *template_text(const Wire__Syntax *syntax, const char *text, struct error *error);
/* Appends to text. Several threads may expand one template at once. Where no quoting would keep a
 * value from being run, as in $(({})), the command is one that says so and fails. */
void template_expand(const struct template *template, const struct template_values *values,
                     struct buffer *text);
/* For a command with -q: appends its words unquoted, each with a NUL. False if a --plus pattern
 * takes too many steps. */
bool template_expand_words(const struct template *template, const struct template_values *values,
                           struct buffer *words);
/* The template_use bits of its replacement strings; 0 for constant text. */
unsigned template_uses(const struct template *template);
/* Whether a command has no replacement string of its own, so that {} is appended. */
bool template_appends(const struct template *template);
/* Whether it picks values by position, as {2} does. */
bool template_has_columns(const struct template *template);
/* Its Perl expressions, in order, and NULL after the last. *at starts at 0. */
const struct placeholder *template_next_expression(const struct template *template, size_t *at,
                                                   const char **spelling);
/* False for a combination of values that {choose_k} or {uniq} leaves out. */
bool template_admits(const struct template *template, struct args args);
/* The braces that were left alone, but look like a mistake. */
const struct typos *template_typos(const struct template *template);
void template_free(struct template *template);
