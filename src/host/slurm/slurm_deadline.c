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

void curfew_open(struct curfew *curfew, uint64_t margin_ms)
{
    *curfew = (struct curfew){.margin_ms = margin_ms};
    const uint32_t job = launcher_number("SLURM_JOB_ID");
    if (!job || !margin_ms || getenv("MUSTER_SEQ"))
        return;
    snprintf(curfew->limits[JOB].id, sizeof curfew->limits[JOB].id, "%" PRIu32, job);
    if (getenv("SLURM_STEP_ID"))
        snprintf(curfew->limits[STEP].id, sizeof curfew->limits[STEP].id, "%" PRIu32 ".%" PRIu32,
                 job, launcher_number("SLURM_STEP_ID"));
    for (size_t i = 0; i < COUNT_OF(curfew->limits); i++) {
        curfew->limits[i].ask_ms = clock_steady_ms() + FIRST_ASK_MS;
        curfew->limits[i].stop_ms = UINT64_MAX;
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
static void learn(const struct curfew *curfew, struct curfew_limit *limit, bool is_step)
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
        const uint64_t margin_ms = curfew->margin_ms != CURFEW_USUAL_MARGIN
                                       ? curfew->margin_ms
                                       : MIN(allowed_ms / USUAL_MARGIN_DIVISOR, USUAL_MARGIN_MS);
        limit->stop_ms = limit->call.started_ms + allowed_ms - MIN(used_ms + margin_ms, allowed_ms);
    }
}

/* False if the answer that came was a failure. */
static bool follow(struct curfew *curfew, size_t index, uint64_t now_ms)
{
    struct curfew_limit *limit = &curfew->limits[index];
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
        learn(curfew, limit, index == STEP);
        curfew->known = curfew->known || index == JOB;
        interval_ms = (limit->stop_ms - MIN(limit->stop_ms, now_ms)) / 2;
    } else {
        error_format(&curfew->trouble, "cannot learn Slurm's time limit: %.900s",
                     limit->call.error.text);
    }
    limit->ask_ms = now_ms + MIN(MAX(interval_ms, SHORTEST_INTERVAL_MS), LONGEST_INTERVAL_MS);
    slurm_call_end(&limit->call);
    return state == SLURM_CALL_ANSWERED;
}

enum curfew_state curfew_check(struct curfew *curfew)
{
    const uint64_t now_ms = clock_steady_ms();
    for (size_t i = 0; i < COUNT_OF(curfew->limits) && curfew->limits[i].id[0]; i++) {
        if (!follow(curfew, i, now_ms) && i == JOB && !curfew->known && !curfew->complained) {
            curfew->complained = true;
            return CURFEW_UNKNOWN;
        }
        if (now_ms >= curfew->limits[i].stop_ms)
            return CURFEW_DUE;
    }
    return CURFEW_NOT_YET;
}

void curfew_close(struct curfew *curfew)
{
    for (size_t i = 0; i < COUNT_OF(curfew->limits); i++)
        slurm_call_end(&curfew->limits[i].call);
    *curfew = (struct curfew){0};
}
