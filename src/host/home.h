/* MUSTER_HOME, whose layout is in client/home.h. */
#pragma once

/* NULL if the user has no home. The caller frees it. */
char *home_directory(void);
