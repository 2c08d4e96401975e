#include "host/shm_rings.h"
#include "unit.h"

#include <sched.h>
#include <stdlib.h>
#include <string.h>

/* Two generators with one seed give the writer and the reader the same records. No byte of one is
 * 0, so a reader that took an old record's bytes for a size would be caught. */
struct stream {
    unsigned short seed[3];
    size_t size;
    size_t count;
};

/* Below the limit, and often far below. */
static size_t draw(unsigned short seed[3], size_t limit)
{
    const size_t number = (size_t)nrand48(seed) % limit;
    return number >> nrand48(seed) % 10;
}

static void advance(struct stream *stream)
{
    stream->size = 1 + draw(stream->seed, SHM_RINGS_MAX_RECORD_BYTES);
    stream->count++;
}

static int byte_of(const struct stream *stream)
{
    return (int)(1 + stream->count % 255);
}

static bool write_next(struct shm_rings *rings, uint32_t from, struct stream *stream)
{
    void *place = shm_rings_reserve(rings, from, 0, stream->size);
    if (!place)
        return false;
    memset(place, byte_of(stream), stream->size);
    shm_rings_commit(rings, from, 0, stream->size);
    advance(stream);
    return true;
}

static void check_next(void *stream, uint32_t from, const void *bytes, size_t size)
{
    (void)from;
    assert_int_equal(size, ((struct stream *)stream)->size);
    assert_int_equal(*(const uint8_t *)bytes, byte_of(stream));
    assert_int_equal(memcmp(bytes, (const char *)bytes + 1, size - 1), 0);
    advance(stream);
}

static void records_come_whole_and_once_and_room_wakes_the_writer(void **state)
{
    (void)state;
    struct shm_rings *rings = shm_rings_open(2, &(struct error){0});
    const struct futex *writer = shm_rings_futex(rings, 1);
    struct stream written = {{1}, 1, 0}, read = written;
    unsigned short seed[3] = {2};
    size_t fillings = 0;
    for (int round = 0; round < 3000; round++) {
        bool full = !write_next(rings, 1, &written);
        assert_false(full);
        for (size_t more = draw(seed, 400); more && !full; more--)
            full = !write_next(rings, 1, &written);
        const uint32_t before = writer->rings;
        assert_true(shm_rings_read(rings, 1, 0, check_next, &read));
        assert_int_equal(read.count, written.count);
        assert_false(shm_rings_read(rings, 1, 0, check_next, &read));
        assert_int_equal(writer->rings - before, full);
        fillings += full;
    }
    assert_true(fillings > 100);
    shm_rings_close(rings);
}

static void every_record_shows_in_the_polled_word_or_the_futex(void **state)
{
    (void)state;
    struct shm_rings *rings = shm_rings_open(3, &(struct error){0});
    const struct futex *futex = shm_rings_futex(rings, 0);
    struct stream one = {{1}, 1, 0}, other = one, read = one;
    const _Atomic uint64_t *word = shm_rings_poll(rings, 1, 0);
    write_next(rings, 2, &other);
    assert_true(!*word && futex->rings == 1);
    write_next(rings, 1, &one);
    assert_true(*word && futex->rings == 1);
    assert_null(shm_rings_poll(rings, SHM_RINGS_NOBODY, 0));
    assert_int_equal(futex->rings, 2);
    write_next(rings, 1, &one);
    assert_int_equal(futex->rings, 3);
    shm_rings_read(rings, 1, 0, check_next, &read);
    assert_int_equal(*shm_rings_poll(rings, 1, 0), 0);
    assert_int_not_equal(*shm_rings_poll(rings, 2, 0), 0);
    assert_int_equal(futex->rings, 3);
    shm_rings_close(rings);
}

static void a_member_steps_aside_only_within_its_cores(void **state)
{
    (void)state;
    struct shm_rings *rings = shm_rings_open(2, &(struct error){0});
    cpu_set_t before, after;
    assert_int_equal(sched_getaffinity(0, sizeof before, &before), 0);
    bool moved = false;
    for (int try = 0; try < 1000 && !moved; try++) { /* the kernel may move it first */
        shm_rings_poll(rings, 0, 1);
        moved = shm_rings_step_aside(rings, 1, 0);
    }
    assert_int_equal(moved, CPU_COUNT(&before) > 1);
    assert_int_equal(sched_getaffinity(0, sizeof after, &after), 0);
    assert_true(CPU_EQUAL(&before, &after));
    assert_false(shm_rings_step_aside(rings, 0, 1));
    shm_rings_close(rings);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(records_come_whole_and_once_and_room_wakes_the_writer),
        cmocka_unit_test(every_record_shows_in_the_polled_word_or_the_futex),
        cmocka_unit_test(a_member_steps_aside_only_within_its_cores),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
