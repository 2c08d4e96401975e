/* MUSTER_HOME, whose layout is in cli/home.h. */
#pragma once

/* NULL if the user has no home. The caller frees it. */
char *home_directory(void);
