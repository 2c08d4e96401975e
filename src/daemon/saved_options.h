/* Keeps the options with which `serve` or `join` last started in this home. Those commands take
 * from here each option that their command line lacks, so that a restart needs none. */
#pragma once

#include "base/error.h"
#include "client/home.h"
#include "spec/options/flags.h"

/* clang-format off */
#define SAVED_OPTIONS_FLAG(forget) \
    {"--forget-options", NULL, "drop the options of the last start, which otherwise still hold", \
     .given = (forget), .once = true}
/* clang-format on */

/* Appends each as --NAME or --NAME=VALUE. */
bool saved_options_read(enum home_area area, struct words *words, struct error *error);
/* Sets the flags that are not set, and says which if the area is the command's own. The flags point
 * into words, which the caller frees. */
bool saved_options_recall(struct flags *flags, enum home_area area, bool is_own,
                          struct words *words, struct error *error);
/* Saves every flag that is set and is not marked as once. */
bool saved_options_store(const struct flags *flags, enum home_area area, struct error *error);
