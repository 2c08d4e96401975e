/* Includes every message that nodes exchange and every write to the ledger, and builds either on
 * the stack. Such a message borrows its body, and lasts until the end of the enclosing block. */
#pragma once

#include "wire/message.pb-c.h"
#include "wire/write.pb-c.h"

/* The coordinator's address, whichever machine it is on. */
enum { COORDINATOR_NODE = 1 };

/* A message with one body, as in MESSAGE(LOAN, loan, &loan). */
#define MESSAGE(KIND, field, body)                                                                 \
    (&(Wire__Message){PROTOBUF_C_MESSAGE_INIT(&wire__message__descriptor),                         \
                      .body_case = WIRE__MESSAGE__BODY_##KIND, .field = (body)})

#define LEDGER_WRITE(KIND, field, body)                                                            \
    (&(Wire__Write){PROTOBUF_C_MESSAGE_INIT(&wire__write__descriptor),                             \
                    .body_case = WIRE__WRITE__BODY_##KIND, .field = (body)})

static inline size_t submit_stage_count(const Wire__Submit *submit)
{
    return submit->n_later_stages + 1;
}

static inline Wire__Job *submit_stage(const Wire__Submit *submit, size_t index)
{
    return index ? submit->later_stages[index - 1] : submit->spec;
}
