/* Turns the options of `muster add` that name inputs and outputs into a task's Flow. */
#pragma once

#include "base/words.h"
#include "client/pool/session.h"

/* As they were typed. */
struct add_flow {
    struct words inputs;
    struct words outputs;
    struct words stdin_tasks;
    bool forces;
};

/* Gives a task from proto_copy() its Flow, unless no option asks for one. An input comes from a
 * task that it is added after, if one has it as an output, and else from the current directory. The
 * session then has a store that serves those files. */
bool add_flow_apply(const struct add_flow *options, struct session *session, uint64_t job,
                    Wire__Task *task, struct error *error);
void add_flow_free(struct add_flow *options);
