#include "sim/trials/directory_trial.h"

#include "core/directory/directory.h"
#include "sim/cluster/sim_link.h"
#include "wire/proto.h"

#include <sys/param.h>

enum {
    MIN_WORKERS = 6,
    MAX_WORKERS = 30,
    MAX_JITTER_MS = 300,
    TICK_MS = 20,
    PHASES = 14,
    MAX_PHASE_MS = 6000,
    MAX_FREEZE_MS = 5000, /* which costs no link */
    MAX_OUTAGE_MS = 20000,
    FIRST_BURST = 500,
    BURST_GROWTH = 3, /* so that each outweighs all before it */
    /* A channel that a fault has ended may lose a post, which the next renewal mends. */
    LANDING_MS = DIRECTORY_RENEW_MS + 5000,
    REST_MS = 120000,
};

static const char *const names[] = {"file:a", "file:b", "service:c", "service:d"};

struct standing_post {
    const char *name;
    struct computer *poster;
    uint64_t life; /* of the poster, from 1, in which it was made */
};

struct directory_trial {
    struct sim *sim;
    struct directory_trial_report *report;
    struct standing_post posts[COUNT_OF(names)];
    uint64_t outage_ends_ms, freeze_ends_ms;
    uint64_t epoch, version; /* the hub's, at the last tick */
    uint64_t steady_ms;      /* for so long all have been awake with that list of members */
    uint64_t upsets;         /* times that this was not so */
};

struct question {
    struct directory_trial *trial;
    const struct computer *asker;
    const char *name;
    uint64_t asked_ms, upsets;
    bool must_find, answered, found;
};

static struct directory *directory_of(const struct computer *computer)
{
    return core_directory(computer->core);
}

static struct computer *any_node(struct sim *sim, size_t first)
{
    return deque_at(&sim->nodes, rng_between(&sim->rng, first, sim->nodes.count - 1));
}

static struct standing_post *any_post(struct directory_trial *trial)
{
    return &trial->posts[rng_between(&trial->sim->rng, 0, COUNT_OF(names) - 1)];
}

/* 0 if it is down, or has no list. */
static uint64_t epoch_of(const struct computer *computer)
{
    const Wire__Layout *list = computer->core ? directory_of(computer)->layout.list : NULL;
    return list ? list->epoch : 0;
}

static void poke(struct computer *computer)
{
    computer_step(computer, &(struct event){.kind = EVENT_TIMER});
}

static void post(struct standing_post *standing)
{
    if (!computer_is_awake(standing->poster))
        return;
    Wire__Notice notice = WIRE__NOTICE__INIT;
    notice.name = proto_borrow(standing->name);
    directory_post(directory_of(standing->poster), &notice, 0);
    standing->life = standing->poster->life + 1;
    poke(standing->poster);
}

/* One that ran out of time has met silence, which is no miss. */
static void on_found(void *context, Wire__Notice *const *notices, size_t count)
{
    (void)notices;
    struct question *question = context;
    struct directory_trial *trial = question->trial;
    question->answered = true;
    question->found = count;
    audit_demand(trial->sim,
                 count || !question->must_find || question->upsets != trial->upsets ||
                     trial->sim->now_ms >= question->asked_ms + DIRECTORY_PATIENCE_MS,
                 "lookup: %s is told that nobody has %s", question->asker->name, question->name);
}

static const struct question *ask(struct directory_trial *trial, struct computer *asker,
                                  const char *name, bool must_find)
{
    struct question *question = sim_alloc(trial->sim, 1, sizeof *question);
    *question = (struct question){
        trial, asker, name, trial->sim->now_ms, trial->upsets, .must_find = must_find};
    trial->report->judged += must_find;
    trial->report->during += must_find && directory_of(asker)->layout.shapes.count > 1;
    directory_query(directory_of(asker), name, on_found, question);
    poke(asker);
    return question;
}

