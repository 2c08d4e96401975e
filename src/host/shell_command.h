/* Starts a user's command that is no task, such as that of --limit or --compress-program. It is an
 * ordinary child with no signal blocked, and its caller waits for it. */
#pragma once

#include <sys/types.h>

/* An input of -1 is /dev/null. Returns -1 with errno on failure. */
pid_t shell_command_start(const char *shell, const char *command, int input, int output);
