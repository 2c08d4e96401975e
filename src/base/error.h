/* How every layer reports a failure. A function that can fail takes a struct error as its last
 * parameter. On failure it fills that in and returns false or NULL. The text is for the user, and
 * may be reworded at any time, so a caller that must tell failures apart reads only the code,
 * and one that must know which setting is wrong reads the keys. */
#pragma once

#include "base/alloc.h"

#include <stdbool.h>

enum error_code {
    ERROR_NONE,        /* a zeroed struct error: nothing has failed */
    ERROR_GENERAL,     /* no caller needs to tell this failure from others */
    ERROR_SYSTEM,      /* a system call failed */
    ERROR_UNSUPPORTED, /* the request is understood, but Muster does not do that */
    ERROR_PROTOCOL,    /* a peer sent what the protocol forbids */
};

struct error {
    char text[1024]; /* lower case, with no program name and no full stop */
    enum error_code code;
    /* NULL, or the options at fault, as a job file's keys: "agree copies", or "run" for the
     * command. It is a static string, and dashes in front of a name are ignored. */
    const char *keys;
};

/* In all of these, the error's old text may be one of the arguments. */
void error_set(struct error *error, enum error_code code, const char *format, ...) PRINTF_LIKE(3);
/* Sets ERROR_GENERAL. */
void error_format(struct error *error, const char *format, ...) PRINTF_LIKE(2);
/* Sets ERROR_SYSTEM, and appends ": " and the meaning of errno, which it preserves. */
void error_format_errno(struct error *error, const char *format, ...) PRINTF_LIKE(2);
/* Replaces the text of an error that is already set, and keeps the rest, as in
 * error_wrap(error, "%s: %s", path, error->text). */
void error_wrap(struct error *error, const char *format, ...) PRINTF_LIKE(2);

/* The analyser does not follow variadic calls, so the constant result comes from here. */
static inline bool error_result(void)
{
    return false;
}

/* Sets the keys of an error, unless a callee has. Returns false. */
static inline bool error_about(struct error *error, const char *keys)
{
    if (!error->keys)
        error->keys = keys;
    return false;
}

/* Each is false, for `return fail(error, ...)`. */
#define fail(...) (error_format(__VA_ARGS__), error_result())
#define fail_about(error, keys, ...) (error_format(error, __VA_ARGS__), error_about(error, keys))
#define fail_as(...) (error_set(__VA_ARGS__), error_result())
#define fail_errno(...) (error_format_errno(__VA_ARGS__), error_result())
#define fail_wrap(...) (error_wrap(__VA_ARGS__), error_result())