/* What a query would meet if it took no time. */
static void inspect(struct directory_trial *trial, const struct standing_post *standing,
                    const struct computer *asker)
{
    struct sim *sim = trial->sim;
    if (!epoch_of(asker) || epoch_of(asker) != epoch_of(standing->poster))
        return;
    bool in_row[MAX_WORKERS + 1] = {false}, meets = false, finds = false;
    struct layout *layout = &directory_of(standing->poster)->layout;
    for (uint32_t left = layout_pick(layout, LAYOUT_ROW, standing->name, 0); left-- > 0;)
        in_row[layout_picked(layout, left) - COORDINATOR_NODE] = true;
    layout = &directory_of(asker)->layout;
    for (uint32_t left = layout_pick(layout, LAYOUT_COLUMN, standing->name, 0); left-- > 0;) {
        const size_t index = layout_picked(layout, left) - COORDINATOR_NODE;
        const struct computer *keeper = deque_at(&sim->nodes, index);
        const struct notice_entry *entry =
            keeper->core ? notice_table_find(&directory_of(keeper)->kept, standing->name,
                                             standing->poster->node)
                         : NULL;
        meets = meets || in_row[index];
        finds = finds || (entry && entry->expires_ms > sim->now_ms + keeper->clock_offset_ms);
    }
    audit_demand(sim, meets, "meeting: for %s, the column of %s misses the row of %s",
                 standing->name, asker->name, standing->poster->name);
    audit_demand(sim, finds || trial->steady_ms < LANDING_MS,
                 "keeping: nobody in the column of %s has %s", asker->name, standing->name);
}

static void note_steadiness(struct directory_trial *trial)
{
    struct sim *sim = trial->sim;
    const uint64_t epoch = epoch_of(sim->hub);
    bool steady = epoch && epoch == trial->epoch && sim->now_ms >= trial->outage_ends_ms;
    for (size_t i = 0; i < sim->nodes.count; i++)
        steady = steady && epoch_of(deque_at(&sim->nodes, i)) == epoch;
    trial->upsets += !steady;
    trial->steady_ms = steady ? trial->steady_ms : 0;
    if (steady && sim->now_ms >= trial->freeze_ends_ms)
        trial->steady_ms += TICK_MS;
    const uint64_t version = epoch ? layout_version(&directory_of(sim->hub)->layout) : 0;
    trial->report->changes += version && trial->version && version != trial->version;
    trial->epoch = epoch;
    trial->version = version;
}

static bool is_changing(const struct sim *sim)
{
    return epoch_of(sim->hub) && directory_of(sim->hub)->layout.shapes.count > 1;
}

static void tick(struct directory_trial *trial)
{
    struct sim *sim = trial->sim;
    sim_run(sim, TICK_MS);
    note_steadiness(trial);
    for (struct standing_post *standing = trial->posts; standing < trial->posts + COUNT_OF(names);
         standing++) {
        if (standing->life != standing->poster->life + 1 || rng_one_in(&sim->rng, 500))
            post(standing);
        inspect(trial, standing, any_node(sim, 0));
    }
    struct computer *asker = any_node(sim, 0);
    if (computer_is_awake(asker) && rng_one_in(&sim->rng, is_changing(sim) ? 2 : 50))
        ask(trial, asker, any_post(trial)->name, trial->steady_ms >= LANDING_MS);
}

/* So much traffic is only counted, and not sent. */
static void burst(struct directory_trial *trial, double size)
{
    struct rng *rng = &trial->sim->rng;
    struct computer *node = any_node(trial->sim, 0);
    const char *name = any_post(trial)->name;
    const double queries = size * (double)rng_between(rng, 0, 2) / 2;
    if (!computer_is_awake(node))
        return;
    Wire__NameCount count = name_counts_key(name);
    count.posts = size - queries;
    count.queries = queries;
    if (rng_one_in(rng, 3))
        name_counts_add_to_class(&directory_of(node)->usage, &count);
    else
        directory_count(directory_of(node), name, count.posts, count.queries);
    poke(node);
}

/* It leaves the members as they are, so every demand goes on. */
static void freeze(struct directory_trial *trial)
{
    struct sim *sim = trial->sim;
    const uint64_t duration_ms = rng_between(&sim->rng, 0, MAX_FREEZE_MS);
    if (sim->now_ms < trial->freeze_ends_ms + MAX_FREEZE_MS)
        return;
    computer_freeze(rng_one_in(&sim->rng, 2) ? any_post(trial)->poster : any_node(sim, 0),
                    duration_ms);
    trial->freeze_ends_ms = sim->now_ms + duration_ms;
}

static void cause_outage(struct directory_trial *trial)
{
    struct sim *sim = trial->sim;
    const uint64_t duration_ms = rng_scale(&sim->rng, MAX_OUTAGE_MS);
    const uint64_t kind = rng_between(&sim->rng, 0, 4);
    struct computer *node = kind ? any_node(sim, 1) : sim->hub;
    if (kind <= 1) {
        computer_stop(node, (enum computer_stop)rng_between(&sim->rng, 0, COMPUTER_LOSES_POWER));
        sim_after(sim, duration_ms, computer_boot, node);
    } else if (kind == 2) {
        sim_link_partition(node, duration_ms);
    } else if (kind == 3) {
        sim_link_cut(node, duration_ms / 2, duration_ms / 4);
    } else {
        computer_freeze(node, duration_ms);
    }
    trial->outage_ends_ms =
        MAX(trial->outage_ends_ms, sim->now_ms + duration_ms + SIM_LINK_SILENCE_MS);
    note_steadiness(trial);
}

