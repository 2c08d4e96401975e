/* A presenter writes a task's output wherever the user asked for it: to the standard streams, to
 * files, to the job log or to an embedding program. Runs, jobs in stages, `muster output` and
 * libmuster's groups all print results through it. Every call may block. */
#pragma once

#include "client/graph_hooks.h"
#include "client/output/joblog.h"
#include "client/output/latest_lines.h"
#include "client/output/once_filter.h"
#include "client/output/parset.h"
#include "client/output/results.h"
#include "job/job_templates.h"
#include "store/store.h"
#include "wire/message.h"

struct presenter {
    const struct job_templates *job_templates;
    struct store *store;     /* has the blobs of each piece; NULL if none can have any */
    struct template *tag;    /* or NULL */
    struct joblog *joblog;   /* or NULL */
    struct results *results; /* or NULL */
    const char *files;       /* --files: the directory, or NULL */
    const char
        *drive_results; /* takes the standard output: see client/output/drive_results.h; or NULL */
    int result_fd;      /* if not 0, it takes whole results: see client/output/result_stream.h */
    struct buffer unsent;                  /* results for that, until presenter_flush() */
    struct once_filter *once_filter;       /* of a job with one task; or NULL */
    const struct graph_hooks *graph_hooks; /* if set, it takes every piece */
    struct executor *executor;             /* if set, it takes each piece as it is */
    struct parset *parset;                 /* or NULL */
    struct latest_lines *latest_lines;     /* or NULL */
    const char *compressor;                /* for the files of results and of --files, or NULL */
    bool colors;                           /* each task's lines get a colour of their own */
    bool colors_failed;                    /* those of a failed task are white on red */
    bool verbose;
    bool trace;       /* -t, for tasks whose start is not seen here */
    int shell_quotes; /* how many times a command is quoted as one word, when it is shown */
    bool in_place;    /* --pipepart */
    bool mid_line;    /* the last thing written did not end its line */
    bool reader_gone; /* a write failed with EPIPE */
};

/* True if the piece would write nothing. */
bool presenter_is_silent(const struct presenter *presenter, const Wire__Piece *piece);
/* Removes the piece's spool files, whatever happens. */
bool presenter_write(struct presenter *presenter, const Wire__Piece *piece, uint64_t total,
                     struct error *error);
/* With a result_fd, a piece is out only after this. */
bool presenter_flush(struct presenter *presenter, struct error *error);
/* Writes the task's command on a line; on standard output, behind its tag. */
bool presenter_announce(const struct presenter *presenter, int fd,
                        const struct template_values *values, struct error *error);
/* Visits the bytes of one output of a result, wherever they are kept. The output may be NULL. */
bool presenter_walk(struct store *store, const Wire__Output *output, record_visitor *visit,
                    void *context, struct error *error);
/* Writes one output of a result, which may be NULL, to standard output or standard error as it is.
 * Of the presenter it needs only the store. */
bool presenter_print(struct presenter *presenter, int fd, const Wire__Output *output,
                     struct error *error);
void presenter_free(struct presenter *presenter);
