/* Running only on what the machine's owner leaves over. */
#pragma once

/* Linux shares the CPU between sessions first, whatever their processes' priorities. So this moves
 * the caller to a session of its own, with the least weight. It must be alone in its group. */
void priority_lower_session(void);
/* Idle CPU and I/O priority for the calling thread, and all that it starts. It makes system calls
 * and nothing else. */
void priority_lower_thread(void);
