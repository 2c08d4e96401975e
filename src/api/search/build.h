/* Tells one build of the calling program from another, so that a checkpoint can refuse to resume
 * under different code. */
#pragma once

#include "api/search/search.h"

/* A digest of the files that the search's code can come from: the program, the libraries that hold
 * its two functions, and all that those are linked with. The system's own libraries are left out,
 * since they differ between the hosts of a cluster. */
bool build_digest(const muster_search *search, uint64_t *digest, struct error *error);
