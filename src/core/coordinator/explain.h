/* Puts the coordinator's state into words for users: how each member stands, and why a job's
 * tasks wait. It serves core/inspect.h, and changes nothing. */
#pragma once

#include "core/coordinator/coordinator.h"
#include "core/inspect.h"

bool explain_member(const struct coordinator *coordinator, size_t index,
                    struct inspect_member *view);
bool explain_share(const struct coordinator *coordinator, size_t index, uint64_t now_ms,
                   Wire__Usage *usage);
/* As inspect_why_of(), for one stage or a job that has none. */
bool explain_job(const struct coordinator *coordinator, uint64_t id, unsigned kinds,
                 struct words *sentences);
