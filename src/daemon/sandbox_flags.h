/* The options by which serve, join and up say what a node confines, and what it shares. */
#pragma once

#include "host/sandbox/sandbox_policy.h"
#include "spec/options/flags.h"

/* clang-format off */
#define SANDBOX_FLAGS(options) \
    {"--sandbox", NULL, "confine every task, and not only those of users who are no admins", \
     .given = &(options)->always}, \
    {"--no-sandbox", NULL, "confine no task, so that every user can act as this account", \
     .given = &(options)->never}, \
    {"--share", "DIR", "let confined tasks read and write there, or with DIR:ro only read; " \
     "may be repeated", .values = &(options)->shares}, \
    {"--hide", "PATH", "keep a part of the system or of a share from confined tasks; may be " \
     "repeated", .values = &(options)->hidden}, \
    {"--share-network", NULL, "let confined tasks use this machine's network", \
     .given = &(options)->network}
/* clang-format on */

/* Of --sandbox and --no-sandbox, one that was typed replaces one that was
 * saved. */
void sandbox_flags_prefer(struct sandbox_options *options, const struct sandbox_options *typed);
/* Appends them to the shell command that starts another node, each after a space. */
void sandbox_flags_write(const struct sandbox_options *options, struct buffer *command);
void sandbox_flags_free(struct sandbox_options *options);
