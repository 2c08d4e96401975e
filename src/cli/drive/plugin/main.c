/* muster-plugin: loads an application's library, and makes every call of it. */
#include "base/error.h"
#include "base/map.h"
#include "cli/drive/plugin/protocol.h"
#include "muster/plugin.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct plugin_host {
    const struct muster_plugin *plugin;
    const char *data_directory;
    uint32_t duplicates;
    FILE *answers;
    struct map job_parts; /* those seen */
    int64_t job_part;
    int64_t *data_parts;
    size_t count;
};

static bool load(struct plugin_host *host, const char *name, struct error *error)
{
    /* With no slash, dlopen() would search the system's libraries. */
    char *path = alloc_format("%s%s", strchr(name, '/') ? "" : "./", name);
    void *library = dlopen(path, RTLD_NOW);
    free(path);
    if (!library)
        return fail(error, "cannot load the plug-in: %s", dlerror());
    const struct muster_plugin *plugin = host->plugin = dlsym(library, "muster_plugin");
    if (!plugin)
        return fail(error, "%s does not define muster_plugin; see <muster/plugin.h>", name);
    if (plugin->version != MUSTER_PLUGIN_VERSION)
        return fail(error, "%s is for version %" PRIu32 " of the plug-in interface, not %d", name,
                    plugin->version, MUSTER_PLUGIN_VERSION);
    const char *missing = !plugin->next_job_part    ? "next_job_part"
                          : !plugin->code           ? "code"
                          : !plugin->next_data_part ? "next_data_part"
                          : !plugin->data           ? "data"
                          : !plugin->result         ? "result"
                                                    : NULL;
    return !missing || fail(error, "the muster_plugin of %s lacks %s", name, missing);
}

/* A plug-in that forgets to count would otherwise go on for ever. */
static bool is_new(struct map *seen, const char *what, int64_t id, struct error *error)
{
    if (id < 0)
        return fail(error, "the plug-in gave %" PRId64 " as a %s; ids count from 0", id, what);
    if (map_get(seen, (uint64_t)id))
        return fail(error, "the plug-in gave %s %" PRId64 " twice", what, id);
    map_put(seen, (uint64_t)id, seen);
    return true;
}

static bool send_code(const struct plugin_host *host, struct error *error)
{
    const char *path = host->plugin->code(host->job_part);
    if (!path)
        return fail(error, "the plug-in has no code for job-part %" PRId64, host->job_part);
    char *here = path[0] == '/' ? NULL : getcwd(NULL, 0); /* the plug-in may have moved */
    dprintf(PLUGIN_FD, "%c%" PRId64 "%c%c%s%s%s%c", PLUGIN_JOB_PART, host->job_part, '\0',
            PLUGIN_CODE, here ? here : "", here ? "/" : "", path, '\0');
    free(here);
    return true;
}

static bool send_data_part(struct plugin_host *host, int64_t id, struct error *error)
{
    if (host->count == PLUGIN_MAX_DATA_PARTS)
        return fail(error, "job-part %" PRId64 " passes the limit of %d data-parts", host->job_part,
                    PLUGIN_MAX_DATA_PARTS);
    char *path = alloc_format("%s/%" PRId64, host->data_directory, id);
    FILE *stream = fopen(path, "we");
    const bool given = stream && host->plugin->data(host->job_part, id, stream);
    const bool whole = stream && !ferror(stream);
    const bool written =
        (stream && fclose(stream) == 0 && whole) || fail_errno(error, "cannot write %s", path);
    free(path);
    if (!written)
        return false;
    if (!given)
        return fail(error, "the plug-in could not give data-part %" PRId64 " of job-part %" PRId64,
                    id, host->job_part);
    host->data_parts[host->count++] = id;
    dprintf(PLUGIN_FD, "%c%" PRId64 "%c", PLUGIN_DATA_PART, id, '\0');
    return true;
}

static bool send_data(struct plugin_host *host, struct error *error)
{
    struct map seen = {0};
    bool sent = true;
    host->count = 0;
    for (int64_t id; sent && (id = host->plugin->next_data_part(host->job_part)) != MUSTER_NO_PART;)
        sent = is_new(&seen, "data-part", id, error) && send_data_part(host, id, error);
    map_free(&seen, NULL);
    return sent;
}

static bool deliver(const struct plugin_host *host, int64_t id, uint32_t duplicate,
                    const char *stem, struct error *error)
{
    char *path = alloc_format("%s.%" PRIu32, stem, duplicate);
    FILE *stream = fopen(path, "re");
    const bool taken = stream ? host->plugin->result(host->job_part, id, duplicate, stream) ||
                                    fail(error,
                                         "the plug-in refused a result of data-part %" PRId64
                                         " of job-part %" PRId64 "; it stays stored until --fresh",
                                         id, host->job_part)
                              : fail_errno(error, "cannot read %s", path);
    if (stream)
        fclose(stream);
    free(path);
    return taken;
}

static bool deliver_all(const struct plugin_host *host, struct error *error)
{
    char *stem = NULL;
    size_t capacity = 0;
    bool taken = true;
    for (size_t i = 0; taken && i < host->count; i++) {
        taken = getdelim(&stem, &capacity, '\0', host->answers) > 0 ||
                fail(error, "the drive has ended");
        for (uint32_t duplicate = 0; taken && duplicate < host->duplicates; duplicate++)
            taken = deliver(host, host->data_parts[i], duplicate, stem, error);
    }
    free(stem);
    return taken;
}

static bool drive(struct plugin_host *host, int argc, char **argv, struct error *error)
{
    const struct muster_plugin *plugin = host->plugin;
    if (plugin->begin && !plugin->begin(argc, argv))
        return fail(error, "the plug-in could not begin");
    while ((host->job_part = plugin->next_job_part()) != MUSTER_NO_PART) {
        if (!is_new(&host->job_parts, "job-part", host->job_part, error) ||
            !send_code(host, error) || !send_data(host, error))
            return false;
        fflush(stdout);
        if (host->count)
            dprintf(PLUGIN_FD, "%c%c", PLUGIN_RUN, '\0');
        if (!deliver_all(host, error))
            return false;
    }
    if (plugin->end && !plugin->end())
        return fail(error, "the plug-in failed at its end");
    return (fflush(stdout) == 0 && !ferror(stdout)) ||
           fail_errno(error, "cannot write to standard output");
}

int main(int argc, char **argv)
{
    enum { OWN_WORDS = 3 };
    if (argc <= OWN_WORDS || fcntl(PLUGIN_FD, F_SETFD, FD_CLOEXEC) != 0) {
        fputs("muster-plugin is started by `muster drive`\n", stderr);
        return EXIT_FAILURE;
    }
    struct plugin_host host = {.data_directory = argv[1],
                               .duplicates = (uint32_t)strtoul(argv[2], NULL, 10),
                               .answers = fdopen(PLUGIN_FD, "r"),
                               .data_parts = alloc_zeroed(PLUGIN_MAX_DATA_PARTS, sizeof(int64_t))};
    struct error error;
    const bool driven = load(&host, argv[OWN_WORDS], &error) &&
                        drive(&host, argc - OWN_WORDS, argv + OWN_WORDS, &error);
    dprintf(PLUGIN_FD, "%c%s%c", driven ? PLUGIN_SUCCEEDED : PLUGIN_FAILED,
            driven ? "" : error.text, '\0');
    fclose(host.answers);
    free(host.data_parts);
    map_free(&host.job_parts, NULL);
    return EXIT_SUCCESS;
}
