/* What `muster status` adds for a job in stages. A view may be NULL, or have none. */
#pragma once

#include "base/buffer.h"
#include "wire/message.h"

#include <jansson.h>

/* NULL without stages. */
json_t *status_stages_json(const Wire__JobView *view);
void status_stages_describe(const Wire__JobView *view, struct buffer *text);
