/* keyed_add JOB KEY...: for each key, gives the open job a task that echoes it, and prints the id.
 * graph.bats repeats keys, as `muster add` does when an answer is lost. */
#include "client/pool/session.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv)
{
    struct session session;
    struct error error;
    bool added = session_open(&session, &error);
    for (int i = 2; added && i < argc; i++) {
        Wire__TaskSpec spec = WIRE__TASK_SPEC__INIT;
        spec.command = (char *[]){"echo", argv[i]};
        spec.n_command = 2;
        spec.key = strtoull(argv[i], NULL, 10);
        Wire__Task task = WIRE__TASK__INIT;
        task.attempt = 1;
        task.spec = &spec;
        uint64_t id;
        added = session_add_task(&session, strtoull(argv[1], NULL, 10), &task, &id, &error);
        if (added)
            printf("%" PRIu64 "\n", id);
    }
    session_close(&session);
    if (!added)
        puts(error.text);
    return added ? EXIT_SUCCESS : EXIT_FAILURE;
}
