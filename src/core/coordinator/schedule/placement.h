/* Says whether a job's tasks fit on a worker, by its slots, resources and abilities. Lending,
 * votes and explanations all ask here, so they agree. It changes nothing. */
#pragma once

#include "wire/message.h"

#include <stdbool.h>

struct coordinator;
struct member;

/* How many tasks of the job the worker could run at once, if it ran nothing else. */
size_t placement_fit(const struct member *member, const Wire__Job *spec);
/* Whether that many more tasks fit beside all that the worker has borrowed. */
bool placement_has_resources(const struct coordinator *coordinator, const struct member *member,
                             const Wire__Job *spec, size_t tasks);
