/* Words the guardian's order for one attempt: its command, environment and files. */
#pragma once

#include "core/event.h"
#include "node/worker/task_files.h"
#include "wire/guardian.pb-c.h"

/* Linux takes no longer argument, and the shell gets the command as one. */
enum { ORDER_COMMAND_MAX_BYTES = 131071 };

/* What all attempts on a node share. */
struct order_site {
    const char *node_name;
    const struct words *gpus;
    const char *spool;
};

struct order {
    Wire__Order wire; /* borrows from the job, the task and the fields below */
    struct template_values values;
    Wire__Call call;
    struct buffer call_words;
    struct buffer start; /* the command that starts a call's program */
    struct buffer command;
    struct words argv;
    struct words variables;
    struct words paths;
    Wire__Range input; /* of a staged block */
    Wire__Range *inputs[1];
};

/* Without {out}. start is an EFFECT_START. */
struct template_values order_values(const struct lodging *job, const struct effect *start);
/* start is an EFFECT_START. The order needs order_free() even after a failure. */
bool order_for_task(struct order *order, const struct order_site *site, const struct lodging *job,
                    const struct stage *stage, const struct effect *start, struct error *error);
/* Runs --setup, and saves the environment that it leaves at the job's environment_path. */
void order_for_setup(struct order *order, const struct order_site *site, const struct lodging *job);
void order_free(struct order *order);
