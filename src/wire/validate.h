/* Checks a message from a peer before a node acts on it. A message that passes is of a kind that
 * its sender may send and is within the limits below, so the core and the driver need not check
 * its shape again (promise 7 in docs/limits.md). */
#pragma once

#include "base/error.h"
#include "wire/message.h"

enum validate_sender {
    VALIDATE_WORKER,
    VALIDATE_USER, /* or an admin; wire/rights.h tells them apart */
    VALIDATE_COORDINATOR,
    VALIDATE_LOCAL /* by node/net/local_socket.h */
};

enum {
    VALIDATE_MAX_SLOTS = 4096,
    VALIDATE_MAX_RESOURCES = 256,
    VALIDATE_MAX_NAME_BYTES = 255,
    VALIDATE_MAX_AFTER = 256, /* jobs that one job comes after */
    VALIDATE_MAX_EXCERPTS = 1024,
    VALIDATE_MAX_PEEK_BYTES = 96 << 10,
    VALIDATE_MAX_COPIES = 16,
    VALIDATE_MAX_STAGES = 100,
    VALIDATE_MAX_COMMAND_BYTES = 100000, /* of `muster each`; Linux takes 128 KiB in one argument */
    VALIDATE_MAX_CLAIMS = 65536,
    VALIDATE_MAX_INLINE_BYTES = 65536, /* of one output or input */
    VALIDATE_MAX_NOTICE_BYTES = 4096,
    VALIDATE_MAX_HELLO_BYTES = 256 << 10, /* without its claims and jobs */
    VALIDATE_MAX_TASK_BYTES = 8 << 20,    /* so that a loan of it fits in a frame */
    VALIDATE_MAX_JOB_BYTES = 4 << 20,
};

bool validate_message(const Wire__Message *message, enum validate_sender sender,
                      struct error *error);
