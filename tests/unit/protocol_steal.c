/* Searches on a network that reorders all that it may, while peers join and die. */
#include "unit.h"

#include "base/deque.h"
#include "protocol/search/stealer.h"

#include <stdlib.h>
#include <string.h>

/* A subtask is a range of numbers. The total is their count and the sum of their cubes, so a lost
 * one cannot make up for a repeated one. */
enum { MAX_PEERS = 12, ROOT_LENDER = MAX_PEERS, NUMBERS = 150, MAX_STEPS = 1000000, NOTHING = -1 };

struct range {
    uint32_t low, high;
};

struct tally {
    uint64_t count, cubes, wanted;
};

struct peer {
    struct net *net;
    struct stealer *stealer;
    uint32_t ids[MAX_PEERS];
    uint32_t roster_age;
    const struct work_set *slice;
    uint64_t budget;
    bool resting;
    struct deque lines[MAX_PEERS + 1];
};

struct net {
    struct stealer_terms terms;
    unsigned chance;
    struct peer peers[MAX_PEERS];
    uint32_t born, roster_age;
    int wanted; /* the number that stops the search */
    uint32_t borrower;
    uint64_t loan;
    bool auditing;
    struct deque mail; /* the root lender's */
    struct work_set stated;
    uint64_t runs, loans, statements;
};

static uint32_t draw(struct net *net, uint32_t count)
{
    return (uint32_t)rand_r(&net->chance) % count;
}

static void add_tally(void *total, const void *part)
{
    struct tally *sum = total;
    const struct tally *more = part;
    *sum = (struct tally){sum->count + more->count, sum->cubes + more->cubes,
                          sum->wanted + more->wanted};
}

static void steal_msg_free(void *steal_msg)
{
    work_set_clear(&((struct steal_msg *)steal_msg)->work_set);
    free(steal_msg);
}

static void post(struct net *net, uint32_t to, const struct steal_msg *steal_msg)
{
    struct steal_msg *copy = (void *)alloc_bytes(steal_msg, sizeof *steal_msg);
    copy->work_set = (struct work_set){0};
    work_set_add(&net->terms.kind, &copy->work_set, &steal_msg->work_set);
    net->loans += steal_msg->kind == STEAL_MSG_LEND || steal_msg->kind == STEAL_MSG_GIFT;
    const uint32_t from = steal_msg->from == STEALER_ROOT_LENDER ? ROOT_LENDER : steal_msg->from;
    deque_push_back(to == STEALER_ROOT_LENDER ? &net->mail : &net->peers[to].lines[from], copy);
}

static void on_send(void *peer, uint32_t to, const struct steal_msg *steal_msg)
{
    post(((struct peer *)peer)->net, to, steal_msg);
}

static void on_run(void *context, const struct work_set *work_set, uint64_t budget)
{
    struct peer *peer = context;
    assert_null(peer->slice);
    peer->slice = work_set;
    peer->budget = budget;
}

static void on_rest(void *peer, uint32_t duration_us)
{
    assert_true(duration_us > 0);
    ((struct peer *)peer)->resting = true;
}

static void push(struct net *net, struct work_set *work_set, struct range range)
{
    work_set_add(&net->terms.kind, work_set, &(struct work_set){(char *)&range, .count = 1});
}

static void run_slice(struct net *net, struct peer *peer)
{
    struct work_set rest = {.total = alloc_zeroed(1, sizeof(struct tally))};
    work_set_add(&net->terms.kind, &rest, peer->slice);
    peer->slice = NULL;
    uint64_t ran = 0;
    for (; ran < peer->budget && rest.count && !rest.stopped; ran++) {
        const struct range range = ((struct range *)rest.subtasks)[--rest.count];
        const uint64_t own = range.low;
        const uint32_t cut = range.low + 1 + (range.high - range.low - 1) / 3;
        rest.stopped = (int)own == net->wanted;
        add_tally(rest.total, &(struct tally){1, own * own * own, rest.stopped});
        if (range.low + 1 < cut)
            push(net, &rest, (struct range){range.low + 1, cut});
        if (cut < range.high)
            push(net, &rest, (struct range){cut, range.high});
    }
    net->runs += ran;
    stealer_ran(peer->stealer, &rest, ran, draw(net, 600));
    work_set_clear(&rest);
}

static struct stealer_roster list_living(const struct net *net, uint32_t *ids)
{
    uint32_t count = 0;
    for (uint32_t id = 0; id < net->born; id++)
        if (net->peers[id].net)
            ids[count++] = id;
    return (struct stealer_roster){ids, count};
}

static void update_roster(struct net *net, struct peer *peer)
{
    peer->roster_age = net->roster_age;
    stealer_set_roster(peer->stealer, list_living(net, peer->ids));
}

