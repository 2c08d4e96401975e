/* Describes one job for the live views, as JSON in which every string has been sanitized. */
#pragma once

#include "wire/query.pb-c.h"

#include <jansson.h>

json_t *job_row_json(const Wire__JobView *view);
