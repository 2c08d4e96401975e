/* Table I of the DISTPRO paper, at its own scale on virtual time: two job-parts of nine data-parts
 * of 468 s, on 1 to 6 clients. As there, a client that would wait for the others runs a duplicate.
 */
#include "unit.h"

#include "transcript.h"

#include <sys/param.h>

enum { JOB_PARTS = 2, DATA_PARTS = 9, DATA_PART_MS = 468 * SECOND_MS, STEP_MS = 100 };

static void it_takes_whole_rounds_and_no_more_duplicates_than_the_paper(void **state)
{
    (void)state;
    static const size_t papers_runs[] = {18, 21, 24, 27, 30, 33};
    for (size_t clients = 1; clients <= COUNT_OF(papers_runs); clients++) {
        struct sim *sim = pool_new();
        for (size_t i = 0; i < clients; i++)
            pool_join(sim, 1);
        pool_skip(sim, SECOND_MS);
        const uint64_t start_ms = sim->now_ms;
        for (int part = 0; part < JOB_PARTS; part++) {
            struct user *user = user_add(sim, DATA_PARTS, DATA_PART_MS);
            user->spec.speculate = true;
            user_submit(user);
            while (!user->record.ended && sim->now_ms < 3ULL * HOUR_MS)
                pool_skip(sim, STEP_MS);
            assert_int_equal(user->record.counts[LEDGER_DONE], DATA_PARTS);
        }
        const uint64_t ideal_ms = JOB_PARTS * howmany(DATA_PARTS, clients) * DATA_PART_MS;
        assert_in_range(sim->now_ms - start_ms, ideal_ms, ideal_ms + SECOND_MS);
        const size_t least = DATA_PARTS + (DATA_PARTS % clients != 0);
        assert_in_range(sim->runs.count, JOB_PARTS * least, papers_runs[clients - 1]);
        pool_end(sim);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_takes_whole_rounds_and_no_more_duplicates_than_the_paper)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
