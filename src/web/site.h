/* Answers the HTTP requests of the web dashboard, for main.c. It refuses any request that lacks
 * the token or comes from another site. Each connection has its own thread. */
#pragma once

#include "view/task_view.h"

#include <microhttpd.h>
#include <pthread.h>

enum { SITE_SECRET_BYTES = 16 };

/* Each has its own link, so that a long search or a silent worker holds up no other part of the
 * page. */
enum site_link_kind { SITE_OVERVIEW, SITE_LISTS, SITE_TASK, SITE_ORDERS, SITE_METRICS, SITE_LINKS };

struct site_link {
    pthread_mutex_t lock;
    struct view_source view_source; /* under the lock */
};

struct site {
    char token[2 * SITE_SECRET_BYTES + 1];
    char *scraper_token; /* which opens only /metrics; or NULL */
    char *page;
    char *policy; /* which lets no script run but that of the page */
    struct site_link links[SITE_LINKS];
    struct task_view task_view; /* under the lock of SITE_TASK */
};

/* Fails unless the pool answers. The site needs site_close() even after a failure. */
bool site_open(struct site *site, struct error *error);
/* Takes the scrapers' token from the file, which it makes if there is none. */
bool site_admit_scrapers(struct site *site, const char *path, struct error *error);
/* A MHD_AccessHandlerCallback, whose context is the site. */
enum MHD_Result site_answer(void *context, struct MHD_Connection *connection, const char *path,
                            const char *method, const char *version, const char *upload,
                            size_t *upload_size, void **state);
/* Every second or so. */
void site_tend(struct site *site);
void site_close(struct site *site);
