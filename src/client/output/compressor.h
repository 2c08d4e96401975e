/* Saves a task's output in a file for --results and --files, through the program of --compress if
 * there is one. */
#pragma once

#include "client/output/record.h"

/* The command of the first compressor on PATH, in the order that GNU parallel's manual gives. */
const char *compressor_find(struct error *error);
/* Writes the output to fd, which path names in messages, and closes it. With no command, or no
 * output, nothing is compressed. */
bool compressor_save(const char *command, const struct record_output *output, int fd,
                     const char *path, struct error *error);
