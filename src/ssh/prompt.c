#include "ssh/prompt.h"

#include "base/alloc.h"
#include "base/file.h"
#include "host/kernel/descriptor.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <termios.h>
#include <unistd.h>

enum { ANSWER_MAX_BYTES = 4096 };

void prompt_add_variables(struct words *variables)
{
    const int terminal = open("/dev/tty", O_RDWR | O_CLOEXEC);
    if (terminal < 0)
        return;
    close(terminal);
    if (getenv("SSH_ASKPASS_REQUIRE"))
        return;
    words_adopt(variables, alloc_format("SSH_ASKPASS=" PROC_DIRECTORY "/exe", getpid()));
    words_add(variables, "SSH_ASKPASS_REQUIRE=force");
    /* It is private to this user and this run, and needs no removing. */
    words_adopt(variables, alloc_format(PROMPT_VARIABLE "=" PROC_DIRECTORY "/fd", getpid()));
}

bool prompt_is_open(void)
{
    const int lock = open(OWN_DESCRIPTORS, O_RDONLY | O_CLOEXEC);
    if (lock < 0)
        return false;
    const bool held = flock(lock, LOCK_SH | LOCK_NB) != 0;
    close(lock);
    return held;
}

/* False if ssh, which reads our output, goes first. */
static bool await_line(int terminal, int timeout_ms)
{
    struct pollfd watched[] = {{.fd = terminal, .events = POLLIN}, {.fd = STDOUT_FILENO}};
    return poll(watched, COUNT_OF(watched), timeout_ms) >= 0 && !watched[1].revents;
}

static bool ask(int terminal, const char *question)
{
    struct termios usual;
    if (!await_line(terminal, 0) || tcgetattr(terminal, &usual) != 0)
        return false;
    struct termios hidden = usual;
    if (!strstr(question, "(yes/no") && !strstr(question, "'yes'"))
        hidden.c_lflag = (hidden.c_lflag & ~(tcflag_t)ECHO) | ECHONL;
    tcsetattr(terminal, TCSANOW, &hidden);
    char answer[ANSWER_MAX_BYTES];
    const ssize_t size =
        file_write_all(terminal, question, strlen(question)) && await_line(terminal, -1)
            ? read(terminal, answer, sizeof answer)
            : -1;
    tcsetattr(terminal, TCSANOW, &usual);
    const bool answered = size > 0 && file_write_all(STDOUT_FILENO, answer, (size_t)size);
    explicit_bzero(answer, sizeof answer);
    return answered;
}

int prompt_ask(const char *question)
{
    const int terminal = open("/dev/tty", O_RDWR | O_CLOEXEC);
    if (terminal < 0)
        return EXIT_FAILURE;
    /* As "touch your security key", which wants no answer. */
    const char *kind = getenv("SSH_ASKPASS_PROMPT");
    const char *path = getenv(PROMPT_VARIABLE);
    if (!path || (kind && strcmp(kind, "none") == 0))
        return !file_write_all(terminal, question, strlen(question)) ||
               !file_write_all(terminal, "\n", 1);
    /* Ctrl-C ends ssh, and that ends us with the terminal restored. */
    signal(SIGINT, SIG_IGN);
    const int lock = open(path, O_RDONLY | O_CLOEXEC);
    if (lock >= 0)
        flock(lock, LOCK_EX);
    return ask(terminal, question) ? EXIT_SUCCESS : EXIT_FAILURE;
}
