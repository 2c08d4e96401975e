#include "view/profile.h"

#include "view/sanitize.h"
#include "view/task_row.h"
#include "wire/proto.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <xxhash.h>

enum { SHOWN_ARGS_BYTES = 300 };

struct running_attempt {
    Wire__AttemptView *attempt;
    size_t stage;
};

static struct profile_node *node_of(struct profile *profile, const char *host)
{
    const uint64_t key = XXH3_64bits(host, strlen(host));
    struct profile_node *node = map_get(&profile->nodes, key);
    if (!node) {
        node = alloc_zeroed(1, sizeof *node);
        node->name = alloc_string(strcmp(host, ":") == 0 ? "local" : host);
        map_put(&profile->nodes, key, node);
    }
    return node;
}

static struct profile_lane *lane_of(struct profile *profile, const Wire__AttemptView *attempt)
{
    struct profile_node *node = node_of(profile, attempt->host);
    struct profile_lane *lane = map_get(&node->slots, attempt->slot);
    if (!lane) {
        lane = alloc_zeroed(1, sizeof *lane);
        *lane = (struct profile_lane){node, attempt->slot, 0, INFINITY, -INFINITY};
        map_put(&node->slots, attempt->slot, lane);
        profile->lanes =
            alloc_resize(profile->lanes, profile->lane_count + 1, sizeof(struct profile_lane *));
        profile->lanes[profile->lane_count++] = lane;
    }
    return lane;
}

static void rank(struct profile *profile, const struct profile_run *run, ProtobufCBinaryData args)
{
    struct profile_straggler *list = profile->stragglers;
    if (profile->straggler_count == PROFILE_STRAGGLERS) {
        if (run->length_s <= list[PROFILE_STRAGGLERS - 1].run.length_s)
            return;
        json_decref(list[--profile->straggler_count].args);
    }
    size_t place = profile->straggler_count++;
    for (; place && list[place - 1].run.length_s < run->length_s; place--)
        list[place] = list[place - 1];
    args.len = MIN(args.len, SHOWN_ARGS_BYTES);
    list[place] = (struct profile_straggler){*run, sanitize_json_args(args)};
}

static enum profile_outcome outcome_of(const Wire__AttemptView *attempt)
{
    switch (attempt->state) {
    case WIRE__ATTEMPT_VIEW__STATE__DONE:
        return PROFILE_DONE;
    case WIRE__ATTEMPT_VIEW__STATE__FAILED:
        return PROFILE_FAILED;
    case WIRE__ATTEMPT_VIEW__STATE__CANCELLED:
        return PROFILE_CANCELLED;
    case WIRE__ATTEMPT_VIEW__STATE__RUNNING:
        return PROFILE_RUNNING;
    default:
        return PROFILE_REPEATED;
    }
}

static double start_of(const struct profile *profile, const Wire__AttemptView *attempt)
{
    return (double)attempt->start_unix_us / 1e6 - profile->submitted_unix_s;
}

static void add_run(struct profile *profile, size_t stage, const Wire__AttemptView *attempt)
{
    struct profile_lane *lane = lane_of(profile, attempt);
    const struct profile_run run = {.lane = lane,
                                    .start_s = start_of(profile, attempt),
                                    .length_s = task_row_runtime_s(attempt),
                                    .seq = attempt->seq,
                                    .outcome = (uint8_t)outcome_of(attempt),
                                    .stage = (uint8_t)stage};
    if (profile->run_count == profile->run_capacity) {
        profile->run_capacity = 2 * profile->run_capacity + 1024;
        profile->runs = alloc_resize(profile->runs, profile->run_capacity, sizeof run);
    }
    profile->runs[profile->run_count++] = run;
    lane->first_s = MIN(lane->first_s, run.start_s);
    lane->last_s = MAX(lane->last_s, run.start_s + run.length_s);
    lane->node->runs[run.outcome]++;
    lane->node->busy_s += run.length_s;
    profile->first_s = MIN(profile->first_s, lane->first_s);
    profile->last_s = MAX(profile->last_s, lane->last_s);
    profile->busy_s[run.outcome] += run.length_s;
    rank(profile, &run, attempt->args);
}

