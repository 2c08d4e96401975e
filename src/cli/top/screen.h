/* Builds rows of coloured text for `muster top`, each cut to the terminal's width by the columns
 * that its characters really take. */
#pragma once

#include "base/buffer.h"
#include "base/words.h"

#include <stdint.h>

#define STYLE_PLAIN ""
#define STYLE_BOLD "1"
#define STYLE_DIM "2"
#define STYLE_RED "31"
#define STYLE_GREEN "32"
#define STYLE_YELLOW "33"
#define STYLE_MAGENTA "35"
#define STYLE_CYAN "36"

struct screen {
    size_t columns;
    bool colour;
    struct buffer row; /* that is being written */
    size_t used;       /* of its columns */
};

/* Whether the locale, which the program has set, can show blocks and other scripts. */
bool screen_is_unicode(void);
/* The text must have been sanitized (view/sanitize.h). What passes the screen's edge is dropped. */
void screen_print(struct screen *screen, const char *style, const char *format, ...) PRINTF_LIKE(3);
/* Fills exactly that many columns. */
void screen_cell(struct screen *screen, const char *style, const char *text, size_t columns);
void screen_repeat(struct screen *screen, const char *style, const char *glyph, size_t count);
void screen_end_row(struct screen *screen, struct words *rows);
