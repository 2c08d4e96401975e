/* Replaces a `muster serve` by a new one in the same process, which keeps the home's lock and log.
 * To all else that is a crash: its links close, and its guardian ends its tasks. */
#pragma once

#include "client/daemon_process.h"

/* Any thread may call it. The new one takes the saved options. It returns only if it fails. */
void self_restart(const struct daemon_process *daemon);
/* In place of daemon_process_start(). False unless this process has restarted itself. */
bool self_restart_resume(struct daemon_process *daemon, const char *directory);
