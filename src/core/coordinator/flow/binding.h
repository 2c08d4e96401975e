/* Gives a task what its predecessors have made. Only hashes and short values are copied, and each
 * large blob is marked with the worker that made it. */
#pragma once

#include "base/error.h"
#include "core/coordinator/flow/recent_results.h"

enum binding_state { BINDING_WHOLE, BINDING_PARTIAL, BINDING_FAILED };

/* Binds each input whose predecessor has a recent result. The task is from proto_copy(). After a
 * failure, which error explains, the task cannot run. */
enum binding_state binding_advance(Wire__Task *task, const struct recent_results *recent,
                                   struct error *error);
