/* What the library's public functions share. Only names that begin with muster_ are exported. */
#pragma once

#include "base/error.h"

/* This thread's, which muster_error() shows. */
struct error *api_error(void);
