/* What a peer may say. A message that passes is safe for the core and the driver (promise 7). */
#pragma once

#include "base/error.h"
#include "wire/message.h"

enum vet_sender {
    VET_WORKER,
    VET_USER,
    VET_COORDINATOR,
    VET_LOCAL /* by node/net/local_socket.h */
};

enum {
    VET_MAX_SLOTS = 4096,
    VET_MAX_RESOURCES = 256,
    VET_MAX_NAME_BYTES = 255,
    VET_MAX_COPIES = 16,
    VET_MAX_STAGES = 100,
    VET_MAX_COMMAND_BYTES = 100000, /* of `muster each`; Linux takes 128 KiB in one argument */
    VET_MAX_CLAIMS = 65536,
    VET_MAX_INLINE_BYTES = 65536, /* of one output or input */
    VET_MAX_NOTICE_BYTES = 4096,
    VET_MAX_HELLO_BYTES = 256 << 10, /* without its claims and jobs */
    VET_MAX_TASK_BYTES = 8 << 20,    /* so that a loan of it fits in a frame */
    VET_MAX_JOB_BYTES = 4 << 20,
};

bool vet_message(const Wire__Message *message, enum vet_sender sender, struct error *error);
