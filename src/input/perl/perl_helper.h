/* Evaluates Perl in one lasting process of the machine's own `perl`, which starts with the first
 * definition. Values reach the code as variables, and never as its text. Only a client uses this: a
 * node runs nobody's Perl. One thread at a time may call it, and every call blocks. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "base/words.h"
#include "wire/args.h"

#include <stdint.h>
#include <sys/types.h>

/* How a test's code names one of its values; it is the same inside double quotes and patterns. */
#define PERL_HELPER_VALUE_FORMAT "${\\$Muster::values[%zu]}"

/* A zeroed one is ready. */
struct perl_helper {
    pid_t pid;
    int socket;
    struct words codes;
    struct buffer request;
    struct buffer reply;
    size_t read_bytes; /* of the reply */
    size_t number;     /* of the code that the request is for */
};

/* What the code sees as seq(), slot(), total_jobs() and @arg. */
struct perl_task {
    uint64_t seq;
    uint32_t slot;
    uint32_t slots;
    uint64_t total;
    struct args args;
};

enum perl_call {
    PERL_EDIT = 'e', /* the code runs for each value, as $_, and what it leaves there is a result */
    PERL_TEST = 't', /* it runs once, and skips the task if it gives false */
};

struct perl_result {
    const char *data; /* until the next call */
    size_t size;
    bool unquoted; /* the code called uq() */
};

/* Compiles the code, and gives its number. */
bool perl_helper_define(struct perl_helper *helper, const char *code, size_t *number,
                        struct error *error);
/* A call is begun, given its values, and run. Its results are then taken in the same order. */
void perl_helper_begin(struct perl_helper *helper, enum perl_call call, size_t number,
                       const struct perl_task *task);
void perl_helper_add(struct perl_helper *helper, const char *value, size_t size);
/* Sets *skipped if the code skips the task, and otherwise leaves it. */
bool perl_helper_run(struct perl_helper *helper, bool *skipped, struct error *error);
struct perl_result perl_helper_take(struct perl_helper *helper);
void perl_helper_free(struct perl_helper *helper);
