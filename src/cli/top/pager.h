/* The place and the search of a list that `muster top` reads in pages (view/listing.h), with the
 * keys that change them. A zeroed pager is at the start of the whole list. */
#pragma once

#include "cli/top/screen.h"
#include "view/listing.h"

enum { PAGER_ROWS = 100 };

struct pager {
    struct buffer search;
    bool is_typing;
    uint64_t cursor;
    uint64_t *earlier; /* the cursors of the pages before this one */
    size_t earlier_count;
    json_t *page; /* NULL until it has been read */
};

/* Takes / and the text that follows it, and n and b for the next page and the one before. Returns
 * false for any other key. */
bool pager_handle_key(struct pager *pager, int key);
/* With no filter but the search. It holds until the next key. */
struct listing_query pager_query(struct pager *pager);
/* Takes the page. False if a search has found nothing so far, and should go on at once. */
bool pager_take(struct pager *pager, json_t *page);
const json_t *pager_rows(const struct pager *pager);
void pager_rewind(struct pager *pager);
/* Appends the search and the number of the page to the row that is being written. */
void pager_describe(const struct pager *pager, struct screen *screen);
/* Leaves it zeroed. */
void pager_free(struct pager *pager);
