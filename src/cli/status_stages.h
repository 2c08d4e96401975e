/* Describes the stages of a job for `muster status`, as text or as JSON. Each function accepts a
 * view that is NULL or has no stages. */
#pragma once

#include "base/buffer.h"
#include "wire/message.h"

#include <jansson.h>

/* NULL without stages. */
json_t *status_stages_json(const Wire__JobView *view);
void status_stages_describe(const Wire__JobView *view, struct buffer *text);
