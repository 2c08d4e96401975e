/* Converts between the options that cut input into tasks and their form in a stored stage. The
 * planner of a job file encodes them, and the coordinator decodes them at the stage's barrier. */
#pragma once

#include "input/sources/blocks.h"
#include "wire/stage.pb-c.h"

struct options;

/* The caller frees it with proto_free(). */
Wire__Cutting *cutting_encode(const struct options *options);
/* Fills in all but the files, the seed and the temporary directory. The results point into the
 * stage. It fails for a stage that the planner cannot have made. */
bool cutting_decode(const Wire__Stage *stage, struct feed_options *feed,
                    struct blocks_options *blocks, struct error *error);
