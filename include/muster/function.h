/* Functions as tasks.
 *
 *     static int square(int argc, char **argv) { ... }
 *
 *     int main(int argc, char **argv)
 *     {
 *         const struct muster_function functions[] = {{"square", square}};
 *         return muster_offer(functions, 1, argc, argv);
 *     }
 *
 * `muster run --function ./program:square ::: 1 2 3` then starts the program once for each slot,
 * and calls the function once for each task. What main() loads first is there for every call. */
#pragma once

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A function is written as a command's main() would be. argv[0] is its name, and the rest are the
 * task's arguments, valid until it returns. It has the task's directory, MUSTER_ variables, and
 * standard input, output and error, and it returns the task's exit status.
 *
 * A process takes one call at a time, so what a call leaves behind (memory, open files, a closed
 * or redirected stream) is there for the next. A call that crashes, calls exit() or times out ends
 * only its own task, and the next task gets a new process. */
struct muster_function {
    const char *name; /* with no colon */
    int (*call)(int argc, char **argv);
};

/* Takes calls until the job ends, and returns a status for main() to return. Output after that is
 * dropped. argc and argv are main()'s: a program that Muster did not start makes the one call that
 * they name, as in `gdb --args ./program square 3`. */
__attribute__((visibility("default"))) int muster_offer(const struct muster_function *functions,
                                                        size_t count, int argc, char **argv);

#ifdef __cplusplus
}
#endif
