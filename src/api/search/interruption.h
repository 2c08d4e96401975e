/* While a search keeps a checkpoint, the first INT or TERM suspends it and does not kill. */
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
