#include "transfers.h"

#include "store/catalog.h"
#include "store/file_stamp.h"
#include "store/part_checks.h"
#include "store/pull.h"

#include <fcntl.h>

enum {
    LARGE_BYTES = 3 * BLOB_TRANSFER_WINDOW_BYTES + 17,
    SOME_BYTES = 5 * BLOB_TRANSFER_PART_BYTES,
};

static struct blob offer(struct net *net, uint32_t seed, size_t size)
{
    return blobs_add(net->sites[GIVER].store, seed, size);
}

static void expect_fetched(struct net *net, const struct blob *blob, uint32_t seed)
{
    struct outcome outcome;
    net_fetch(net, GIVER, blob, false, &outcome);
    assert_string_equal(net_await(net, &outcome), "");
    blobs_expect_held(net->sites[TAKER].store, blob, seed);
}

static void expect_failure(struct net *net, const struct blob *blob, enum fetch_cause cause,
                           const char *why)
{
    struct outcome outcome;
    net_fetch(net, GIVER, blob, false, &outcome);
    assert_contains(net_await(net, &outcome), why);
    assert_int_equal(blob_transfer_cause(outcome.fetch), cause);
    assert_false(store_has(net->sites[TAKER].store, blob));
    blob_transfer_release(outcome.fetch);
}

static void a_long_list_arrives_in_a_durable_store(void **state)
{
    struct net *net = *state;
    enum { COUNT = 300 };
    struct blob blobs[COUNT];
    Wire__Blob wires[COUNT];
    Wire__Blob *list[COUNT + 1];
    for (uint32_t i = 0; i < COUNT; i++) {
        blobs[i] = offer(net, i, i < 3 ? BLOB_TRANSFER_PART_BYTES - 1 + i : i - 3);
        wires[i] = blob_to_wire(&blobs[i]);
        list[i + 1] = &wires[i];
    }
    list[0] = list[1];
    struct outcome outcome = {0};
    outcome.fetch = blob_transfer_fetch(net->sites[SPARE].blob_transfer, GIVER, list, COUNT + 1,
                                        false, net_done, &outcome);
    assert_string_equal(net_await(net, &outcome), "");
    for (uint32_t i = 0; i < COUNT; i++)
        blobs_expect_held(net->sites[SPARE].store, &blobs[i], i);
    assert_int_equal(blobs_count_files("spare/partial"), 0);
    assert_true(catalog_is_synced(net->sites[SPARE].store, blobs, COUNT));
}

static void a_blob_that_cannot_be_synced_is_lost_alone(void **state)
{
    struct net *net = *state;
    const struct blob blobs[] = {blobs_add(net->sites[SPARE].store, 1, 10),
                                 blobs_add(net->sites[SPARE].store, 2, 10)};
    net_stop(net);
    net_start(net);
    struct store *store = net->sites[SPARE].store;
    store_pin(store, &blobs[0]);
    store_pin(store, &blobs[1]);
    char *path = store_path(store, &blobs[0]);
    struct error error;
    assert_true(unlink(path) == 0 && !catalog_sync(store, blobs, COUNT_OF(blobs), &error));
    assert_contains(error.text, "cannot sync");
    assert_false(catalog_holds(store, AREA_WHOLE, &blobs[0]));
    blobs_expect_held(store, &blobs[1], 2);
    free(path);
}

/* That process may have ended between putting it in place and syncing it. */
static void a_blob_from_an_earlier_process_is_synced_by_its_fetch(void **state)
{
    struct net *net = *state;
    const struct blob blob = blobs_add(net->sites[SPARE].store, 1, 10);
    assert_true(catalog_is_synced(net->sites[SPARE].store, &blob, 1));
    net_stop(net);
    net_start(net);
    Wire__Blob wire = blob_to_wire(&blob);
    struct outcome outcome = {0};
    outcome.fetch = blob_transfer_fetch(net->sites[SPARE].blob_transfer, GIVER,
                                        &(Wire__Blob *){&wire}, 1, false, net_done, &outcome);
    assert_false(catalog_is_synced(net->sites[SPARE].store, &blob, 1));
    assert_string_equal(net_await(net, &outcome), "");
    assert_true(catalog_is_synced(net->sites[SPARE].store, &blob, 1));
}

