/* Finds the words of a shell command that may name a file that it reads. It expands nothing, and
 * would rather give a word too many: besides the shell's own words it gives those within quotes, as
 * in sh -c 'python fit.py', and what follows an equals sign, as in --config=run.toml. The file that
 * > or >> names is left out, and so is a comment. */
#pragma once

#include "base/buffer.h"

/* Appends each word with a NUL. */
void command_words_find(const char *command, struct buffer *words);
