/* Starts a thread that takes no signal, so that signals go to the program that uses the library,
 * or to the descriptor from which a loop reads them. */
#pragma once

#include "base/error.h"

#include <pthread.h>

bool background_start(pthread_t *thread, void *(*body)(void *context), void *context,
                      struct error *error);
