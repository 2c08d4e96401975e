/* The functions that functions.bats calls. */
#include <muster/function.h>

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char *variable(const char *name)
{
    const char *value = getenv(name);
    return value ? value : "-";
}

static void note_pid(const char *path)
{
    const int fd = open(path, O_WRONLY | O_CREAT | O_APPEND, 0600);
    dprintf(fd, "%d\n", getpid());
    close(fd);
}

/* Leaves a grandchild in a session of its own, too. */
static void hang(void)
{
    if (fork() == 0) {
        setsid();
        if (fork() != 0)
            _exit(0);
    }
    note_pid("hung");
    for (;;)
        pause();
}

static void grow(void)
{
    enum { BYTES = 400 << 20, PAGE_BYTES = 4096 };
    volatile char *memory = malloc(BYTES);
    for (size_t i = 0; memory && i < BYTES; i += PAGE_BYTES)
        memory[i] = 1;
    for (;;)
        pause();
}

/* Prints its argument, and then does as that says. */
static int act(int argc, char **argv)
{
    const char *word = argv[argc - 1];
    printf("%s\n", word);
    if (strncmp(word, "warn", 4) == 0)
        fprintf(stderr, "%s!\n", word);
    if (strcmp(word, "exit") == 0)
        exit(9);
    if (strcmp(word, "big") == 0)
        printf("%0199999d\n", 0);
    if (strcmp(word, "crash") == 0 && fflush(stdout) == 0)
        raise(SIGKILL);
    if (strcmp(word, "hang") == 0 && access("mended", F_OK) != 0 && fflush(stdout) == 0)
        hang();
    if (strcmp(word, "grow") == 0)
        grow();
    if (strcmp(word, "flaky") == 0 && strcmp(variable("MUSTER_ATTEMPT"), "3") != 0)
        _exit(4);
    return strcmp(word, "fail") == 0 ? 7 : 0;
}

static int show(int argc, char **argv)
{
    char directory[4096];
    printf("%s %s %s", variable("MUSTER_SEQ"), variable("GREETING"),
           strrchr(getcwd(directory, sizeof directory), '/') + 1);
    for (int i = 0; i < argc; i++)
        printf(" [%s]", argv[i]);
    putchar('\n');
    return chdir("/"); /* which the next call must not notice */
}

/* Prints its number and slot as its variables have them, and then spoils those. */
static int meddle(int argc, char **argv)
{
    printf("%s %s %s %s\n", variable("MUSTER_SEQ"), variable("PARALLEL_SEQ"),
           variable("PARALLEL_JOBSLOT"), argv[argc - 1]);
    const long seq = strtol(variable("MUSTER_SEQ"), NULL, 10);
    if (seq % 7 == 0)
        return unsetenv("MUSTER_SEQ");
    return seq % 11 == 0 ? setenv("PARALLEL_SEQ", "0", 1) : 0;
}

/* Appends its argument to ./ran, so that a test can count and order the calls. */
static int note(int argc, char **argv)
{
    const int fd = open("ran", O_WRONLY | O_CREAT | O_APPEND, 0600);
    dprintf(fd, "%s\n", argv[argc - 1]);
    close(fd);
    if (strcmp(argv[argc - 1], "nap") == 0)
        usleep(100000);
    return strcmp(argv[argc - 1], "fail") == 0 && access("mended", F_OK) != 0;
}

static int first_line(int argc, char **argv)
{
    (void)argc, (void)argv;
    char line[100];
    return !fgets(line, sizeof line, stdin) || fputs(line, stdout) == EOF;
}

int main(int argc, char **argv)
{
    note_pid(variable("STARTS"));
    const struct muster_function functions[] = {{"act", act},
                                                {"show", show},
                                                {"first_line", first_line},
                                                {"meddle", meddle},
                                                {"note", note}};
    const int status = muster_offer(functions, sizeof functions / sizeof *functions, argc, argv);
    if (access("stubborn", F_OK) == 0)
        pause();
    return status;
}
