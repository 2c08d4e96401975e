#include "cli/top/terminal.h"

#include "base/file.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

enum { ESCAPE = 27, SEQUENCE_MS = 50 };

static struct termios found;

/* The second screen, with no cursor and no wrapping. */
static void enter(void)
{
    static const char codes[] = "\033[?1049h\033[?25l\033[?7l";
    struct termios keys = found;
    keys.c_lflag &= ~(tcflag_t)(ICANON | ECHO);
    keys.c_cc[VMIN] = 1;
    keys.c_cc[VTIME] = 0;
    tcsetattr(STDIN_FILENO, TCSANOW, &keys);
    file_write_all(STDOUT_FILENO, codes, sizeof codes - 1);
}

void terminal_restore(void)
{
    static const char codes[] = "\033[?7h\033[?25h\033[?1049l";
    file_write_all(STDOUT_FILENO, codes, sizeof codes - 1);
    tcsetattr(STDIN_FILENO, TCSANOW, &found);
}

/* For SIGWINCH it is enough that the wait for a key ends. */
static void on_signal(int number)
{
    if (number == SIGWINCH)
        return;
    const int cause = errno;
    struct sigaction ours;
    terminal_restore();
    sigaction(number, &(struct sigaction){.sa_handler = SIG_DFL}, &ours);
    raise(number);
    sigaction(number, &ours, NULL);
    enter();
    errno = cause;
}

void terminal_open(void)
{
    static const int numbers[] = {SIGINT, SIGTERM, SIGQUIT, SIGHUP, SIGTSTP, SIGWINCH};
    tcgetattr(STDIN_FILENO, &found);
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        sigaction(numbers[i],
                  &(struct sigaction){.sa_handler = on_signal, .sa_flags = SA_NODEFER | SA_RESTART},
                  NULL);
    enter();
}

void terminal_measure(size_t *rows, size_t *columns)
{
    struct winsize size = {0};
    ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
    *rows = size.ws_row ? size.ws_row : 24;
    *columns = size.ws_col ? size.ws_col : 80;
}

void terminal_show(const struct words *rows)
{
    struct buffer text = {0};
    for (size_t i = 0; i < rows->count; i++)
        buffer_format(&text, "\033[%zuH\033[K%s", i + 1, rows->items[i]);
    file_write_all(STDOUT_FILENO, text.data, text.size);
    buffer_free(&text);
}

static int read_byte(uint64_t timeout_ms)
{
    unsigned char byte;
    if (poll(&(struct pollfd){.fd = STDIN_FILENO, .events = POLLIN}, 1, (int)timeout_ms) <= 0)
        return TERMINAL_NOTHING;
    return read(STDIN_FILENO, &byte, 1) == 1 ? byte : TERMINAL_GONE;
}

int terminal_read_key(uint64_t timeout_ms)
{
    int byte = read_byte(timeout_ms);
    if (byte != ESCAPE)
        return byte;
    byte = read_byte(SEQUENCE_MS);
    if (byte != '[' && byte != 'O')
        return byte == TERMINAL_NOTHING ? TERMINAL_ESCAPE : TERMINAL_OTHER;
    const int first = read_byte(SEQUENCE_MS);
    for (byte = first; byte < '@';) /* the rest of a sequence must not pass for commands */
        byte = read_byte(SEQUENCE_MS);
    if (byte == 'A' || byte == 'B')
        return byte == 'A' ? TERMINAL_UP : TERMINAL_DOWN;
    if (byte == '~' && (first == '5' || first == '6'))
        return first == '5' ? TERMINAL_PAGE_UP : TERMINAL_PAGE_DOWN;
    return TERMINAL_OTHER;
}

long terminal_steps(int key)
{
    enum { PAGE_STEPS = 10 };
    if (key == TERMINAL_UP || key == 'k' || key == TERMINAL_PAGE_UP)
        return key == TERMINAL_PAGE_UP ? -PAGE_STEPS : -1;
    if (key == TERMINAL_DOWN || key == 'j' || key == TERMINAL_PAGE_DOWN)
        return key == TERMINAL_PAGE_DOWN ? PAGE_STEPS : 1;
    return 0;
}
