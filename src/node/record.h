/* One finished task, as the job log and --results describe it. */
#pragma once

#include "input/template.h"

/* Captured output: in memory, or in a file when path is not empty. */
struct record_output {
    const char *data;
    const char *path;
    uint64_t size;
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
    struct record_output out;
    struct record_output err;
};
