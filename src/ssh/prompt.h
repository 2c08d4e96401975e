/* Lets several ssh processes ask for a password without garbling each other's questions. Each
 * runs this program as its SSH_ASKPASS, and those copies take turns at the terminal. */
#pragma once

#include "base/words.h"

/* Its presence makes the program ask. It names the file that is locked meanwhile. */
#define PROMPT_VARIABLE "MUSTER_ASKPASS_LOCK"

/* Appends NAME=value for ssh; nothing without a terminal, or if the user has chosen a way. */
void prompt_add_variables(struct words *variables);
/* Whether one of this process's ssh children is asking now. */
bool prompt_is_open(void);
/* Asks on the terminal, writes the answer to standard output, and returns the exit status. */
int prompt_ask(const char *question);
