/* session_calls JOB...: watches the jobs and asks other things, all at once on one session, and
 * prints what happens, for client_library.bats. */
#include "client/pool/watch.h"
#include "wire/proto.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum { MAX_JOBS = 8, MANY_CALLS = 300 };

static void on_stalled(void *context, const char *text, bool hopeless)
{
    (void)context, (void)text, (void)hopeless;
}

static void on_outcome(void *context, const Wire__Outcome *outcome)
{
    printf("job %" PRIu64 " task %" PRIu64 "\n", ((struct watch *)context)->request.job,
           outcome->task->seq);
}

static void on_ended(void *context, const Wire__JobView *job)
{
    (void)context;
    printf("job %" PRIu64 " ended\n", job->id);
}

static void count_answer(void *count, Wire__Response *response)
{
    ++*(size_t *)count;
    proto_free(response);
}

/* The coordinator answers in order what it can answer at once, so this also drains those answers.
 */
static void ask_about(struct session *session, uint64_t job)
{
    const Wire__Request request = session_request(WIRE__REQUEST__KIND__JOB, job);
    struct error error;
    proto_free(session_ask(session, &request, &error));
}

/* Prints how many of many waiting requests are refused, and withdraws the rest. */
static void overload(struct session *session, uint64_t job)
{
    static struct session_call calls[MANY_CALLS];
    const Wire__Request request = session_request(WIRE__REQUEST__KIND__WATCH, job);
    size_t refused = 0;
    for (size_t i = 0; i < MANY_CALLS; i++) {
        calls[i] = (struct session_call){&request, &refused, .answered = count_answer};
        session_call_start(session, &calls[i]);
    }
    ask_about(session, job);
    printf("%zu refused\n", refused);
    for (size_t i = 0; i < MANY_CALLS; i++)
        session_call_cancel(session, &calls[i]);
}

static void list_nodes_twice(struct session *session)
{
    const Wire__Request request = session_request(WIRE__REQUEST__KIND__NODES, 0);
    size_t answers = 0;
    struct session_call one = {&request, &answers, .answered = count_answer}, other = one;
    session_call_start(session, &one);
    session_call_start(session, &other);
    while (answers < 2 && !session->failed)
        uv_run(&session->loop, UV_RUN_ONCE);
    printf("%zu lists of nodes\n", answers);
}

int main(int argc, char **argv)
{
    setvbuf(stdout, NULL, _IOLBF, 0);
    const int count = argc - 1;
    struct session session;
    struct error error;
    if (count < 1 || count > MAX_JOBS || !session_open_patiently(&session, &error))
        return EXIT_FAILURE;
    overload(&session, strtoull(argv[1], NULL, 10));
    struct watch watches[MAX_JOBS];
    for (int i = 0; i < count; i++) {
        watch_init(&watches[i], &session,
                   &(struct watch_hooks){&watches[i], on_stalled, on_outcome, on_ended, NULL});
        watch_start(&watches[i], strtoull(argv[i + 1], NULL, 10));
    }
    list_nodes_twice(&session);
    for (int i = 0; i < count; i++) {
        while (!watches[i].end && !session.failed)
            uv_run(&session.loop, UV_RUN_ONCE);
        watch_reset(&watches[i]);
    }
    session_close(&session);
    return session.failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
