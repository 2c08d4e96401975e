/* Functions as tasks:
 *
 *     seq 1000000 | muster run --function muster-example-functions:steps | sort -k2n | tail -1
 *     muster run --pipe --function muster-example-functions:lines < big.txt */
#include <muster/function.h>

#include <stdio.h>
#include <stdlib.h>

/* Prints each number, and how many steps the Collatz sequence takes from it to 1. */
static int steps(int argc, char **argv)
{
    for (int i = 1; i < argc; i++) {
        char *end;
        unsigned long long value = strtoull(argv[i], &end, 10);
        if (*end || value < 1 || value > 1000000000) {
            fprintf(stderr, "'%s' is no number from 1 to a billion\n", argv[i]);
            return 1;
        }
        unsigned count = 0;
        for (; value > 1; count++)
            value = value % 2 ? 3 * value + 1 : value / 2;
        printf("%s %u\n", argv[i], count);
    }
    return 0;
}

static int lines(int argc, char **argv)
{
    (void)argc, (void)argv;
    size_t count = 0;
    for (int byte; (byte = getchar()) != EOF;)
        count += byte == '\n';
    printf("%zu\n", count);
    return 0;
}

/* Shows what a task itself costs. */
static int nothing(int argc, char **argv)
{
    (void)argc, (void)argv;
    return 0;
}

int main(int argc, char **argv)
{
    const struct muster_function functions[] = {
        {"steps", steps}, {"lines", lines}, {"nothing", nothing}};
    return muster_offer(functions, sizeof functions / sizeof *functions, argc, argv);
}
