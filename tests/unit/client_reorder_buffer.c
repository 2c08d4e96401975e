#include "unit.h"

#include "client/output/reorder_buffer.h"
#include "wire/proto.h"

#include <stdlib.h>

enum { TASKS = 40, PIECES_PER_TASK = 3, ROUNDS = 30 };

/* A task's seq carries the number of the piece, and its last piece has the result. */
static bool pass(struct reorder_buffer *reorder_buffer, uint64_t id, uint64_t number)
{
    Wire__Task task = WIRE__TASK__INIT;
    Wire__Result result = WIRE__RESULT__INIT;
    Wire__Piece piece = WIRE__PIECE__INIT;
    task.id = id;
    task.seq = number;
    piece.task = &task;
    piece.result = number == PIECES_PER_TASK - 1 ? &result : NULL;
    return reorder_buffer_pass(reorder_buffer, &piece);
}

static uint64_t place_of(uint64_t id, uint64_t number)
{
    return (id - 1) * PIECES_PER_TASK + number;
}

static bool take_expecting(struct reorder_buffer *reorder_buffer, bool skip_gaps, uint64_t place)
{
    Wire__Piece *piece = reorder_buffer_take(reorder_buffer, skip_gaps);
    if (!piece)
        return false;
    assert_int_equal(place_of(piece->task->id, piece->task->seq), place);
    proto_free(piece);
    return true;
}

static void pieces_in_order_are_never_kept(void **state)
{
    (void)state;
    struct reorder_buffer reorder_buffer = {.next_task = 1};
    for (uint64_t id = 1; id <= TASKS; id++)
        for (uint64_t number = 0; number < PIECES_PER_TASK; number++)
            assert_true(pass(&reorder_buffer, id, number));
    assert_null(reorder_buffer_take(&reorder_buffer, true));
    reorder_buffer_free(&reorder_buffer);
}

/* The reader is sometimes slow, so pieces also arrive while earlier ones are due. */
static void any_interleaving_comes_out_in_order(void **state)
{
    (void)state;
    unsigned short seed[3] = {1, 2, 3};
    for (int round = 0; round < ROUNDS; round++) {
        struct reorder_buffer reorder_buffer = {.next_task = 1};
        uint64_t sent[TASKS + 1] = {0};
        uint64_t place = 0;
        for (int left = TASKS * PIECES_PER_TASK; left > 0;) {
            const uint64_t id = (uint64_t)nrand48(seed) % TASKS + 1;
            if (sent[id] == PIECES_PER_TASK)
                continue;
            if (pass(&reorder_buffer, id, sent[id]))
                assert_int_equal(place_of(id, sent[id]), place++);
            sent[id]++;
            left--;
            while (nrand48(seed) % 3 && take_expecting(&reorder_buffer, false, place))
                place++;
        }
        while (take_expecting(&reorder_buffer, false, place))
            place++;
        assert_int_equal(place, TASKS * PIECES_PER_TASK);
        reorder_buffer_free(&reorder_buffer);
    }
}

static void a_gap_holds_the_rest_until_it_is_skipped(void **state)
{
    (void)state;
    const uint64_t last = PIECES_PER_TASK - 1;
    struct reorder_buffer reorder_buffer = {.next_task = 1};
    assert_false(pass(&reorder_buffer, 5, last));
    assert_false(pass(&reorder_buffer, 3, last));
    assert_null(reorder_buffer_take(&reorder_buffer, false));
    assert_true(take_expecting(&reorder_buffer, true, place_of(3, last)));
    assert_true(take_expecting(&reorder_buffer, true, place_of(5, last)));
    assert_null(reorder_buffer_take(&reorder_buffer, true));
    reorder_buffer_free(&reorder_buffer);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(pieces_in_order_are_never_kept),
        cmocka_unit_test(any_interleaving_comes_out_in_order),
        cmocka_unit_test(a_gap_holds_the_rest_until_it_is_skipped),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