static void draw_pool(struct directory_trial *trial)
{
    struct sim *sim = trial->sim;
    struct rng *rng = &sim->rng;
    const bool mesh = rng_one_in(rng, 2);
    sim->large = true;
    sim->jitter_ms = rng_scale(rng, mesh ? MAX_JITTER_MS / 4 : MAX_JITTER_MS);
    computer_boot(sim->hub);
    for (uint64_t count = rng_between(rng, MIN_WORKERS, MAX_WORKERS), i = 0; i < count; i++) {
        struct computer *worker = computer_add(sim, 1);
        for (int via = 0; mesh && via < 2; via++)
            sim_link_plan(worker, deque_at(&sim->nodes, rng_between(rng, 0, i)));
        computer_boot(worker);
    }
    for (size_t i = 0; i < COUNT_OF(names); i++)
        trial->posts[i] = (struct standing_post){names[i], .poster = any_node(sim, 0)};
}

static void change_shapes(struct directory_trial *trial)
{
    struct sim *sim = trial->sim;
    struct rng *rng = &sim->rng;
    const bool has_outages = rng_one_in(rng, 2);
    while (!sim->audit.failed && trial->steady_ms < LANDING_MS && sim->now_ms < REST_MS)
        tick(trial);
    double size = FIRST_BURST;
    for (int phase = 0; phase < PHASES; phase++) {
        burst(trial, size);
        size *= BURST_GROWTH;
        for (uint64_t ticks = rng_between(rng, 1, MAX_PHASE_MS / TICK_MS);
             ticks > 0 && !sim->audit.failed; ticks--) {
            if (rng_one_in(rng, 50))
                freeze(trial);
            if (has_outages && rng_one_in(rng, is_changing(sim) ? 200 : 2000))
                cause_outage(trial);
            tick(trial);
        }
    }
}

static void expect_everywhere(struct directory_trial *trial, bool found)
{
    struct sim *sim = trial->sim;
    for (size_t i = 0; i < sim->nodes.count && !sim->audit.failed; i++) {
        struct computer *asker = deque_at(&sim->nodes, i);
        const struct question *question = ask(trial, asker, any_post(trial)->name, false);
        for (int ms = 0; !question->answered && ms <= DIRECTORY_PATIENCE_MS; ms += TICK_MS)
            sim_run(sim, TICK_MS);
        audit_demand(sim, question->answered && question->found == found, "rest: %s %s %s",
                     asker->name, found ? "does not find" : "still finds", question->name);
    }
}

static void come_to_rest(struct directory_trial *trial)
{
    struct sim *sim = trial->sim;
    sim_run(sim, MAX_OUTAGE_MS);
    for (size_t i = 0; i < COUNT_OF(names); i++)
        post(&trial->posts[i]);
    sim_run(sim, REST_MS);
    expect_everywhere(trial, true);
    for (size_t i = 0; i < COUNT_OF(names) && !sim->audit.failed; i++) {
        directory_withdraw(directory_of(trial->posts[i].poster), names[i]);
        poke(trial->posts[i].poster);
    }
    sim_run(sim, 2 * (uint64_t)DIRECTORY_PATIENCE_MS);
    expect_everywhere(trial, false);
    sim_run(sim, REST_MS);
    for (size_t i = 0; i < sim->nodes.count && !sim->audit.failed; i++) {
        const struct computer *node = deque_at(&sim->nodes, i);
        audit_demand(sim, directory_of(node)->layout.shapes.count == 1,
                     "rest: the shapes of %s are never settled", node->name);
    }
}

bool directory_trial_play(uint64_t seed, FILE *trace, struct directory_trial_report *report,
                          struct error *error)
{
    struct directory_trial trial = {sim_new(seed, 0), .report = report};
    struct sim *sim = trial.sim;
    sim->transcript.trace = trace;
    draw_pool(&trial);
    change_shapes(&trial);
    if (!sim->audit.failed)
        come_to_rest(&trial);
    report->faults += sim->audit.faults;
    *error = sim->audit.error;
    const bool kept = !sim->audit.failed;
    sim_free(sim);
    return kept;
}
