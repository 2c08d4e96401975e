/* Writes the shell script of --embed, which carries this program within it. Where the script runs,
 * it unpacks the program into the user's cache once, and puts parallel and sem first on PATH. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

bool embedded_script_write(struct buffer *script, struct error *error);
