/* The readers that the table of options names, one for each kind of value. Each checks a value's
 * text and stores it in a field, or says what a valid one looks like. */
#pragma once

#include "spec/options/options.h"

enum { OPTIONS_AMOUNTS_MAX = 256, OPTIONS_KILL_STEPS_MAX = 64 };

/* Resources, each named once. */
struct options_amounts {
    Wire__Amount items[OPTIONS_AMOUNTS_MAX]; /* they own their names */
    Wire__Amount *pointers[OPTIONS_AMOUNTS_MAX];
    size_t count;
};

struct options_kill_steps {
    Wire__KillStep items[OPTIONS_KILL_STEPS_MAX];
    Wire__KillStep *pointers[OPTIONS_KILL_STEPS_MAX];
    size_t count;
};

/* A count for which 0 differs from none. */
struct options_batch {
    bool given;
    uint32_t count;
};

/* Stores text, which outlives field. Its message leaves out the option's name. */
typedef bool options_reader(const char *text, void *field, struct error *error);

/* Each is followed by the type of its field. */
options_reader options_read_text;        /* a string, which may be empty */
options_reader options_read_name;        /* a string, which may not */
options_reader options_read_job_name;    /* a string */
options_reader options_read_jobs;        /* a string */
options_reader options_read_load;        /* a string */
options_reader options_read_list;        /* struct words */
options_reader options_read_escaped;     /* struct buffer */
options_reader options_read_link;        /* struct buffer, which gains a 0 or a 1 */
options_reader options_read_count;       /* uint32_t */
options_reader options_read_balance;     /* uint32_t, an enum victim_policy */
options_reader options_read_batch;       /* struct options_batch */
options_reader options_read_lines;       /* struct options_batch, in which 0 means 1 */
options_reader options_read_size;        /* uint64_t */
options_reader options_read_block;       /* int64_t */
options_reader options_read_duration;    /* uint64_t */
options_reader options_read_patience;    /* int64_t, a duration with a sign */
options_reader options_read_template;    /* struct words */
options_reader options_read_delay;       /* struct options */
options_reader options_read_completion;  /* struct options */
options_reader options_read_limit;       /* struct options */
options_reader options_read_nice;        /* int32_t */
options_reader options_read_priority;    /* int32_t */
options_reader options_read_trim;        /* enum feed_trim */
options_reader options_read_timeout;     /* Wire__Job */
options_reader options_read_min_version; /* struct options */
options_reader options_read_halt;        /* Wire__Halt */
options_reader options_read_kill_steps;  /* struct options_kill_steps */
options_reader options_read_variable;    /* a string */
options_reader options_read_amount;      /* struct options_amounts, as are the rest */
options_reader options_read_cpus;
options_reader options_read_mem;
options_reader options_read_gpus;

void options_amounts_free(struct options_amounts *amounts);
