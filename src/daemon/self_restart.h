/* Replaces a `muster serve` by a new one in the same process, which keeps the home's lock, its log
 * and its worker. To all else that is a crash: its links close, and its guardian ends its tasks. */
#pragma once

#include "client/daemon_process.h"

/* Any thread may call it. The new one takes the saved options. It returns only if it fails. */
void self_restart(const struct daemon_process *daemon, pid_t guardian);
/* Starts `muster join OPTION` as the daemon's worker. */
bool self_restart_start_worker(struct daemon_process *daemon, const char *option,
                               struct error *error);
/* It comes first. False unless this process has restarted itself, and then daemon_process_start()
 * is needed. */
bool self_restart_resume(struct daemon_process *daemon, const char *directory);
