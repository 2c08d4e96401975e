#include "sim/cluster/answer.h"

#include "wire/quorum.h"
#include "wire/result.h"

#include <inttypes.h>
#include <string.h>

enum { ANSWER_TRUE = 0 };

struct comparison {
    struct user *user;
    bool same;
};

static uint32_t answer_of(const struct run *run)
{
    const uint32_t worker = (uint32_t)(run->computer->node - COORDINATOR_NODE);
    if (worker == 0 || worker > run->user->liars)
        return ANSWER_TRUE;
    return run->user->liars_collude ? 1 : worker;
}

void answer_print(const struct run *run, uint8_t bytes[ANSWER_BYTES])
{
    const uint32_t words[] = {answer_of(run),
                              run->user->spec.compare[0] ? (uint32_t)run->computer->node : 0};
    memcpy(bytes, words, ANSWER_BYTES);
}

static void report(void *subject)
{
    const struct comparison *comparison = subject;
    struct user *user = comparison->user;
    if (user->comparison == comparison)
        computer_step(user->computer.sim->hub,
                      &(struct event){EVENT_COMPARED,
                                      .compared = {.job = user->job, .same = comparison->same}});
}

static const uint8_t *bytes_of(const Wire__Output *output)
{
    return output->blob ? output->blob->hash.data : output->data.data;
}

void answer_compare(struct computer *hub, const struct comparison_request *request)
{
    struct sim *sim = hub->sim;
    struct user *user = map_get(&sim->audit.users, request->job);
    user->comparison = NULL;
    if (!request->spec)
        return;
    const uint8_t *first = bytes_of(request->pair[0]), *second = bytes_of(request->pair[1]);
    user->comparison = sim_alloc(sim, 1, sizeof *user->comparison);
    *user->comparison =
        (struct comparison){user, first && second && memcmp(first, second, sizeof(uint32_t)) == 0};
    computer_after(hub, sim_latency_ms(sim), report, user->comparison);
}

static bool has_run_on(const struct run *accepted, const char *node)
{
    const bool alike = accepted->user->spec.agree > 1 && !accepted->killed;
    for (const struct run *run = accepted->sim_task->last_run; run; run = run->earlier)
        if (strcmp(run->computer->name, node) == 0 && run->state == RUN_EXITED &&
            (!alike ||
             (run->exit_code == accepted->exit_code && answer_of(run) == answer_of(accepted))))
            return true;
    return false;
}

void answer_audit(const struct run *run, const Wire__Result *result)
{
    struct user *user = run->user;
    struct sim *sim = run->computer->sim;
    const uint32_t quorum = quorum_of(&user->spec);
    size_t voters = 0;
    for (size_t i = 0; i < result->n_voters; i++) {
        const char *name = strcmp(result->voters[i], ":") ? result->voters[i] : sim->hub->name;
        bool fresh = true;
        for (size_t k = 0; k < i; k++)
            fresh = fresh && strcmp(result->voters[i], result->voters[k]) != 0;
        voters += fresh && has_run_on(run, name);
    }
    audit_demand(sim, quorum == 1 || voters >= quorum,
                 "votes: task %" PRIu64 ".%" PRIu64 " is accepted on the word of %zu nodes",
                 user->job, run->sim_task->id, voters);
    audit_demand(sim, user->spec.copies < 2 || result->n_copies + 1 == quorum,
                 "votes: task %" PRIu64 ".%" PRIu64 " is delivered without all its copies",
                 user->job, run->sim_task->id);
    const bool wrong = !result_failed(result) && answer_of(run) != ANSWER_TRUE;
    user->record.wrong += wrong;
    audit_demand(sim, !wrong || user->spec.agree < 2 || user->liars_collude,
                 "votes: task %" PRIu64 ".%" PRIu64 " has a wrong answer", user->job,
                 run->sim_task->id);
}
