#include "cli/command.h"

#include <fcntl.h>
#include <string.h>

static const char usage[] =
    "Muster runs a large batch of work, and loses none of it.\n"
    "\n"
    "Usage: muster COMMAND [OPTION]...\n"
    "\n"
    "  run      run a command for each item, with GNU parallel's command line\n"
    "  status   list past runs, or show one\n"
    "\n"
    "Example: muster run gzip -9 {} ::: *.log\n"
    "Each command has --help.\n";

/* A file that took the number of a closed stream would receive the output. Opened for reading,
 * the stand-in still fails every write. */
static void fill_closed_streams(void)
{
    for (int fd = 0; fd < 3; fd++)
        if (fcntl(fd, F_GETFD) < 0)
            open("/dev/null", O_RDONLY);
}

int main(int argc, char **argv)
{
    fill_closed_streams();
    if (argc > 0 && strcmp(basename(argv[0]), "parallel") == 0)
        return command_run((size_t)argc - 1, argv + 1, true);
    const char *name = argc > 1 ? argv[1] : "--help";
    const size_t count = argc > 1 ? (size_t)argc - 2 : 0;
    if (strcmp(name, "run") == 0)
        return command_run(count, argv + 2, false);
    if (strcmp(name, "status") == 0)
        return command_status(count, argv + 2);

    struct buffer text = {0};
    if (strcmp(name, "--version") == 0) {
        buffer_add_text(&text, "muster " MUSTER_VERSION "\n");
    } else if (strcmp(name, "--help") == 0 || strcmp(name, "-h") == 0 ||
               strcmp(name, "help") == 0) {
        buffer_add_text(&text, usage);
    } else {
        command_say("there is no command '%s'; `muster --help` lists them", name);
        return COMMAND_FAILED;
    }
    return command_print(&text);
}