static void a_small_blob_overtakes_a_large_one(void **state)
{
    struct net *net = *state;
    const struct blob large = offer(net, 1, LARGE_BYTES);
    const struct blob small = offer(net, 2, 10);
    struct outcome outcome;
    net_fetch(net, GIVER, &large, false, &outcome);
    net_deliver(net, 1);
    assert_in_range(net->sites[GIVER].sent_bytes, 1, BLOB_TRANSFER_WINDOW_BYTES);
    struct outcome overtaker;
    net_fetch(net, GIVER, &small, false, &overtaker);
    while (net->delivered_bytes % BLOB_TRANSFER_PART_BYTES == 0)
        net_step(net);
    assert_int_equal(net->delivered_bytes % BLOB_TRANSFER_PART_BYTES, small.size);
    assert_true(net->delivered_bytes < LARGE_BYTES / 2);
    assert_string_equal(net_await(net, &overtaker), "");
    assert_string_equal(net_await(net, &outcome), "");
}

static void fetches_share_a_transfer_and_outlive_its_peer(void **state)
{
    struct net *net = *state;
    const struct blob blob = offer(net, 1, LARGE_BYTES);
    blobs_add(net->sites[SPARE].store, 1, LARGE_BYTES);
    struct outcome first, second, cancelled;
    net_fetch(net, GIVER, &blob, false, &first);
    net_fetch(net, SPARE, &blob, false, &second);
    net_fetch(net, SPARE, &blob, false, &cancelled);
    net_deliver(net, SOME_BYTES);
    blob_transfer_release(cancelled.fetch);
    net_cut(net, GIVER);
    assert_contains(net_await(net, &first), "not connected");
    assert_string_equal(net_await(net, &second), "");
    assert_int_equal(cancelled.call_count, 0);
    assert_int_equal(net->delivered_bytes, LARGE_BYTES);
    blobs_expect_held(net->sites[TAKER].store, &blob, 1);
}

static void a_transfer_resumes_after_cuts_and_a_restart(void **state)
{
    struct net *net = *state;
    const struct blob blob = offer(net, 1, LARGE_BYTES);
    struct outcome outcome;
    net_fetch(net, GIVER, &blob, true, &outcome);
    for (uint64_t i = 1; i <= 3; i++) {
        net_deliver(net, i * SOME_BYTES);
        net_cut(net, GIVER);
        net_step(net);
        net_mend(net, GIVER);
    }
    net_stop(net);
    assert_int_equal(outcome.call_count, 0);
    net_start(net);
    expect_fetched(net, &blob, 1);
    assert_int_equal(net->delivered_bytes, LARGE_BYTES);
}

static void after_a_restart_only_damaged_blobs_travel_again(void **state)
{
    struct net *net = *state;
    const struct blob sound = blobs_add(net->sites[TAKER].store, 1, 1000);
    const struct blob torn = blobs_add(net->sites[TAKER].store, 2, 2000);
    offer(net, 2, 2000);
    char *path = store_path(net->sites[TAKER].store, &torn);
    net_stop(net);
    blobs_write(path, 3, 2000);
    free(path);
    net_start(net);
    assert_false(store_has(net->sites[TAKER].store, &torn));
    expect_fetched(net, &sound, 1);
    expect_fetched(net, &torn, 2);
    assert_int_equal(net->delivered_bytes, 2000);
}

static void failures_name_their_cause(void **state)
{
    struct net *net = *state;
    expect_failure(net, &(struct blob){.size = 5}, FETCH_SOURCE, "deleted or damaged");
    expect_failure(net, &(struct blob){.size = 0}, FETCH_SOURCE, "damaged");
    expect_failure(net, &(struct blob){.size = UINT64_MAX}, FETCH_SOURCE, "malformed");

    struct blob blob;
    struct error error;
    workspace_write("input", "one");
    assert_true(store_add(net->sites[GIVER].store, "input", STORE_REFERENCE, &blob, &error));
    workspace_write("input", "two");
    expect_failure(net, &blob, FETCH_SOURCE, "has changed");

    blob = offer(net, 1, SOME_BYTES);
    workspace_limit_files(BLOB_TRANSFER_PART_BYTES);
    expect_failure(net, &blob, FETCH_DISK, "/taker/partial/");
    workspace_limit_files(RLIM_INFINITY);
    assert_int_equal(blobs_count_files("taker/partial"), 0);
    expect_fetched(net, &blob, 1);
}

