#include "host/settings.h"

#include "base/alloc.h"
#include "base/file.h"
#include "wire/proto.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/stat.h>

enum { STATUS_MAX_BYTES = 1 << 20, ALL_PERMISSIONS = 0777 };

/* The numbers of resources differ between architectures. */
static const unsigned resources[] = {
    [WIRE__LIMIT__KIND__OPEN_FILES] = RLIMIT_NOFILE, [WIRE__LIMIT__KIND__STACK] = RLIMIT_STACK,
    [WIRE__LIMIT__KIND__CORE] = RLIMIT_CORE,         [WIRE__LIMIT__KIND__FILE_SIZE] = RLIMIT_FSIZE,
    [WIRE__LIMIT__KIND__CPU_TIME] = RLIMIT_CPU,      [WIRE__LIMIT__KIND__DATA] = RLIMIT_DATA,
    [WIRE__LIMIT__KIND__ADDRESS_SPACE] = RLIMIT_AS};

/* umask() can only read the mask by changing it, which other threads would notice. */
static bool read_umask(uint32_t *mask)
{
    static const char label[] = "\nUmask:";
    struct buffer status = {0};
    file_read_all("/proc/self/status", STATUS_MAX_BYTES, &status);
    const char *line = strstr(buffer_text(&status), label);
    const bool found = line;
    if (found)
        *mask = (uint32_t)strtoul(line + strlen(label), NULL, 8);
    buffer_free(&status);
    return found;
}

Wire__ProcessSettings *settings_read(void)
{
    Wire__ProcessSettings *settings = proto_new(&wire__process_settings__descriptor);
    settings->sets_umask = read_umask(&settings->umask);
    settings->limits = alloc_zeroed(COUNT_OF(resources), sizeof(Wire__Limit *));
    for (size_t kind = 0; kind < COUNT_OF(resources); kind++) {
        struct rlimit own;
        getrlimit(resources[kind], &own);
        Wire__Limit *limit = proto_new(&wire__limit__descriptor);
        limit->kind = (Wire__Limit__Kind)kind;
        limit->soft = own.rlim_cur;
        settings->limits[settings->n_limits++] = limit;
    }
    return settings;
}

/* Returns whether a task needs the limit set. A node raises its own limit of open files, so that
 * one says nothing of what its tasks inherit. */
static bool fit_limit(Wire__Limit *limit)
{
    struct rlimit own;
    if ((size_t)limit->kind >= COUNT_OF(resources) || getrlimit(resources[limit->kind], &own) != 0)
        return false;
    limit->hard = own.rlim_max;
    limit->soft = MIN(limit->soft, limit->hard);
    return limit->soft != own.rlim_cur || limit->kind == WIRE__LIMIT__KIND__OPEN_FILES;
}

void settings_fit(Wire__ProcessSettings *settings)
{
    if (!settings)
        return;
    uint32_t own_mask;
    if (read_umask(&own_mask) && own_mask == settings->umask)
        settings->sets_umask = false;
    size_t kept = 0;
    for (size_t i = 0; i < settings->n_limits; i++) {
        if (fit_limit(settings->limits[i]))
            settings->limits[kept++] = settings->limits[i];
        else
            proto_free(settings->limits[i]);
    }
    settings->n_limits = kept;
}

__attribute__((no_sanitize_address)) void settings_apply(const Wire__ProcessSettings *settings)
{
    if (!settings)
        return;
    if (settings->sets_umask)
        umask(settings->umask & ALL_PERMISSIONS);
    for (size_t i = 0; i < settings->n_limits; i++) {
        const Wire__Limit *limit = settings->limits[i];
        setrlimit(resources[limit->kind], &(struct rlimit){limit->soft, limit->hard});
    }
}
