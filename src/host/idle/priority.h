/* Lowers the CPU and I/O priority of tasks under --when-idle, so that they get only what the
 * machine's owner leaves over. The guardian calls it. All of it is best effort, and reports no
 * failure. */
#pragma once

#include <sys/types.h>

/* Linux shares the CPU between sessions first, whatever their processes' priorities. So this moves
 * the caller, which must be alone in its group, to a session of its own. */
void priority_start_session(void);
/* Each does nothing unless the process leads its session. The first gives the caller's the least
 * weight, and may wait a little. The second gives back the usual weight, and never waits. */
void priority_lower_session(void);
void priority_restore_session(pid_t leader);
/* Idle CPU and I/O priority for the calling thread, and all that it starts. It makes system calls
 * and nothing else. */
void priority_lower_thread(void);
