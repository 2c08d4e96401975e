/* `muster web` serves the dashboard on loopback. It is a program of its own, so that `muster`
 * need not link an HTTP server. */
#include "base/console.h"
#include "base/units.h"
#include "spec/options/flags.h"
#include "web/site.h"

#include <arpa/inet.h>
#include <unistd.h>

enum { MAX_CONNECTIONS = 64, IDLE_S = 30 };

static const struct flags_help help = {
    .synopsis = "muster web [OPTION]...",
    .description =
        "Serves a live page of the pool to this machine's browsers, and prints its address, until "
        "Ctrl-C. The address holds a token, and whoever has that can see and steer every job. "
        "The page /metrics is for Prometheus.",
    .epilogue = "Example, for a browser on another machine:\n"
                "  ssh -tL 8400:127.0.0.1:8400 hub muster web --port 8400"};

/* -1 on failure. Port 0 becomes the one that was free. */
static int listen_on_loopback(uint64_t *port, struct error *error)
{
    struct sockaddr_in address = {.sin_family = AF_INET,
                                  .sin_port = htons((uint16_t)*port),
                                  .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t size = sizeof address;
    const int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd >= 0 && setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) == 0 &&
        bind(fd, (struct sockaddr *)&address, size) == 0 && listen(fd, MAX_CONNECTIONS) == 0 &&
        getsockname(fd, (struct sockaddr *)&address, &size) == 0) {
        *port = ntohs(address.sin_port);
        return fd;
    }
    error_format_errno(error, "cannot listen on port %u", (unsigned)*port);
    if (fd >= 0)
        close(fd);
    return -1;
}

static int serve(struct site *site, uint64_t port)
{
    struct error error;
    const int fd = listen_on_loopback(&port, &error);
    if (fd < 0)
        return console_fail(&error);
    struct MHD_Daemon *daemon = MHD_start_daemon(
        MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_THREAD_PER_CONNECTION, 0, NULL, NULL, site_answer,
        site, MHD_OPTION_LISTEN_SOCKET, fd, MHD_OPTION_CONNECTION_LIMIT, (unsigned)MAX_CONNECTIONS,
        MHD_OPTION_CONNECTION_TIMEOUT, (unsigned)IDLE_S, MHD_OPTION_END);
    if (!daemon) {
        console_say("cannot start the web server");
        return CONSOLE_FAILED;
    }
    const int status =
        console_print_format("http://127.0.0.1:%u/?token=%s\n", (unsigned)port, site->token);
    if (status) {
        MHD_stop_daemon(daemon);
        return status;
    }
    /* It keeps nothing, so a signal may end it at any moment. */
    for (;; sleep(1))
        site_tend(site);
}

int main(int argc, char **argv)
{
    const char *port_text = "0", *token_file = NULL;
    struct flags flags = {
        "web", .help = &help,
        .list = (const struct flag[]){
            {"--port", "PORT", "on 127.0.0.1; by default any that is free", .value = &port_text},
            {"--metrics-token-file", "FILE",
             "a lasting token that opens only /metrics; a missing file is made",
             .value = &token_file},
            {0},
        }};
    if (!flags_parse(&flags, (size_t)argc - 1, argv + 1))
        return flags.status;
    struct error error;
    uint64_t port;
    if (!units_count(port_text, UINT16_MAX, &port, &error)) {
        console_say("--port: %s", error.text);
        return CONSOLE_FAILED;
    }
    signal(SIGPIPE, SIG_IGN);
    struct site site;
    const bool opened =
        site_open(&site, &error) && (!token_file || site_admit_scrapers(&site, token_file, &error));
    const int status = opened ? serve(&site, port) : console_fail(&error);
    site_close(&site);
    return status;
}
