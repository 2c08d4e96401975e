#include "web/site.h"

#include "base/embed.h"
#include "base/file.h"
#include "base/text.h"
#include "client/pool/pool_job.h"
#include "view/html.h"
#include "view/listing.h"
#include "view/live_view.h"
#include "view/metrics.h"
#include "view/report.h"
#include "view/sanitize.h"

#include <errno.h>
#include <fcntl.h>
#include <openssl/crypto.h>
#include <stdlib.h>
#include <strings.h>
#include <sys/random.h>
#include <time.h>
#include <unistd.h>

EMBED(site_body, "src/web/body.html");
EMBED(site_style, "src/web/live.css");
EMBED(site_types_js, "src/web/types.js");
EMBED(site_dom_js, "src/web/dom.js");
EMBED(site_format_js, "src/web/format.js");
EMBED(site_feed_js, "src/web/feed.js");
EMBED(site_steer_js, "src/web/steer.js");
EMBED(site_pool_js, "src/web/pool.js");
EMBED(site_jobs_js, "src/web/jobs.js");
EMBED(site_failures_js, "src/web/failures.js");
EMBED(site_tasks_js, "src/web/tasks.js");
EMBED(site_keys_js, "src/web/keys.js");
EMBED(site_live_js, "src/web/live.js");

struct http_request {
    struct site *site;
    struct MHD_Connection *connection;
};

static bool draw_secret(char *text, struct error *error)
{
    unsigned char bytes[SITE_SECRET_BYTES];
    if (getentropy(bytes, sizeof bytes) != 0)
        return fail_errno(error, "cannot draw a random number");
    for (size_t i = 0; i < sizeof bytes; i++)
        snprintf(text + 2 * i, 3, "%02x", bytes[i]);
    return true;
}

bool site_open(struct site *site, struct error *error)
{
    *site = (struct site){0};
    for (size_t i = 0; i < SITE_LINKS; i++)
        site->links[i] =
            (struct site_link){PTHREAD_MUTEX_INITIALIZER, {.patience_ms = VIEW_SOURCE_LIVE_MS}};
    char nonce[sizeof site->token];
    if (!draw_secret(site->token, error) || !draw_secret(nonce, error))
        return false;
    static const char *const scripts[] = {
        site_types_js, site_dom_js,      site_format_js, site_feed_js, site_steer_js, site_pool_js,
        site_jobs_js,  site_failures_js, site_tasks_js,  site_keys_js, site_live_js};
    struct buffer page = {0};
    buffer_format(&page,
                  "<!doctype html>\n<html lang=en><meta charset=utf-8>"
                  "<style>%s%s</style>%s<script type=module nonce=%s>",
                  html_style(), site_style, site_body, nonce);
    for (size_t i = 0; i < COUNT_OF(scripts); i++)
        buffer_add_text(&page, scripts[i]);
    buffer_add_text(&page, "</script>\n");
    site->page = buffer_take(&page);
    site->policy = alloc_format("default-src 'none'; script-src 'nonce-%s'; connect-src 'self'; "
                                "style-src 'unsafe-inline'; img-src data:; base-uri 'none'; "
                                "form-action 'none'; frame-ancestors 'none'",
                                nonce);
    json_t *live_view = live_view_take(&site->links[SITE_OVERVIEW].view_source, 0, error);
    const bool answered = live_view;
    json_decref(live_view);
    return answered;
}

bool site_admit_scrapers(struct site *site, const char *path, struct error *error)
{
    enum { MIN_BYTES = 16, MAX_BYTES = 1024 };
    char line[sizeof site->token + 1];
    if (!draw_secret(line, error))
        return false;
    line[sizeof line - 2] = '\n';
    struct buffer text = {0};
    if (!(file_create(path, O_EXCL, 0600, line, sizeof line - 1) || errno == EEXIST) ||
        !file_read_all(path, MAX_BYTES, &text)) {
        buffer_free(&text);
        return fail_errno(error, "--metrics-token-file: cannot use %s", path);
    }
    /* Prometheus leaves out the blanks around it too. */
    static const char blanks[] = " \t\r\n";
    const char *start = buffer_text(&text) + strspn(buffer_text(&text), blanks);
    const size_t size = strcspn(start, blanks);
    if (size >= MIN_BYTES && !start[size + strspn(start + size, blanks)])
        site->scraper_token = alloc_bytes(start, size);
    buffer_free(&text);
    return site->scraper_token ||
           fail(error,
                "--metrics-token-file: %s must hold one word of at least %d characters; name a "
                "file that does not exist, and it gets one",
                path, MIN_BYTES);
}

