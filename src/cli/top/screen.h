/* Rows of coloured text that fit a terminal's width. */
#pragma once

#include "base/buffer.h"
#include "base/words.h"

#include <stdint.h>

#define INK_PLAIN ""
#define INK_BOLD "1"
#define INK_DIM "2"
#define INK_RED "31"
#define INK_GREEN "32"
#define INK_YELLOW "33"
#define INK_MAGENTA "35"
#define INK_CYAN "36"

struct screen {
    size_t columns;
    bool colour;
    struct buffer row; /* that is being written */
    size_t used;       /* of its columns */
};

/* Whether the locale, which the program has set, can show blocks and other scripts. */
bool screen_is_unicode(void);
/* The text is legible (sanitize.h). What passes the screen's edge is dropped. */
void screen_say(struct screen *screen, const char *ink, const char *format, ...) PRINTF_LIKE(3);
/* Fills exactly that many columns. */
void screen_cell(struct screen *screen, const char *ink, const char *text, size_t columns);
void screen_repeat(struct screen *screen, const char *ink, const char *glyph, size_t count);
void screen_end_row(struct screen *screen, struct words *rows);