static void a_partial_file_that_is_harmed_meanwhile_is_not_kept(void **state)
{
    struct net *net = *state;
    for (uint32_t removes = 0; removes < 2; removes++) {
        const struct blob blob = offer(net, removes, LARGE_BYTES);
        char *path = alloc_format("taker/partial/%s", blob_name(&blob).text);
        struct outcome outcome;
        net_fetch(net, GIVER, &blob, false, &outcome);
        net_deliver(net, net->delivered_bytes + SOME_BYTES);
        while (net->loop.active_reqs.count) /* until no thread writes */
            uv_run(&net->loop, UV_RUN_ONCE);
        const int fd = open(path, O_WRONLY | O_CLOEXEC);
        assert_true(file_stamp_await_tick(fd) && write(fd, "!", 1) == 1 && close(fd) == 0);
        assert_true(!removes || unlink(path) == 0);
        assert_string_equal(net_await(net, &outcome), "");
        blobs_expect_held(net->sites[TAKER].store, &blob, removes);
        free(path);
    }
}

/* A store serves what it found at its start without reading it through first. */
static void a_sender_learns_that_its_copy_is_damaged(void **state)
{
    struct net *net = *state;
    const struct blob blob = offer(net, 1, 1000);
    char *path = store_path(net->sites[GIVER].store, &blob);
    net_stop(net);
    blobs_write(path, 2, 1000);
    net_start(net);
    expect_failure(net, &blob, FETCH_SOURCE, "deleted or damaged");
    assert_int_equal(access(path, F_OK), -1);
    free(path);
}

static void only_a_silent_peer_that_is_up_times_out(void **state)
{
    struct net *net = *state;
    net_stop(net);
    net->stall_ticks = 3;
    net_start(net);
    const struct blob blob = offer(net, 1, 10);
    struct outcome patient;
    net_cut(net, SPARE);
    net_fetch(net, SPARE, &(struct blob){.size = 1}, true, &patient);
    net->sites[GIVER].deaf = true;
    for (int i = 0; i < 3; i++)
        expect_failure(net, &blob, FETCH_LINK, "stopped sending");
    assert_int_equal(patient.call_count, 0);
}

static void a_flood_grows_neither_disk_nor_backlog(void **state)
{
    struct net *net = *state;
    const struct blob blob = offer(net, 1, BLOB_TRANSFER_PART_BYTES);
    Wire__Transfer transfer = WIRE__TRANSFER__INIT;
    transfer.hash = blob_to_wire(&blob).hash;
    transfer.size = BLOB_TRANSFER_PART_BYTES;
    transfer.data = transfer.hash;
    net->sites[SPARE].deaf = true;
    for (int i = 0; i < 20000; i++) {
        transfer.kind = WIRE__TRANSFER__KIND__WANT;
        blob_transfer_receive(net->sites[GIVER].blob_transfer, SPARE, &transfer);
        transfer.kind = WIRE__TRANSFER__KIND__PART;
        blob_transfer_receive(net->sites[TAKER].blob_transfer, SPARE, &transfer);
        uv_run(&net->loop, UV_RUN_NOWAIT);
    }
    assert_true(net->sites[GIVER].sent_bytes <= 3 * (uint64_t)BLOB_TRANSFER_WINDOW_BYTES);
    assert_int_equal(blobs_count_files("taker/partial"), 0);
    expect_fetched(net, &blob, 1);
}

static void a_relay_passes_parts_on_before_it_has_them_all(void **state)
{
    struct net *net = *state;
    net_stop(net);
    net->tick_ms = 10000; /* a relay lets go of a blob that nobody asks for in a few ticks */
    net_start(net);
    const struct blob blob = offer(net, 1, LARGE_BYTES);
    net->sites[SPARE].relays = true;
    struct outcome outcome;
    net_fetch(net, SPARE, &blob, false, &outcome);
    while (!net->sites[SPARE].sent_bytes)
        net_step(net);
    assert_true(net->sites[GIVER].sent_bytes < LARGE_BYTES);
    assert_string_equal(net_await(net, &outcome), "");
    blobs_expect_held(net->sites[TAKER].store, &blob, 1);
    assert_int_equal(net->sites[GIVER].sent_bytes, LARGE_BYTES);
}

