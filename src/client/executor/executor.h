/* The program that a job belongs to under `muster embedded executor`, which is the Python package.
 * As in any embedded graph, offers come from it and pieces go back. Beyond that:
 *
 * - It asks questions on a packet socket of its own, so that they never wait behind tasks. Each
 *   packet is a Message with a WITHDRAW or an INQUIRE, and is answered by one with a Steered.
 * - The end of that socket means that it has died.
 * - Ranges reach it whole, and without their arguments. Only a task's last piece has its result,
 *   and a chunk has a task only if that is still running. */
#pragma once

#include "base/buffer.h"
#include "client/executor/kept_results.h"
#include "store/store.h"
#include "wire/message.h"

#include <uv.h>

struct executor {
    int result_fd;
    int question_fd;
    const char *directory;     /* its temporary files, which are removed if it dies */
    struct kept_results *kept; /* of a named executor without a pool; else NULL */

    /* The loop's own. */
    uv_poll_t poll;
    void *context;
    void (*asked)(void *context, Wire__Steer *steer);
    void (*died)(void *context);

    struct buffer unsent; /* the printer's own */
};

/* The caller has set the context and the two hooks. It does nothing the second time. */
void executor_listen(struct executor *executor, uv_loop_t *loop);
void executor_answer(const struct executor *executor, const Wire__Message *message);
void executor_stop(struct executor *executor);

/* These two may block. A piece is kept and sent only by the flush, at the latest. A program that
 * has died is no failure. */
bool executor_write(struct executor *executor, struct store *store, const Wire__Piece *piece,
                    struct error *error);
bool executor_flush(struct executor *executor, struct error *error);