static void start_peers(struct net *net, uint32_t count)
{
    const uint32_t first = net->born;
    while (net->born < first + count)
        net->peers[net->born++].net = net;
    for (uint32_t id = first; id < net->born; id++) {
        struct peer *peer = &net->peers[id];
        peer->stealer = stealer_new(&net->terms, list_living(net, peer->ids), id, peer);
        stealer_start(peer->stealer);
    }
    for (uint32_t id = 0; first && id < net->born; id++)
        if (net->peers[id].net)
            update_roster(net, &net->peers[id]);
}

/* What it has sent may still arrive, and the others hear of its death one by one. */
static void kill_peer(struct net *net, uint32_t id)
{
    uint32_t ids[MAX_PEERS];
    if (!net->peers[id].net || list_living(net, ids).count < 2)
        return;
    net->peers[id].net = NULL;
    net->roster_age++;
    if (net->borrower == id)
        net->borrower = VICTIM_NONE;
}

static void step_peer(struct net *net, struct peer *peer)
{
    struct deque *line = &peer->lines[draw(net, MAX_PEERS + 1)];
    if (line->count) {
        struct steal_msg *steal_msg = deque_pop_front(line);
        stealer_receive(peer->stealer, steal_msg);
        steal_msg_free(steal_msg);
    } else if (draw(net, 20)) {
        return;
    } else if (peer->roster_age != net->roster_age && draw(net, 2)) {
        update_roster(net, peer);
    } else if (peer->slice) {
        run_slice(net, peer);
    } else if (peer->resting) {
        peer->resting = false;
        stealer_wake(peer->stealer);
    }
}

static void assert_whole(const struct work_set *work_set)
{
    struct tally tally = work_set->total ? *(struct tally *)work_set->total : (struct tally){0};
    assert_int_equal(work_set->stopped, tally.wanted);
    for (size_t i = 0; i < work_set->count; i++) {
        const struct range range = ((const struct range *)work_set->subtasks)[i];
        for (uint64_t number = range.low; number < range.high; number++)
            add_tally(&tally, &(struct tally){1, number * number * number, 0});
    }
    const uint64_t sum = (uint64_t)NUMBERS * (NUMBERS - 1) / 2;
    assert_int_equal(tally.count, NUMBERS);
    assert_int_equal(tally.cubes, sum * sum);
}

static void tell_borrower(struct net *net, enum steal_msg_kind kind, struct work_set work_set)
{
    post(net, net->borrower,
         &(struct steal_msg){kind, STEALER_ROOT_LENDER, .loan = net->loan, .work_set = work_set});
}

static void step_root_lender(struct net *net)
{
    for (struct steal_msg *steal_msg; (steal_msg = deque_pop_front(&net->mail));
         steal_msg_free(steal_msg)) {
        if (steal_msg->from != net->borrower || steal_msg->kind == STEAL_MSG_ALARM)
            continue;
        assert_whole(&steal_msg->work_set);
        work_set_clear(&net->stated);
        work_set_add(&net->terms.kind, &net->stated, &steal_msg->work_set);
        net->auditing = false;
        net->statements += steal_msg->kind == STEAL_MSG_STATEMENT;
        if (steal_msg->kind == STEAL_MSG_REPAY)
            net->borrower = VICTIM_NONE;
    }
    if (net->borrower == VICTIM_NONE && net->stated.count && !net->stated.stopped) {
        uint32_t ids[MAX_PEERS] = {0};
        net->borrower = list_living(net, ids).ids[0];
        net->loan--;
        net->auditing = false;
        tell_borrower(net, STEAL_MSG_GIFT, net->stated);
    }
}

static void meddle(struct net *net)
{
    const uint32_t event = draw(net, 3000);
    if (event < 2) {
        kill_peer(net, draw(net, net->born));
    } else if (event < 4 && net->born < MAX_PEERS) {
        start_peers(net, 1);
    } else if (event == 4 && net->borrower != VICTIM_NONE) {
        tell_borrower(net, STEAL_MSG_RECALL, (struct work_set){0});
    } else if (event < 20 && net->borrower != VICTIM_NONE && !net->auditing) {
        net->auditing = true;
        tell_borrower(net, STEAL_MSG_AUDIT, (struct work_set){0});
    }
}

