/* Lets the programs of this machine offer and find named services in the directory. directory.c
 * passes it their messages. An offer stands for as long as its program keeps the link. */
#pragma once

#include "wire/message.h"

struct directory;

/* Takes an OFFER, FIND, GRID or WITHDRAW. A client's request replaces its last. */
void services_hear(struct directory *directory, uint64_t client, const Wire__Directory *word);
void services_client_gone(struct directory *directory, uint64_t client);
/* Of one value in directory.callers. */
void services_free(void *pointer);
