/* Text as a shell reads it. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "base/words.h"

/* Appends value as one word of a POSIX shell, spelled as GNU parallel spells it. */
void quote_word(struct buffer *text, const char *value);
/* Appends the words of text, which may use quotes and backslashes. Nothing is expanded. */
bool quote_split(const char *text, struct words *words, struct error *error);
