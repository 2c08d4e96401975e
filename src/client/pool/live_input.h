/* This process's standard input, as a follower passes it on to a running task. It reads only when
 * the task has taken all that came before, and never waits for more. So a pipe may be endless, and
 * one that stays silent delays nothing. What it has read is kept in a file without a name, since a
 * task that starts again needs all of it again. */
#pragma once

#include "base/error.h"
#include "wire/live.pb-c.h"

struct live_input {
    int kept; /* the file */
    uint64_t size;
    bool ended;
};

/* It needs live_input_close() even after a failure. */
bool live_input_open(struct live_input *input, const char *tmpdir, struct error *error);
/* Gives the question the bytes that follow its in_offset, which proto_free() then frees. */
bool live_input_offer(struct live_input *input, Wire__Excerpt *question, struct error *error);
void live_input_close(struct live_input *input);
