/* Tracks the files of this node that go into a program compiled by --source: headers that did
 * not travel with it, objects that its flags name, and static libraries. build_cache.h uses a
 * cached program only while they keep their size and time. Every call blocks. */
#pragma once

#include "base/buffer.h"
#include "base/words.h"

/* For the cache's key: appends the search paths, and the state of the compiler and of the files
 * that it links. */
void build_inputs_describe(const struct words *command, struct buffer *text);
/* Makes the compiler list, in the build's directory, the static libraries that it links, and with
 * has_headers the headers of the command's last source. */
void build_inputs_add_words(const char *build, bool has_headers, struct words *command);
/* Records those lists in the cache's entry. False with errno set. */
bool build_inputs_record(const char *build, const char *entry);
bool build_inputs_are_unchanged(const char *entry);