/* The giver is the source, and the two others help. No tick comes, so no wait for checks ends. */
static struct blob fetch_from_helpers(struct net *net, struct outcome *outcome)
{
    net_stop(net);
    net->tick_ms = 1000000;
    net->seeks = true;
    net_start(net);
    const struct blob blob = offer(net, 1, LARGE_BYTES);
    net_fetch(net, GIVER, &blob, true, outcome);
    while (!net->sought_count)
        uv_run(&net->loop, UV_RUN_NOWAIT);
    for (uint64_t helper = SPARE; helper <= OTHER; helper++) {
        blobs_add(net->sites[helper].store, 1, LARGE_BYTES);
        blob_transfer_guide(net->sites[TAKER].blob_transfer, &blob, helper);
    }
    return blob;
}

static void parts_come_from_every_helper(void **state)
{
    struct net *net = *state;
    struct outcome outcome;
    const struct blob blob = fetch_from_helpers(net, &outcome);
    assert_string_equal(net_await(net, &outcome), "");
    blobs_expect_held(net->sites[TAKER].store, &blob, 1);
    assert_true(net->sites[SPARE].sent_bytes > 0 && net->sites[OTHER].sent_bytes > 0);
    assert_int_equal(net->sites[SPARE].sent_bytes + net->sites[OTHER].sent_bytes, LARGE_BYTES);
    assert_in_range(net->sites[GIVER].sent_bytes, 1, BLOB_TRANSFER_PART_BYTES - 1);
    assert_int_equal(net->failed_helpers + net->sought_count, 0);
}

static void a_wrong_part_is_never_written_and_costs_only_its_sender(void **state)
{
    struct net *net = *state;
    struct outcome outcome;
    const struct blob blob = fetch_from_helpers(net, &outcome);
    net->sites[SPARE].spoilt_offset = BLOB_TRANSFER_PART_BYTES;
    assert_string_equal(net_await(net, &outcome), "");
    blobs_expect_held(net->sites[TAKER].store, &blob, 1);
    assert_int_equal(net->failed_helpers, 1);
    assert_in_range(net->sites[GIVER].sent_bytes, 1, BLOB_TRANSFER_PART_BYTES - 1);
}

static void the_source_sends_only_what_follows_a_wrong_part(void **state)
{
    struct net *net = *state;
    enum { SOUND_BYTES = 2 * BLOB_TRANSFER_WINDOW_BYTES };
    struct outcome outcome;
    const struct blob blob = fetch_from_helpers(net, &outcome);
    net->sites[SPARE].spoilt_offset = net->sites[OTHER].spoilt_offset = SOUND_BYTES;
    while (net->failed_helpers < 2)
        net_step(net);
    net->sites[GIVER].sent_bytes = 0;
    blob_transfer_guide(net->sites[TAKER].blob_transfer, &blob, GIVER);
    assert_string_equal(net_await(net, &outcome), "");
    assert_int_equal(net->sites[GIVER].sent_bytes, LARGE_BYTES - SOUND_BYTES);
}

static void set_source_away(struct net *net, bool away)
{
    net->sites[GIVER].deaf = away;
    (away ? blob_transfer_peer_down : blob_transfer_peer_up)(net->sites[TAKER].blob_transfer,
                                                             GIVER);
}

static void without_the_source_only_the_whole_is_checked(void **state)
{
    struct net *net = *state;
    struct outcome outcome;
    const struct blob blob = fetch_from_helpers(net, &outcome);
    set_source_away(net, true);
    assert_string_equal(net_await(net, &outcome), "");
    blobs_expect_held(net->sites[TAKER].store, &blob, 1);
    assert_int_equal(net->sites[GIVER].sent_bytes, 0);
}

static void a_wrong_part_that_passes_unchecked_ends_in_a_right_file(void **state)
{
    struct net *net = *state;
    struct outcome outcome;
    const struct blob blob = fetch_from_helpers(net, &outcome);
    set_source_away(net, true);
    net->sites[SPARE].spoilt_offset = net->sites[OTHER].spoilt_offset = BLOB_TRANSFER_PART_BYTES;
    const struct blob_transfer *taker = net->sites[TAKER].blob_transfer;
    while (!pull_written(taker, &blob))
        net_step(net);
    while (pull_written(taker, &blob) && !outcome.call_count)
        net_step(net);
    assert_false(store_has(net->sites[TAKER].store, &blob));
    set_source_away(net, false);
    assert_string_equal(net_await(net, &outcome), "");
    blobs_expect_held(net->sites[TAKER].store, &blob, 1);
}