static bool add_attempt(void *context, size_t stage, const Wire__AttemptView *attempt,
                        struct error *error)
{
    (void)error;
    struct profile *profile = context;
    const Wire__JobView *job = profile->job;
    if (attempt->state == WIRE__ATTEMPT_VIEW__STATE__RUNNING) {
        struct running_attempt *running = alloc_zeroed(1, sizeof *running);
        *running = (struct running_attempt){proto_copy(attempt), stage};
        deque_push_back(&profile->running, running);
    } else if (attempt->start_unix_us) {
        add_run(profile, stage, attempt);
        usage_add(&profile->usages[stage], job->n_stages ? job->stages[stage] : job, attempt);
    }
    return true;
}

/* The ledger learns a slot only from a result. So an attempt that runs gets the lane of its node
 * that fell free last before it began, or else a new one. */
static uint32_t guess_slot(struct profile *profile, const Wire__AttemptView *attempt)
{
    const struct profile_node *node = node_of(profile, attempt->host);
    const double start_s = start_of(profile, attempt) + 1e-3;
    const struct profile_lane *best = NULL;
    size_t cursor = 0;
    for (const struct profile_lane *lane; (lane = map_next(&node->slots, &cursor));)
        if (lane->last_s <= start_s && (!best || lane->last_s > best->last_s))
            best = lane;
    uint32_t unused = 1;
    while (!best && map_get(&node->slots, unused))
        unused++;
    return best ? best->slot : unused;
}

static void add_running(struct profile *profile)
{
    for (struct running_attempt *running; (running = deque_pop_front(&profile->running));) {
        running->attempt->slot = guess_slot(profile, running->attempt);
        add_run(profile, running->stage, running->attempt);
        proto_free(running->attempt);
        free(running);
    }
    deque_free(&profile->running, NULL);
}

static int by_length(const void *left, const void *right)
{
    const struct profile_run *a = left, *b = right;
    return (a->length_s > b->length_s) - (a->length_s < b->length_s);
}

static int by_place(const void *left, const void *right)
{
    const struct profile_lane *a = *(struct profile_lane *const *)left;
    const struct profile_lane *b = *(struct profile_lane *const *)right;
    const int order = strverscmp(a->node->name, b->node->name);
    return order ? order : (a->slot > b->slot) - (a->slot < b->slot);
}

bool profile_read(struct profile *profile, struct view_source *view_source,
                  const Wire__JobView *job, struct error *error)
{
    *profile =
        (struct profile){.submitted_unix_s = (double)job->started_unix_us / 1e6,
                         .first_s = INFINITY,
                         .last_s = -INFINITY,
                         .job = job,
                         .usages = alloc_zeroed(MAX(job->n_stages, 1), sizeof(struct usage))};
    const bool walked = view_source_walk(view_source, job, add_attempt, profile, error);
    profile->ended_count = profile->run_count;
    add_running(profile);
    if (!walked || !profile->run_count)
        return walked;
    qsort(profile->runs, profile->ended_count, sizeof *profile->runs, by_length);
    qsort(profile->lanes, profile->lane_count, sizeof(struct profile_lane *), by_place);
    for (size_t i = 0; i < profile->lane_count; i++)
        profile->lanes[i]->index = i;
    return true;
}

double profile_quantile(const struct profile *profile, double share)
{
    const size_t place = (size_t)ceil(share * (double)profile->ended_count);
    return profile->runs[MAX(place, 1) - 1].length_s;
}

double profile_span_s(const struct profile *profile)
{
    return MAX(profile->last_s - profile->first_s, 1e-6);
}

static void free_node(void *pointer)
{
    struct profile_node *node = pointer;
    map_free(&node->slots, free);
    free(node->name);
    free(node);
}

void profile_free(struct profile *profile)
{
    for (size_t i = 0; i < profile->straggler_count; i++)
        json_decref(profile->stragglers[i].args);
    map_free(&profile->nodes, free_node);
    free(profile->lanes);
    free(profile->runs);
    free(profile->usages);
}
