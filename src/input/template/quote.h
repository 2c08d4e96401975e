/* Quotes a value so that a shell reads it as one literal word, and splits quoted text into
 * words. Whatever writes a command for a shell uses it. It knows POSIX shells, csh and fish. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "base/words.h"

/* Appends value as one word of a POSIX shell, spelled as GNU parallel spells it. */
void quote_word(struct buffer *text, const char *value);
/* Appends the words of text, which may use quotes and backslashes. Nothing is expanded. */
bool quote_split(const char *text, struct words *words, struct error *error);

enum quote_dialect { QUOTE_POSIX, QUOTE_CSH, QUOTE_FISH };

/* The last part of a shell's path. */
const char *quote_shell_name(const char *shell);
enum quote_dialect quote_dialect_of(const char *shell);
/* As quote_word(), for any family of shells. */
void quote_word_in(enum quote_dialect dialect, struct buffer *text, const char *value);
/* True if no shell gives any byte of value a meaning. */
bool quote_is_plain(const char *value);
/* Appends value with a backslash before each byte that is in special. */
void quote_escape(struct buffer *text, const char *value, const char *special);