/* Takes the response. */
static enum MHD_Result reply(const struct http_request *request, unsigned status, const char *type,
                             struct MHD_Response *response)
{
    const char *const headers[][2] = {{"Content-Type", type},
                                      {"Content-Security-Policy", request->site->policy},
                                      {"Cache-Control", "no-store"},
                                      {"Referrer-Policy", "same-origin"},
                                      {"Cross-Origin-Resource-Policy", "same-origin"},
                                      {"X-Content-Type-Options", "nosniff"}};
    if (!response)
        return MHD_NO;
    for (size_t i = 0; i < COUNT_OF(headers); i++)
        MHD_add_response_header(response, headers[i][0], headers[i][1]);
    const enum MHD_Result queued = MHD_queue_response(request->connection, status, response);
    MHD_destroy_response(response);
    return queued;
}

/* Takes the text. */
static struct MHD_Response *response_of(char *text)
{
    return MHD_create_response_from_buffer(strlen(text), text, MHD_RESPMEM_MUST_FREE);
}

static enum MHD_Result say(const struct http_request *request, unsigned status,
                           const char *sentence)
{
    struct buffer text = {0};
    sanitize_add(&text, sentence, strlen(sentence), false);
    buffer_add_byte(&text, '\n');
    return reply(request, status, "text/plain; charset=utf-8", response_of(buffer_take(&text)));
}

static const char *header(const struct http_request *request, const char *name)
{
    return MHD_lookup_connection_value(request->connection, MHD_HEADER_KIND, name);
}

static const char *argument(const struct http_request *request, const char *name)
{
    const char *value =
        MHD_lookup_connection_value(request->connection, MHD_GET_ARGUMENT_KIND, name);
    return value ? value : "";
}

/* Another site can point its own name at loopback, but not these. The port may be a tunnel's. */
static bool is_loopback(const char *host)
{
    static const char *const names[] = {"127.0.0.1", "localhost", "[::1]"};
    for (size_t i = 0; host && i < COUNT_OF(names); i++) {
        const char *rest = text_begins(host, names[i]) ? host + strlen(names[i]) : "?";
        if (!*rest || (*rest == ':' && !rest[1 + strspn(rest + 1, "0123456789")]))
            return true;
    }
    return false;
}

static const char *token_of(const struct http_request *request)
{
    static const char scheme[] = "Bearer ";
    const char *authorization = header(request, "Authorization");
    return authorization && strncasecmp(authorization, scheme, strlen(scheme)) == 0
               ? authorization + strlen(scheme)
               : argument(request, "token");
}

static bool is_token(const char *given, const char *token)
{
    return token && strlen(given) == strlen(token) &&
           CRYPTO_memcmp(given, token, strlen(token)) == 0;
}

/* NULL for a request that is allowed. No cookie holds the token, since every port would get it. */
static const char *refusal_of(const struct http_request *request, bool is_scrape)
{
    static const char scheme[] = "http://";
    const char *host = header(request, "Host"), *origin = header(request, "Origin");
    const char *token = token_of(request);
    if (!is_loopback(host))
        return "this page answers only as 127.0.0.1 or localhost";
    if (origin && (!text_begins(origin, scheme) || strcmp(origin + strlen(scheme), host) != 0))
        return "this page takes no requests from other sites";
    if (is_token(token, request->site->token) ||
        (is_scrape && is_token(token, request->site->scraper_token)))
        return NULL;
    return is_scrape ? "the token is missing or wrong; send that of `muster web "
                       "--metrics-token-file FILE` as a bearer token"
                     : "the token is missing or wrong; open the address that `muster web` printed";
}

