/* Passes an input on to pipes as references to the kernel's pages, so that no byte is copied or
 * enters this process. It serves --tee and --round-robin. SIGPIPE must be blocked. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Gives every output the whole input, at the pace of the slowest reader. An output that loses its
 * reader is closed and set to -1. False with errno if the input cannot be read. */
bool splice_to_all(int input, int *const *outputs, size_t count);
/* Moves up to that much, and waits for the input but not for the output. It stops in silence at
 * the end or at any fault, which the caller's next read or write then meets. Returns how much. */
size_t splice_some(int input, int output, size_t size);
