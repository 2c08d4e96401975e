/* Describes one finished task for the job log and --results, with the columns that both begin
 * with. Its output is read in pieces, so it may be of any size. */
#pragma once

#include "input/template/template.h"

/* Captured output: in memory, or in a file when path is not empty. */
struct record_output {
    const char *data;
    const char *path;
    uint64_t size;
    const char *lead; /* text that comes first, as the command does with -v; or NULL */
    const char *tag;  /* put before each line; or NULL */
    const char
        *line_end;   /* with a tag: put before each newline, which the last line gets; or NULL */
    uint64_t offset; /* bytes of the data or the file that come before it */
};

struct record {
    struct template_values values;
    const char *command;
    const char *host; /* ":" for this machine */
    uint64_t start_unix_us;
    uint64_t runtime_us;
    uint64_t sent_bytes;
    int32_t exit_code; /* -1 after a timeout, 0 after any other signal */
    int32_t signal;
    bool blocked; /* it never ran, since a predecessor has failed */
    uint64_t received_bytes;
    struct record_output out;
    struct record_output err;
    const char *compressor; /* the command that files of those two go through, or NULL */
};

/* False ends the walk. */
typedef bool record_visitor(void *context, const char *bytes, size_t size, struct error *error);

/* Visits the lead and output->size bytes, tagged, a chunk at a time. A shorter file is an error. */
bool record_output_walk(const struct record_output *output, record_visitor *visit, void *context,
                        struct error *error);

/* The columns that the job log and the tables of --results begin with. */
enum record_column {
    RECORD_SEQ,
    RECORD_HOST,
    RECORD_START,
    RECORD_RUNTIME,
    RECORD_SENT,
    RECORD_RECEIVED,
    RECORD_EXIT_CODE,
    RECORD_SIGNAL,
    RECORD_COMMAND,
    RECORD_COLUMN_COUNT
};

const char *record_column_name(enum record_column column);
/* Replaces text with the column's value, unquoted. */
void record_column_text(const struct record *record, enum record_column column,
                        struct buffer *text);
