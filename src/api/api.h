/* This header holds what libmuster's public functions share. They leave each failure in
 * api_error(), and only names that begin with muster_ are exported. */
#pragma once

#include "base/error.h"

/* This thread's, which muster_error() shows. */
struct error *api_error(void);
