/* A printer does all of a run's writing on one thread, so that a stalled reader never stalls the
 * loop. The client queues pieces and messages, which are written in that order, and hears when
 * each piece is out. */
#pragma once

#include "client/output/presenter.h"
#include "loop/thread.h"

/* Called on the loop. */
struct printer_hooks {
    void *context;
    void (*delivered)(void *context, Wire__Piece *piece);
    /* No piece is written after this. why is NULL if the reader of the output has gone. */
    void (*failed)(void *context, const char *why);
    /* Its queue has become shorter. */
    void (*progressed)(void *context);
};

struct printer;

struct printer *printer_new(struct presenter *presenter, const struct printer_hooks *hooks);
bool printer_start(struct printer *printer, uv_loop_t *loop, struct error *error);
/* Takes the piece. total is for {##}. */
void printer_add(struct printer *printer, Wire__Piece *piece, uint64_t total);
/* Writes text to standard error, as it is. */
void printer_say(struct printer *printer, const char *text);
/* Draws a line at the foot of the terminal, which makes way for other output. "" erases it. */
void printer_show_status(struct printer *printer, const char *line);
bool printer_is_idle(const struct printer *printer);
bool printer_is_full(const struct printer *printer);
/* False if the thread is stuck in a write, so that nothing it uses may be freed. */
bool printer_stop(struct printer *printer);
void printer_free(struct printer *printer);
