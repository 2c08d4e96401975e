/* Parses and applies what a replacement string does to a value, such as the "/." of {/.} or the
 * "%.gz" of {%.gz}. Templates call it, and several threads may apply one edit at once. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

struct edit;

/* Leaves *edit NULL if spelling is no edit. Fails on a bad pattern. */
bool edit_parse(const char *spelling, bool plus, struct edit **edit, struct error *error);
/* Appends the edited value. False if a pattern needs more steps than PCRE2 allows. */
bool edit_apply(const struct edit *edit, const char *value, struct buffer *text);
void edit_free(struct edit *edit);
