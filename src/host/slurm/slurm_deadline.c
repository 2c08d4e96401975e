#include "host/slurm/slurm_deadline.h"

#include "host/clock.h"
#include "host/slurm/launcher.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum {
    FIRST_ASK_MS = 1000,
    SHORTEST_INTERVAL_MS = 10000,
    LONGEST_INTERVAL_MS = 300000,
    USUAL_MARGIN_MS = 60000,
    USUAL_MARGIN_DIVISOR = 6,
};

enum { JOB, STEP };

void slurm_deadline_open(struct slurm_deadline *deadline, uint64_t margin_ms)
{
    *deadline = (struct slurm_deadline){.margin_ms = margin_ms};
    const uint32_t job = launcher_number("SLURM_JOB_ID");
    if (!job || !margin_ms || getenv("MUSTER_SEQ"))
        return;
    snprintf(deadline->limits[JOB].id, sizeof deadline->limits[JOB].id, "%" PRIu32, job);
    if (getenv("SLURM_STEP_ID"))
        snprintf(deadline->limits[STEP].id, sizeof deadline->limits[STEP].id,
                 "%" PRIu32 ".%" PRIu32, job, launcher_number("SLURM_STEP_ID"));
    for (size_t i = 0; i < COUNT_OF(deadline->limits); i++) {
        deadline->limits[i].ask_ms = clock_steady_ms() + FIRST_ASK_MS;
        deadline->limits[i].stop_ms = UINT64_MAX;
    }
}

/* [[DAYS-]HOURS:]MINUTES:SECONDS. False for words such as UNLIMITED. */
static bool read_duration(const char *text, uint64_t *duration_ms)
{
    uint64_t seconds = 0;
    for (char *end;; text = end + 1) {
        seconds += strtoull(text, &end, 10);
        if (end == text || (*end && *end != '-' && *end != ':'))
            return false;
        if (!*end)
            break;
        seconds *= *end == '-' ? 24 : 60;
    }
    *duration_ms = seconds * 1000;
    return true;
}

/* Lines of ID LIMIT USED. The id of an array's last job brings the others' lines too. */
static void learn(const struct slurm_deadline *deadline, struct slurm_deadline_limit *limit,
                  bool is_step)
{
    char *rest = buffer_text(&limit->call.output);
    for (const char *line; (line = strsep(&rest, "\n"));) {
        char id[sizeof limit->id], allowed[32], used[32];
        uint64_t allowed_ms, used_ms;
        if (sscanf(line, "%47s %31s %31s", id, allowed, used) != 3 ||
            (!is_step && strcmp(id, limit->id) != 0))
            continue;
        limit->stop_ms = UINT64_MAX;
        if (!read_duration(allowed, &allowed_ms) || !read_duration(used, &used_ms))
            continue;
        const uint64_t margin_ms = deadline->margin_ms != SLURM_DEADLINE_USUAL_MARGIN
                                       ? deadline->margin_ms
                                       : MIN(allowed_ms / USUAL_MARGIN_DIVISOR, USUAL_MARGIN_MS);
        limit->stop_ms = limit->call.started_ms + allowed_ms - MIN(used_ms + margin_ms, allowed_ms);
    }
}

/* False if the answer that came was a failure. */
static bool follow(struct slurm_deadline *deadline, size_t index, uint64_t now_ms)
{
    struct slurm_deadline_limit *limit = &deadline->limits[index];
    const enum slurm_call_state state = slurm_call_poll(&limit->call);
    char selection[sizeof limit->id + 16];
    snprintf(selection, sizeof selection, "--%s=%s", index == STEP ? "steps" : "jobs", limit->id);
    if (state == SLURM_CALL_IDLE && now_ms >= limit->ask_ms)
        slurm_call_start(&limit->call,
                         (const char *[]){"squeue", "--noheader", "--all", selection, "--format",
                                          index == STEP ? "%i %l %M" : "%A %l %M", NULL});
    if (state == SLURM_CALL_IDLE || state == SLURM_CALL_RUNNING)
        return true;
    uint64_t interval_ms = USUAL_MARGIN_MS;
    if (state == SLURM_CALL_ANSWERED) {
        learn(deadline, limit, index == STEP);
        deadline->known = deadline->known || index == JOB;
        interval_ms = (limit->stop_ms - MIN(limit->stop_ms, now_ms)) / 2;
    } else {
        error_set(&deadline->trouble, limit->call.error.code,
                  "cannot learn Slurm's time limit: %.900s", limit->call.error.text);
    }
    limit->ask_ms = now_ms + MIN(MAX(interval_ms, SHORTEST_INTERVAL_MS), LONGEST_INTERVAL_MS);
    slurm_call_end(&limit->call);
    return state == SLURM_CALL_ANSWERED;
}

enum slurm_deadline_state slurm_deadline_check(struct slurm_deadline *deadline)
{
    const uint64_t now_ms = clock_steady_ms();
    for (size_t i = 0; i < COUNT_OF(deadline->limits) && deadline->limits[i].id[0]; i++) {
        if (!follow(deadline, i, now_ms) && i == JOB && !deadline->known && !deadline->complained) {
            deadline->complained = true;
            return SLURM_DEADLINE_UNKNOWN;
        }
        if (now_ms >= deadline->limits[i].stop_ms)
            return SLURM_DEADLINE_DUE;
    }
    return SLURM_DEADLINE_NOT_YET;
}

void slurm_deadline_close(struct slurm_deadline *deadline)
{
    for (size_t i = 0; i < COUNT_OF(deadline->limits); i++)
        slurm_call_end(&deadline->limits[i].call);
    *deadline = (struct slurm_deadline){0};
}