/* 0 if there is none. */
static uint64_t number_of(const struct http_request *request, const char *name)
{
    uint64_t number;
    return pool_job_parse_id(argument(request, name), &number) ? number : 0;
}

static struct listing_query query_of(const struct http_request *request)
{
    enum { MAX_ROWS = 200 };
    const uint64_t limit = number_of(request, "limit");
    return (struct listing_query){.cursor = number_of(request, "cursor"),
                                  .limit = limit && limit < MAX_ROWS ? (uint32_t)limit : MAX_ROWS,
                                  .search = argument(request, "search"),
                                  .job = number_of(request, "job"),
                                  .stage = argument(request, "stage"),
                                  .states = argument(request, "states"),
                                  .group = argument(request, "group")};
}

typedef json_t *site_reader(const struct http_request *request, struct view_source *view_source,
                            struct error *error);

static json_t *read_overview(const struct http_request *request, struct view_source *view_source,
                             struct error *error)
{
    return live_view_take(view_source, number_of(request, "job"), error);
}

static json_t *read_jobs(const struct http_request *request, struct view_source *view_source,
                         struct error *error)
{
    const struct listing_query query = query_of(request);
    return listing_jobs(view_source, &query, error);
}

static json_t *read_tasks(const struct http_request *request, struct view_source *view_source,
                          struct error *error)
{
    const struct listing_query query = query_of(request);
    return listing_tasks(view_source, &query, error);
}

static json_t *read_task(const struct http_request *request, struct view_source *view_source,
                         struct error *error)
{
    return task_view_take(&request->site->task_view, view_source, number_of(request, "job"),
                          argument(request, "stage"), number_of(request, "seq"), error);
}

/* A bounded wait, so that requests do not pile up behind a coordinator that is silent. */
static bool lock_link(struct site_link *link, struct error *error)
{
    struct timespec until;
    clock_gettime(CLOCK_REALTIME, &until);
    until.tv_sec += VIEW_SOURCE_LIVE_MS / 1000;
    return pthread_mutex_timedlock(&link->lock, &until) == 0 ||
           fail(error, "the coordinator has not answered an earlier request");
}

static enum MHD_Result send_json(const struct http_request *request, enum site_link_kind kind,
                                 site_reader *reader)
{
    struct site_link *link = &request->site->links[kind];
    struct error error;
    if (!lock_link(link, &error))
        return say(request, MHD_HTTP_BAD_GATEWAY, error.text);
    json_t *value = reader(request, &link->view_source, &error);
    pthread_mutex_unlock(&link->lock);
    if (!value)
        return say(request, MHD_HTTP_BAD_GATEWAY, error.text);
    char *text = json_dumps(value, JSON_COMPACT);
    json_decref(value);
    return reply(request, MHD_HTTP_OK, "application/json", response_of(text));
}

static enum MHD_Result send_metrics(const struct http_request *request)
{
    struct site_link *link = &request->site->links[SITE_METRICS];
    struct error error;
    if (!lock_link(link, &error))
        return say(request, MHD_HTTP_BAD_GATEWAY, error.text);
    struct buffer text = {0};
    metrics_add(&link->view_source, &text);
    pthread_mutex_unlock(&link->lock);
    return reply(request, MHD_HTTP_OK, "text/plain; version=0.0.4; charset=utf-8",
                 response_of(buffer_take(&text)));
}

static enum MHD_Result steer(const struct http_request *request)
{
    struct error error;
    struct buffer note = {0};
    struct site_link *link = &request->site->links[SITE_ORDERS];
    if (!lock_link(link, &error))
        return say(request, MHD_HTTP_CONFLICT, error.text);
    const bool steered = view_source_steer(&link->view_source, argument(request, "action"),
                                           argument(request, "target"), &note, &error);
    pthread_mutex_unlock(&link->lock);
    const enum MHD_Result result = steered ? say(request, MHD_HTTP_OK, note.data)
                                           : say(request, MHD_HTTP_CONFLICT, error.text);
    buffer_free(&note);
    return result;
}

