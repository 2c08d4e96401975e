#include "daemon/idle_options.h"

#include "base/units.h"
#include "client/home.h"
#include "host/idle/owner_probe.h"

#include <string.h>

const char *const idle_names[IDLE_VALUES] = {
    [IDLE_EVICT_AFTER] = "--evict-after",     [IDLE_AFTER] = "--idle-after",
    [IDLE_BUSY_AFTER] = "--busy-after",       [IDLE_CPU] = "--idle-cpu",
    [IDLE_BUSY_CPU] = "--busy-cpu",           [IDLE_MEMORY] = "--idle-memory",
    [IDLE_BUSY_MEMORY] = "--busy-memory",     [IDLE_BUSY_IF] = "--busy-if",
    [IDLE_PROBE_TIMEOUT] = "--probe-timeout", [IDLE_IGNORE] = "--ignore"};

static bool read_time(const struct idle_options *typed, enum idle_value which, const char *usual,
                      uint64_t *duration_ms, struct error *error)
{
    struct error why;
    return units_duration_ms(typed->values[which] ? typed->values[which] : usual, duration_ms,
                             &why) ||
           fail(error, "%s: %s", idle_names[which], why.text);
}

static bool read_level(const struct idle_options *typed, enum idle_value which, double *level,
                       struct error *error)
{
    const bool share = which == IDLE_MEMORY || which == IDLE_BUSY_MEMORY;
    const char *text = typed->values[which];
    if (!text)
        return true;
    if (!units_take_number(&text, level) || strcmp(text, share ? "%" : "") != 0 || *level <= 0 ||
        (share && *level > 100))
        return fail(error, "%s %s: use %s", idle_names[which], typed->values[which],
                    share ? "a share above 0% and up to 100%, such as 90%"
                          : "a number of cores above 0, such as 0.5");
    *level /= share ? 100 : 1;
    return true;
}

/* A threshold that is not given keeps its usual ratio to the one that is. */
static bool read_levels(const struct idle_options *typed, enum idle_value idle_name,
                        enum idle_value busy_name, double *idle, double *busy, struct error *error)
{
    const double ratio = *idle / *busy;
    if (!read_level(typed, idle_name, idle, error) || !read_level(typed, busy_name, busy, error))
        return false;
    if (!typed->values[idle_name])
        *idle = *busy * ratio;
    else if (!typed->values[busy_name])
        *busy = *idle / ratio;
    return *idle <= *busy || fail(error, "%s is above %s, so tasks would start only to stop",
                                  idle_names[idle_name], idle_names[busy_name]);
}

static bool read_ignored(const char *list, unsigned *ignored, struct error *error)
{
    static const struct {
        const char *name;
        enum owner_probe_signal signal;
    } signals[] = {{"cpu", OWNER_PROBE_CPU},
                   {"terminal", OWNER_PROBE_TERMINAL},
                   {"desktop", OWNER_PROBE_DESKTOP},
                   {"battery", OWNER_PROBE_BATTERY},
                   {"memory", OWNER_PROBE_MEMORY}};
    for (const char *word = list; word;) {
        const size_t length = strcspn(word, ",");
        size_t i = 0;
        while (i < COUNT_OF(signals) &&
               (strlen(signals[i].name) != length || strncmp(signals[i].name, word, length) != 0))
            i++;
        if (i == COUNT_OF(signals))
            return fail(error, "--ignore %s: use any of cpu,terminal,desktop,battery,memory", list);
        *ignored |= signals[i].signal;
        word = word[length] ? word + length + 1 : NULL;
    }
    return true;
}

bool idle_read(const struct idle_options *typed, struct owner_monitor_options *options,
               struct error *error)
{
    *options = (struct owner_monitor_options){.policy = {.when_idle = typed->when_idle,
                                                         .busy_cores = 0.5,
                                                         .idle_cores = 0.3,
                                                         .busy_memory = 0.95,
                                                         .idle_memory = 0.9},
                                              .busy_if = typed->values[IDLE_BUSY_IF]};
    struct owner_policy *policy = &options->policy;
    for (size_t i = IDLE_EVICT_AFTER + 1; i < IDLE_VALUES; i++)
        policy->when_idle = policy->when_idle || typed->values[i];
    if (options->busy_if && !options->busy_if[0])
        return fail(error, "--busy-if needs a command");
    return read_time(typed, IDLE_EVICT_AFTER, "10m", &policy->evict_after_ms, error) &&
           read_time(typed, IDLE_AFTER, "3m", &policy->idle_after_ms, error) &&
           read_time(typed, IDLE_BUSY_AFTER, "1s", &policy->busy_after_ms, error) &&
           read_time(typed, IDLE_PROBE_TIMEOUT, "1s", &options->patience_ms, error) &&
           (options->patience_ms || fail(error, "--probe-timeout must be above 0")) &&
           read_levels(typed, IDLE_CPU, IDLE_BUSY_CPU, &policy->idle_cores, &policy->busy_cores,
                       error) &&
           read_levels(typed, IDLE_MEMORY, IDLE_BUSY_MEMORY, &policy->idle_memory,
                       &policy->busy_memory, error) &&
           read_ignored(typed->values[IDLE_IGNORE], &options->ignored, error);
}

char *idle_pause_path(struct error *error)
{
    return home_path(HOME_HOST, "paused", error);
}
