/* Holds back a run's next task for the command of --limit, --delay with auto and --interactive,
 * and for Perl whose result depends on when it is asked. Under a brake, a task is read only when a
 * slot is free, so that it starts once it has passed. */
#pragma once

#include "base/error.h"

#include <stdint.h>

struct brake_options {
    const char *limit; /* a shell command, or NULL */
    bool adapts_delay;
    bool asks; /* --interactive */
};

/* The first three are the exit statuses of the command of --limit. */
enum brake_level { BRAKE_BELOW, BRAKE_OVER, BRAKE_FAR_OVER, BRAKE_UNKNOWN };

struct brake;

/* The option that needs a brake, or NULL if none does. */
const char *brake_option(const struct brake_options *options);
/* The options and the shell must outlive it. */
struct brake *brake_new(const struct brake_options *options, const char *shell, uint64_t delay_ms);
/* Waits until a task may start. *declined says whether the user has said no to its command. */
bool brake_pass(struct brake *brake, const char *command, bool *declined, bool *has_waited,
                struct error *error);
/* For a timer on the loop: runs that command about once a second, also when no task is due, and
 * gives each answer once. It never waits. */
enum brake_level brake_watch(struct brake *brake);
/* From any thread: a task has ended. */
void brake_note(struct brake *brake, uint32_t failed_tries, bool succeeded);
void brake_free(struct brake *brake);
