/* Registers a script with the user's own cron or systemd, to be run whenever this host starts.
 * `muster autostart` calls it. It needs no root, and leaves the user's other entries as they
 * are. */
#pragma once

#include "base/error.h"

struct reboot_service {
    const char *name;
    /* Each may be repeated. The script gets --detach if nothing watches over it. */
    bool (*add)(const char *script, struct error *error);
    bool (*remove)(const char *script, struct error *error);
    /* Sets whether the service would run the script, as it stands now. */
    bool (*find)(const char *script, bool *found, struct error *error);
};

extern const struct reboot_service reboot_cron;
extern const struct reboot_service reboot_systemd;

/* Whether both can take this path between single quotes. */
bool reboot_check_path(const char *script, struct error *error);
bool reboot_write_file(const char *path, const char *text, struct error *error);
