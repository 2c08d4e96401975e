/* The files of this node that go into a program compiled by --source: headers that did not travel
 * with it, and objects and static libraries that its flags name. A cached program is used only
 * while they keep their size and time. Every call blocks. */
#pragma once

#include "base/buffer.h"
#include "base/words.h"

/* For the cache's key: appends the search paths, and the state of the compiler and of the files
 * that it links. */
void build_inputs_describe(const struct words *command, struct buffer *text);
/* Makes a C compiler list, in the build's directory, the headers of the command's last source. */
void build_inputs_add_words(const char *build, struct words *command);
/* Records that list, if there is one, in the cache's entry. False with errno set. */
bool build_inputs_record(const char *build, const char *entry);
bool build_inputs_are_unchanged(const char *entry);