/* With a link of its own, so that a long one holds up no live view. */
static enum MHD_Result send_report(const struct http_request *request, enum report_format format,
                                   const char *type)
{
    if (!number_of(request, "job"))
        return say(request, MHD_HTTP_BAD_REQUEST, "a report needs the number of a job");
    struct view_source view_source = {0};
    struct error error;
    FILE *file = tmpfile();
    const bool written =
        file ? report_write(&view_source, number_of(request, "job"), format, fileno(file), &error)
             : fail_errno(&error, "cannot make a temporary file");
    view_source_close(&view_source);
    const int fd = written ? fcntl(fileno(file), F_DUPFD_CLOEXEC, 0) : -1;
    if (file)
        fclose(file);
    if (!written)
        return say(request, MHD_HTTP_BAD_GATEWAY, error.text);
    return fd < 0 ? MHD_NO
                  : reply(request, MHD_HTTP_OK, type,
                          MHD_create_response_from_fd((size_t)lseek(fd, 0, SEEK_END), fd));
}

enum MHD_Result site_answer(void *context, struct MHD_Connection *connection, const char *path,
                            const char *method, const char *version, const char *upload,
                            size_t *upload_size, void **state) /* NOLINT: the library's types */
{
    static const char html[] = "text/html; charset=utf-8";
    (void)version, (void)upload;
    const struct http_request *request = &(struct http_request){context, connection};
    const bool is_scrape = strcmp(path, "/metrics") == 0;
    const char *refusal = refusal_of(request, is_scrape);
    if (refusal)
        return say(request, MHD_HTTP_FORBIDDEN, refusal);
    if (!*state) { /* an answer to the headers alone would close the connection */
        *state = context;
        return MHD_YES;
    }
    if (*upload_size) /* no request has a body */
        return MHD_NO;
    const bool steers = strcmp(path, "/steer") == 0;
    if (strcmp(method, steers ? "POST" : "GET") != 0)
        return say(request, MHD_HTTP_METHOD_NOT_ALLOWED, "/steer takes POST, and the rest GET");
    if (steers)
        return steer(request);
    if (is_scrape)
        return send_metrics(request);
    if (strcmp(path, "/") == 0)
        return reply(request, MHD_HTTP_OK, html, response_of(alloc_string(request->site->page)));
    if (strcmp(path, "/glance") == 0)
        return send_json(request, SITE_OVERVIEW, read_overview);
    if (strcmp(path, "/jobs") == 0)
        return send_json(request, SITE_LISTS, read_jobs);
    if (strcmp(path, "/tasks") == 0)
        return send_json(request, SITE_LISTS, read_tasks);
    if (strcmp(path, "/task") == 0)
        return send_json(request, SITE_TASK, read_task);
    if (strcmp(path, "/report") == 0)
        return send_report(request, REPORT_HTML, html);
    if (strcmp(path, "/tasks.csv") == 0)
        return send_report(request, REPORT_CSV, "text/csv; charset=utf-8");
    if (strcmp(path, "/tasks.json") == 0)
        return send_report(request, REPORT_JSON, "application/json");
    return say(request, MHD_HTTP_NOT_FOUND, "there is no such page");
}

void site_tend(struct site *site)
{
    for (size_t i = 0; i < SITE_LINKS; i++) {
        if (pthread_mutex_trylock(&site->links[i].lock) != 0)
            continue;
        view_source_tend(&site->links[i].view_source);
        pthread_mutex_unlock(&site->links[i].lock);
    }
}

void site_close(struct site *site)
{
    for (size_t i = 0; i < SITE_LINKS; i++)
        view_source_close(&site->links[i].view_source);
    task_view_free(&site->task_view);
    free(site->scraper_token);
    free(site->page);
    free(site->policy);
}
