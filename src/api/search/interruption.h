/* Catches INT and TERM while a search keeps a checkpoint, so that the first of them suspends the
 * search and does not kill the process. The program's own handlers are put back at the end. */
#pragma once

#include <signal.h>
#include <stdbool.h>

struct interruption {
    struct sigaction old[2];
    bool watching;
};

void interruption_watch(struct interruption *interruption);
/* For a signal that was read from a descriptor. */
void interruption_note(int number);
bool interruption_has_come(void);
/* Takes a zeroed one too. */
void interruption_end(struct interruption *interruption);
