/* For tests that read as transcripts on virtual time. The audit watches them as it does a seed. */
#pragma once

#include "sim/cluster/sim_link.h"
#include "sim/cluster/user.h"

#include <string.h>

enum { SECOND_MS = 1000, HOUR_MS = 3600 * SECOND_MS };

static inline struct sim *pool_new(void)
{
    struct sim *sim = sim_new(1, 0);
    computer_boot(sim->hub);
    return sim;
}

static inline struct computer *pool_join(struct sim *sim, uint32_t slots)
{
    struct computer *worker = computer_add(sim, slots);
    computer_boot(worker);
    return worker;
}

/* Runs for that long, and forgets the story so far. */
static inline void pool_skip(struct sim *sim, uint64_t duration_ms)
{
    sim_run(sim, duration_ms);
    assert_string_equal(sim->audit.error.text, "");
    buffer_clear(&sim->transcript.text);
}

static inline void expect_transcript(struct sim *sim, uint64_t duration_ms, const char *transcript)
{
    sim_run(sim, duration_ms);
    assert_string_equal(buffer_text(&sim->transcript.text), transcript);
    buffer_clear(&sim->transcript.text);
}

/* Every job must end, or say why not. */
static inline void pool_end(struct sim *sim)
{
    sim_run(sim, HOUR_MS);
    audit_rest(sim);
    assert_string_equal(sim->audit.error.text, "");
    sim_free(sim);
}
