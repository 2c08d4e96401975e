/* Finds the user's Muster home: $MUSTER_HOME, else $XDG_STATE_HOME/muster, else
 * ~/.local/state/muster. It creates nothing. client/home.h describes what is in it. */
#pragma once

#define HOME_USUAL_PLACE "/.local/state/muster" /* in the account's home */

/* NULL if the user has no home. The caller frees it. */
char *home_directory(void);
