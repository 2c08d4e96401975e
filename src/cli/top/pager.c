#include "cli/top/pager.h"

#include "cli/top/terminal.h"
#include "view/sanitize.h"

#include <stdlib.h>

enum { DELETE = 127 };

static void go_to(struct pager *pager, uint64_t cursor)
{
    pager->cursor = cursor;
    json_decref(pager->page);
    pager->page = NULL;
}

void pager_rewind(struct pager *pager)
{
    pager->earlier_count = 0;
    go_to(pager, 0);
}

static void type(struct pager *pager, int key)
{
    struct buffer *search = &pager->search;
    size_t size = search->size;
    pager->is_typing = key != '\n' && key != TERMINAL_ESCAPE;
    if (key == TERMINAL_ESCAPE) {
        buffer_clear(search);
    } else if (size && (key == DELETE || key == '\b')) {
        while (--size && (search->data[size] & 0xc0) == 0x80) {
        }
        buffer_resize(search, size);
    } else if (key >= ' ' && key != DELETE && key < TERMINAL_NOTHING) {
        buffer_add_byte(search, (char)key);
    } else {
        return;
    }
    pager_rewind(pager);
}

bool pager_handle_key(struct pager *pager, int key)
{
    const uint64_t next = sanitize_count_at(pager->page, "next");
    if (pager->is_typing) {
        type(pager, key);
    } else if (key == '/') {
        pager->is_typing = true;
        buffer_clear(&pager->search);
        pager_rewind(pager);
    } else if (key == 'n' && next) {
        pager->earlier = alloc_resize(pager->earlier, pager->earlier_count + 1, sizeof(uint64_t));
        pager->earlier[pager->earlier_count++] = pager->cursor;
        go_to(pager, next);
    } else if (key == 'b' && pager->earlier_count) {
        go_to(pager, pager->earlier[--pager->earlier_count]);
    } else {
        return false;
    }
    return true;
}

struct listing_query pager_query(struct pager *pager)
{
    return (struct listing_query){pager->cursor, PAGER_ROWS,   buffer_text(&pager->search),
                                  .stage = "",   .states = "", .group = ""};
}

bool pager_take(struct pager *pager, json_t *page)
{
    json_decref(pager->page);
    pager->page = page;
    const uint64_t next = sanitize_count_at(page, "next");
    if (!next || json_array_size(pager_rows(pager)))
        return true;
    go_to(pager, next);
    return false;
}

const json_t *pager_rows(const struct pager *pager)
{
    return json_object_get(pager->page, "rows");
}

void pager_describe(const struct pager *pager, struct screen *screen)
{
    struct buffer search = {0};
    sanitize_add(&search, pager->search.data, pager->search.size, false);
    if (search.size || pager->is_typing)
        screen_print(screen, STYLE_YELLOW, "  /%s%s", buffer_text(&search),
                     pager->is_typing ? "_" : "");
    buffer_free(&search);
    screen_print(screen, STYLE_DIM, "  page %zu%s%s", pager->earlier_count + 1,
                 !pager->page                             ? ", looking"
                 : sanitize_count_at(pager->page, "next") ? ", n for the next"
                                                          : "",
                 pager->earlier_count ? ", b to go back" : "");
}

void pager_free(struct pager *pager)
{
    buffer_free(&pager->search);
    free(pager->earlier);
    json_decref(pager->page);
    *pager = (struct pager){0};
}
