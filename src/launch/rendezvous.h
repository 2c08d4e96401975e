/* Lets srun's ranks find rank 0 without MPI, by a token in the home that they share.
 *
 * Rank 0 never waits for the others. When its run ends, it leaves a note for each rank that has
 * not come, which that rank removes. A script may give one command many times, and rank 0
 * may be ahead, so a rank takes its notes in the order in which they were left. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "host/slurm/launcher.h"
#include "link/digest.h"

/* The address that rank 0 listens on, as HOST:PORT. */
#define RENDEZVOUS_VARIABLE "MUSTER_LISTEN"

struct rendezvous;

/* Only ranks of one step, with one command, meet. */
struct rendezvous *rendezvous_open(const struct launcher *launcher, const struct digest *command,
                                   struct error *error);
/* For rank 0. */
const char *rendezvous_address(void);
bool rendezvous_post(struct rendezvous *rendezvous, const char *token, struct error *error);
/* False if there is no such rank, or it has come before. */
bool rendezvous_admit(struct rendezvous *rendezvous, uint32_t rank);
/* Leaves the notes. It comes before rank 0 stops listening. */
void rendezvous_call_off(struct rendezvous *rendezvous);
/* Leaves the text for every other rank. */
bool rendezvous_announce(const struct rendezvous *rendezvous, const struct buffer *text,
                         struct error *error);

/* For the other ranks. The token, which the caller frees, or NULL if there is none now. */
char *rendezvous_token(const struct rendezvous *rendezvous);
/* True once, if the run has ended without this rank. */
bool rendezvous_is_called_off(const struct rendezvous *rendezvous);
/* True once, with that text appended, if it is there now. */
bool rendezvous_hear(const struct rendezvous *rendezvous, struct buffer *text);
const char *rendezvous_directory(const struct rendezvous *rendezvous);

/* Rank 0 calls it off, if it has not. It takes NULL. */
void rendezvous_close(struct rendezvous *rendezvous);