/* Returns the figures of the net, whose memory is gone. */
static struct net play(enum victim_policy policy, unsigned seed, bool faults, int wanted)
{
    struct net net = {.terms = {{sizeof(struct range), sizeof(struct tally), add_tally},
                                policy,
                                seed,
                                on_send,
                                on_run,
                                on_rest},
                      .chance = seed,
                      .wanted = wanted,
                      .borrower = VICTIM_NONE};
    push(&net, &net.stated, (struct range){0, NUMBERS});
    start_peers(&net, 1 + seed % 8);
    step_root_lender(&net);
    for (unsigned step = 0; net.borrower != VICTIM_NONE; step++) {
        assert_true(step < MAX_STEPS);
        struct peer *peer = &net.peers[draw(&net, net.born)];
        if (peer->net)
            step_peer(&net, peer);
        if (faults)
            meddle(&net);
        step_root_lender(&net);
    }
    assert_whole(&net.stated);
    assert_true(wanted == NOTHING ? !net.stated.count : net.stated.stopped);
    for (uint32_t id = 0; id < net.born; id++) {
        stealer_free(net.peers[id].stealer);
        for (size_t line = 0; line <= MAX_PEERS; line++)
            deque_free(&net.peers[id].lines[line], steal_msg_free);
    }
    deque_free(&net.mail, steal_msg_free);
    work_set_clear(&net.stated);
    return net;
}

static void without_faults_work_spreads_and_runs_once(void **state)
{
    (void)state;
    for (enum victim_policy policy = 0; policy < VICTIM_POLICIES; policy++) {
        for (unsigned seed = 0; seed < 16; seed++) {
            const struct net net = play(policy, seed, false, NOTHING);
            assert_int_equal(net.runs, NUMBERS);
            assert_true(net.born == 1 ? net.loans == 1 : net.loans > 1);
        }
    }
}

static void every_statement_and_total_is_exact_amid_faults(void **state)
{
    (void)state;
    for (enum victim_policy policy = 0; policy < VICTIM_POLICIES; policy++) {
        uint64_t repeats = 0, statements = 0;
        for (unsigned seed = 0; seed < 100; seed++) {
            const struct net net = play(policy, seed, true, NOTHING);
            repeats += net.runs - NUMBERS;
            statements += net.statements;
        }
        assert_true(repeats > 100 && statements > 100);
    }
}

static void a_stop_arrives_with_what_its_subtask_added(void **state)
{
    (void)state;
    uint64_t runs = 0;
    for (unsigned seed = 0; seed < 280; seed++)
        runs += play(seed % VICTIM_POLICIES, seed, seed % 3, (int)(seed * 37 % NUMBERS)).runs;
    assert_true(runs < 280 * NUMBERS * 3 / 4);
}

static void assert_choices(enum victim_policy policy, struct victim_view view, const char *expected)
{
    struct victim victim = {.policy = policy};
    for (; *expected; expected++)
        assert_int_equal(victim_choose(&victim, &view), *expected - '0');
}

static void each_policy_asks_in_its_own_order(void **state)
{
    (void)state;
    assert_choices(VICTIM_ARR, (struct victim_view){.self = 2, .count = 4}, "301301");
    assert_choices(VICTIM_NN, (struct victim_view){.self = 0, .count = 3}, "1212");
    assert_choices(VICTIM_NN, (struct victim_view){.self = 1, .count = 10}, "23902390");
    assert_choices(VICTIM_NN_GRAPH, (struct victim_view){.self = 2, .count = 6}, "3030");
    assert_choices(VICTIM_NN_GRAPH, (struct victim_view){1, 9, (uint32_t[]){8, 4}, 2}, "848");

    struct victim random = {.policy = VICTIM_RP};
    unsigned asked[4] = {0};
    for (int i = 0; i < 3000; i++)
        asked[victim_choose(&random, &(struct victim_view){.self = 1, .count = 4})]++;
    for (size_t place = 0; place < 4; place++)
        assert_in_range(asked[place], place == 1 ? 0 : 900, place == 1 ? 0 : 1100);
}

static void the_broker_counts_or_names_donors(void **state)
{
    (void)state;
    struct victim_broker broker = {0};
    assert_int_equal(victim_broker_choose(&broker, 3, 4), 0);
    assert_int_equal(victim_broker_choose(&broker, 1, 4), 2);
    assert_int_equal(victim_broker_choose(&broker, 1, 4), 3);
    victim_broker_note(&broker, 1, true);
    victim_broker_note(&broker, 2, true);
    victim_broker_note(&broker, 2, false);
    assert_int_equal(victim_broker_choose(&broker, 0, 4), 1);
    assert_int_equal(victim_broker_choose(&broker, 3, 4), 1);
    assert_int_not_equal(victim_broker_choose(&broker, 1, 4), 1);
    victim_broker_clear(&broker);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(without_faults_work_spreads_and_runs_once),
        cmocka_unit_test(every_statement_and_total_is_exact_amid_faults),
        cmocka_unit_test(a_stop_arrives_with_what_its_subtask_added),
        cmocka_unit_test(each_policy_asks_in_its_own_order),
        cmocka_unit_test(the_broker_counts_or_names_donors),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
