/* Restores a scratch directory of this user's, which a cleaner of temporary files may remove at
 * any time. The store and the worker call it when they find theirs gone. */
#pragma once

#include <stdbool.h>

/* Makes it again, with its parents, if it has gone. Its name is no secret any more, so this fails
 * with EPERM if another user has made it in the meantime. False with errno set. */
bool private_directory_restore(const char *path);