static void a_helper_is_not_blamed_for_a_part_that_passed_unchecked(void **state)
{
    struct net *net = *state;
    struct outcome outcome;
    const struct blob blob = fetch_from_helpers(net, &outcome);
    set_source_away(net, true);
    net->sites[SPARE].spoilt_offset = net->sites[OTHER].spoilt_offset = BLOB_TRANSFER_PART_BYTES;
    while (pull_written(net->sites[TAKER].blob_transfer, &blob) <= BLOB_TRANSFER_PART_BYTES)
        net_step(net);
    net->sites[SPARE].spoilt_offset = net->sites[OTHER].spoilt_offset = 0;
    set_source_away(net, false);
    while (!outcome.call_count && !net->failed_helpers)
        net_step(net);
    assert_int_equal(net->failed_helpers, 0);
    blobs_expect_held(net->sites[TAKER].store, &blob, 1);
}

static void all_checks_are_taken_ahead_of_their_parts(void **state)
{
    struct net *net = *state;
    enum { PARTS = 5 * PART_CHECKS_PAGE };
    struct blob_transfer *taker = net->sites[TAKER].blob_transfer;
    const struct blob blob = {.size = (uint64_t)PARTS * BLOB_TRANSFER_PART_BYTES};
    struct part_check page[PART_CHECKS_PAGE] = {0};
    struct part_checks checks = {0};
    part_checks_advance(&checks, taker, &blob, 0);
    for (struct letter *letter; (letter = deque_pop_front(&net->letters));) {
        Wire__Transfer answer = *letter->transfer;
        answer.data = (ProtobufCBinaryData){sizeof page, (uint8_t *)page};
        part_checks_receive(&checks, map_get(&taker->peers, GIVER), &answer);
        part_checks_advance(&checks, taker, &blob, 0);
        net_free_letter(letter);
    }
    set_source_away(net, true);
    part_checks_advance(&checks, taker, &blob, PARTS - 1);
    struct blob_part last = {0};
    assert_true(part_checks_apply(&checks, PARTS - 1, &last) && last.has_check);
    part_checks_free(&checks);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        BLOB_TRANSFER_TEST(a_relay_passes_parts_on_before_it_has_them_all),
        BLOB_TRANSFER_TEST(parts_come_from_every_helper),
        BLOB_TRANSFER_TEST(a_wrong_part_is_never_written_and_costs_only_its_sender),
        BLOB_TRANSFER_TEST(the_source_sends_only_what_follows_a_wrong_part),
        BLOB_TRANSFER_TEST(without_the_source_only_the_whole_is_checked),
        BLOB_TRANSFER_TEST(a_wrong_part_that_passes_unchecked_ends_in_a_right_file),
        BLOB_TRANSFER_TEST(a_helper_is_not_blamed_for_a_part_that_passed_unchecked),
        BLOB_TRANSFER_TEST(all_checks_are_taken_ahead_of_their_parts),
        BLOB_TRANSFER_TEST(a_long_list_arrives_in_a_durable_store),
        BLOB_TRANSFER_TEST(a_blob_that_cannot_be_synced_is_lost_alone),
        BLOB_TRANSFER_TEST(a_blob_from_an_earlier_process_is_synced_by_its_fetch),
        BLOB_TRANSFER_TEST(a_small_blob_overtakes_a_large_one),
        BLOB_TRANSFER_TEST(fetches_share_a_transfer_and_outlive_its_peer),
        BLOB_TRANSFER_TEST(a_transfer_resumes_after_cuts_and_a_restart),
        BLOB_TRANSFER_TEST(after_a_restart_only_damaged_blobs_travel_again),
        BLOB_TRANSFER_TEST(failures_name_their_cause),
        BLOB_TRANSFER_TEST(a_partial_file_that_is_harmed_meanwhile_is_not_kept),
        BLOB_TRANSFER_TEST(a_sender_learns_that_its_copy_is_damaged),
        BLOB_TRANSFER_TEST(only_a_silent_peer_that_is_up_times_out),
        BLOB_TRANSFER_TEST(a_flood_grows_neither_disk_nor_backlog),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
